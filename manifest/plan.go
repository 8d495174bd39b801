package manifest

import (
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/platform"
)

// Plan says what a rewrite did and why.
type Plan struct {
	// Digest is the result's digest.
	Digest v1.Hash
	// Clones are the added entries, in the order of the index.
	Clones []Clone
	// Renewed are the clones that were made again, from a newer revision of their original.
	Renewed []Clone
	// Map has the rules that give the same clones. Used as Options.Map instead
	// of Options.Hosts, with every other option unchanged, they give the same
	// result in later releases. It is nil if there are no such rules, as when
	// only one of two architectures is cloned.
	Map []Rule
	// MapOptions are the options of this rewrite, with Map in place of Hosts.
	// The field is nil if Map is nil.
	MapOptions *Options
	// Skipped are the rules that an architecture did not need.
	Skipped []Skip
	// Dropped, Filled and Embedded count the entries that Options.Platforms
	// removed, the entries that got an os.version, and the distinct foreign
	// layers that became ordinary.
	Dropped, Filled, Embedded int
	// Corrected counts the entries that Options.CorrectLabels changed.
	Corrected int
	// Replaced counts the clones that [Assemble] dropped for an image of their build.
	Replaced int
	// Entries are those of the index that [Assemble] made, in order. It is nil for
	// a rewrite, and where the result is the only source, unchanged.
	Entries []Child
	// Hosts has the verdicts of each of Options.Hosts, on each architecture and runtime.
	Hosts []HostChange
	// Warnings are the problems that did not stop the rewrite.
	Warnings []Problem
}

// Clone is one added entry.
type Clone struct {
	Architecture string
	// From is the original's version and To the clone's. Each is zero where
	// that entry has no os.version.
	From, To platform.Version
	Digest   v1.Hash
}

// Skip is a rule that added nothing to an architecture.
type Skip struct {
	Rule         Rule
	Architecture string
	Reason       string
}

// HostChange has the verdicts of one host and runtime on the source and on the result.
type HostChange struct {
	Host          platform.Host
	Runtime       platform.Runtime
	Before, After platform.Verdict
}

// Problem is one reason for a warning or a refusal.
type Problem struct {
	Cause   Cause
	Message string
}

// Cause is the kind of a [Problem]. Later releases may add more.
type Cause string

// CauseNothingLeft is always a refusal: Options.Platforms matches no child.
const CauseNothingLeft Cause = "nothing-left"

// CauseConflict is always a refusal: [Assemble] was given two different images
// for one platform and build.
const CauseConflict Cause = "conflict"

// CauseLoss is the refusal of a write that would take something away from its
// tag; see [Replacement]. In package registry, Job.Overwrite turns it into a warning.
const CauseLoss Cause = "loss"

// The causes that Options.AllowUnmatched turns into warnings.
const (
	// CauseNoWindows means that the image has no Windows child.
	CauseNoWindows Cause = "no-windows"
	// CauseNoSuchBuild means that a rule found no child to clone.
	CauseNoSuchBuild Cause = "no-such-build"
	// CauseNeedsHyperV means that a host can start a child only under Hyper-V isolation.
	CauseNeedsHyperV Cause = "needs-hyperv"
	// CauseUnlabelled means that a host picks the wrong one of several entries without os.version.
	CauseUnlabelled Cause = "unlabelled"
	// CauseMislabelled means that a host fails on labels that Options.CorrectLabels would change.
	CauseMislabelled Cause = "mislabelled"
	// CauseUnserved means that no clone can serve a host.
	CauseUnserved Cause = "unserved"
)

// CauseUnsafe is the cause that Options.Force turns into a warning: a clone
// cannot start on its own build, or breaks a host that works without it.
const CauseUnsafe Cause = "unsafe"

// CauseDiffIDs is an image whose layers contradict the diff IDs of its config.
// Package registry refuses to copy it, unless Options.Force is set.
const CauseDiffIDs Cause = "diff-ids"

// The causes that are always warnings.
const (
	// CauseSideEffect means that a change has a further effect. For example, an attestation
	// is dropped, a host moves to older content, or a new label makes a host fail.
	CauseSideEffect Cause = "side-effect"
	// CauseUndocumented means that Microsoft does not say whether a pair of builds works.
	CauseUndocumented Cause = "undocumented"
	// CauseForeignLayers means that the result still depends on outside URLs.
	CauseForeignLayers Cause = "foreign-layers"
	// CauseOldClone means that [Check] found a clone that is older than an original of the same real build.
	CauseOldClone Cause = "old-clone"
)

// The causes of the obstacles that [Finding.WithPause] adds.
const (
	// CauseBuildMismatch means that a container and the pause image resolve to different builds.
	CauseBuildMismatch Cause = "build-mismatch"
	// CausePauseImage means that the pause image fails, so no container starts.
	CausePauseImage Cause = "pause-image"
)

// RefusedError means that the image is valid, but the request is unsafe or cannot be met.
type RefusedError struct {
	Problems []Problem
	// Keep has the options to add, so that a write loses nothing. It is nil
	// unless the cause is [CauseLoss] and there are such options.
	Keep *Options
}

func (e *RefusedError) Error() string {
	messages := make([]string, len(e.Problems))
	for i, problem := range e.Problems {
		messages[i] = problem.Message
	}
	return strings.Join(messages, "; ")
}
