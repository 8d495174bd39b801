// Package audit says which workloads of a cluster fail on its Windows nodes,
// why, and what corrects them. It joins a [kube.Inventory] with the verdicts of
// [manifest.Check]. The caller reads the images; this package does no I/O.
// Package registry/mirror runs an audit against real registries.
package audit

import (
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

// Report is the outcome of [Run]. Its slices are shared and must not be modified.
type Report struct {
	// Results has one item for each workload, in the order of the inventory.
	Results []Result
	// PauseFindings are the problems of the nodes' pause images, whether or not a workload lands
	// there. They leave out assumed nodes, unless kube.Options.PauseImage names their pause image.
	PauseFindings []Finding
	// Problems has each distinct problem once: those of pause images first, then
	// those with the most workloads. The problem of a pause image may have no workload.
	Problems []*Problem
	// Corrections are the images that the mirror should hold, in the order of their names.
	Corrections []*Correction
	// Registries are those that nodes must pull through the mirror: each has an
	// image that was read from the mirror, or that a mirror can correct. They are sorted.
	Registries []string
	// OnNodes are the images that exist only on the nodes. They count as present, and were not judged.
	OnNodes []string
	// Bases are the Windows base images of the children that the nodes pick, the oldest first.
	Bases []Base
	// Warnings say what was not checked, and what may fail later.
	Warnings []string
}

// Failed reports whether a workload is broken, or a pause image fails on a node.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Results, func(result Result) bool { return result.Verdict == Broken }) ||
		verdictOf(r.PauseFindings) == Broken
}

// Unread reports whether an image could not be read.
func (r *Report) Unread() bool {
	isUnread := func(f Finding) bool { return f.Cause == Unreadable && f.Ignored == nil }
	return slices.ContainsFunc(r.PauseFindings, isUnread) ||
		slices.ContainsFunc(r.Results, func(result Result) bool { return slices.ContainsFunc(result.Findings, isUnread) })
}

// Incomplete reports whether an image could not be read, or a workload is [Unknown].
func (r *Report) Incomplete() bool {
	return r.Unread() || slices.ContainsFunc(r.Results, func(result Result) bool { return result.Verdict == Unknown })
}

// Result is what becomes of one workload.
type Result struct {
	Workload *kube.Workload
	Verdict  Verdict
	Findings []Finding
	// Needs are the changes to the workload or its images that make it run, after the upgrade if there is one.
	// A pause image belongs to the nodes, so it adds none.
	Needs []Change
}

// Verdict sums up a workload's findings.
type Verdict string

// The verdicts.
const (
	// OK means that the workload runs on every Windows node that it may land on, if there is one.
	OK Verdict = "ok"
	// Broken means that it fails on at least one, or gets an image that it should not.
	Broken Verdict = "broken"
	// Unknown means that no failure was found, but something could not be judged.
	Unknown Verdict = "unknown"
	// Ignored means that it has findings, and that an [Exception] accepts each of them.
	Ignored Verdict = "ignored"
)

// verdictOf sums up findings.
func verdictOf(findings []Finding) Verdict {
	verdict := OK
	for _, f := range findings {
		switch {
		case f.Ignored == nil && f.Cause != Unreadable && f.Cause != Undecided:
			return Broken
		case f.Ignored == nil:
			verdict = Unknown
		case verdict == OK:
			verdict = Ignored
		}
	}
	return verdict
}

// Change is a kind of work that makes a workload run.
type Change string

// The changes, from the least work to the most.
const (
	// ChangeLabel is a corrected copy of an image in the mirror.
	ChangeLabel Change = "label"
	// ChangeSelector is a change to the nodes that the workload selects.
	ChangeSelector Change = "selector"
	// ChangeRepin is a new digest in the workload.
	ChangeRepin Change = "repin"
	// ChangeRebuild is a new image, built on another base.
	ChangeRebuild Change = "rebuild"
)

// Finding is a problem as one container of a workload meets it.
type Finding struct {
	*Problem
	// Container is empty for a pause image, and for a problem of the whole workload.
	Container string
	// Image is as the workload or the node names it.
	Image string
	// Origin is the object that names the image. For a pause image it is the workload, or else the first node.
	Origin kube.Origin
	// Nodes are where this container has the problem.
	Nodes []*kube.Node

	machines []int
}

// Problem is one reason for failure, shared by all the workloads that have it.
type Problem struct {
	Cause Cause
	// Image is the first spelling that was met. It is empty for a problem of a whole workload.
	Image string
	// Pause is set where the image is the pause image of the nodes.
	Pause  bool
	Reason string
	// Hosts are the nodes that have the problem, merged by build and runtime.
	Hosts     []platform.Host
	Workloads []*kube.Workload
	// SomeRuntimes is set where an assumed node has the problem with only some of the runtimes that it may have.
	SomeRuntimes bool
	// Observed is a pod that is failing in this way now, if there is one.
	Observed *kube.Failure
	// StuckPod is set where the problem is in one of a workload's StuckPods. Deleting that pod removes it.
	StuckPod *kube.Workload
	// Ignored is the exception that accepts the problem for these workloads, if there is one.
	Ignored *Exception

	// Correction is set where a rewrite of the image removes the problem.
	Correction *Correction
	// LossyCorrection would remove the problem, but would break builds that run the image now. Obstacle names those builds.
	LossyCorrection *Correction
	// Obstacle may say why there is no Correction, or what is needed in addition to the Correction. It is nil
	// for a StuckPod, and for a [BuildMismatch] that the corrections of other problems also remove.
	Obstacle *manifest.Problem
	// Selector, if set, keeps a workload on nodes that do not have the problem.
	Selector *corev1.NodeSelectorRequirement
	// BaseTags are the tags of Microsoft's base images to build on, where only a new image helps.
	BaseTags []string
	// HyperVBuild is set where Hyper-V isolation could run the image instead. It is the build that the pause image then needs.
	HyperVBuild platform.Build
	// Err is the error of an [Unreadable] image.
	Err error

	image *image
	// needs are the changes that remove the problem where the workload stays on these nodes.
	needs []Change
}

// Cause is the kind of a [Problem]. Later releases may add more.
type Cause string

// The causes that make a workload [Broken].
const (
	// NoMatch and WontStart are the verdicts of [manifest.Check].
	NoMatch   = Cause(platform.NoMatch)
	WontStart = Cause(platform.WontStart)
	// LinuxImage is an image with no Windows child.
	LinuxImage Cause = "linux-image"
	// WrongOS is a pod whose spec.os.name is linux. The scheduler ignores that field, and the kubelet rejects the pod.
	WrongOS Cause = "wrong-os"
	// BuildMismatch is a container under Hyper-V whose build is not that of the pause image.
	BuildMismatch Cause = "build-mismatch"
	// Pinned is an image that a rewrite corrects, but that is named by digest. Only a new digest helps.
	Pinned Cause = "pinned"
	// Observed is a pod that is failing now, although its image should run there.
	Observed Cause = "observed"
	// Stale is an image in the mirror that is no longer the source's image.
	Stale Cause = "stale"
	// OldBase is an image whose Windows was last patched more than Options.MaxBaseAge ago.
	OldBase Cause = "old-base"
)

// The causes that make a workload [Unknown].
const (
	// Unreadable is an image that could not be read.
	Unreadable Cause = "unreadable"
	// Undecided is anything else that could not be judged, such as a workload that fits no node.
	Undecided Cause = "unknown"
)

// Causes returns every cause.
func Causes() []Cause {
	return []Cause{NoMatch, WontStart, LinuxImage, WrongOS, BuildMismatch, Pinned, Observed, Stale, OldBase, Unreadable, Undecided}
}

// Correction is one rewrite that serves every workload of an image that it can.
type Correction struct {
	// Image is the source, in the first spelling that was met.
	Image string
	// Options has one host for each build that the source does not serve: those of the nodes, the later
	// builds of Windows 11 nodes, and those that the mirror's tag serves now. It may have none.
	Options manifest.Options
	// Gains are the builds of nodes that can run the result, and cannot run the image that they get now.
	Gains []platform.Build
	// Digest is the digest of the result. The rewrite was tried on the image's manifests.
	Digest v1.Hash
	// InMirror is set if the mirror has the image. Current is set if that copy is already right; see Options.ListCurrent.
	InMirror, Current bool
	// Err is set where the image could not be read, at its source or in the mirror.
	// The rewrite was then not tried, and Options only has the builds of the nodes.
	Err error
}

// Base is the Windows inside a child that some node picks.
type Base struct {
	Image string
	// Version is the real one, whatever the label says. It is zero where it is not known.
	Version platform.Version
	// Patched is when Microsoft made the base, and SupportEnds is its last day of support. Each is zero where it is not known.
	Patched, SupportEnds time.Time
}
