// Package audit says which workloads of a cluster fail on its Windows nodes,
// why, and what corrects them. It joins a [kube.Inventory] with the verdicts of
// [manifest.Check]. The caller reads the images; this package does no I/O.
package audit

import (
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
	// Problems has each distinct problem once: those of pause images first, then
	// those with the most workloads. A pause image is judged on every node, so
	// its problem may have no workload.
	Problems []*Problem
	// Warnings say what the corrections leave undone.
	Warnings []string
	// Registries are those that nodes must pull through the mirror: each has an
	// image that was read from the mirror, or that a mirror can correct. They are sorted.
	Registries []string
}

// Result is what becomes of one workload.
type Result struct {
	Workload *kube.Workload
	Verdict  Verdict
	Findings []Finding
}

// Verdict sums up a workload's findings.
type Verdict string

// The verdicts.
const (
	// OK means that the workload runs on every Windows node that it may land on, if there is one.
	OK Verdict = "ok"
	// Broken means that it fails on at least one.
	Broken Verdict = "broken"
	// Unknown means that no failure was found, but something could not be judged.
	Unknown Verdict = "unknown"
)

// Finding is a problem as one container of a workload meets it.
type Finding struct {
	*Problem
	// Container is empty for a pause image, and for a problem of the whole workload.
	Container string
	// Image is as the workload or the node names it.
	Image string
	// Nodes are where this container has the problem.
	Nodes []*kube.Node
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
	// StuckPod is set where the problem is in one of a workload's StuckPods. Deleting that pod removes it.
	StuckPod *kube.Workload

	// Correction is set where a rewrite of the image removes the problem.
	Correction *Correction
	// Obstacle may say why there is no Correction. A [BuildMismatch] outside a
	// StuckPod has none if the corrections of other problems remove it too.
	Obstacle *manifest.Problem
	// Selector, if set, keeps a workload on nodes that do not have the problem.
	Selector *corev1.NodeSelectorRequirement
	// Err is the error of an [Unreadable] image.
	Err error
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
)

// The causes that make a workload [Unknown].
const (
	// Unreadable is an image that could not be read.
	Unreadable Cause = "unreadable"
	// Undecided is anything else that could not be judged, such as a workload that fits no node.
	Undecided Cause = "unknown"
)

// Correction is one rewrite that serves every workload of an image that it can.
// It was tried on the image's manifests.
type Correction struct {
	// Options has one host for each build to serve. It has none where the upstream
	// image works as it is, and only the mirror's copy is out of date. The builds
	// that the mirror has clones for are kept.
	Options manifest.Options
	// Digest is the digest of the result.
	Digest v1.Hash
}
