package audit

import (
	"fmt"
	"slices"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

var noHyperV = Problem{
	Cause: WontStart, Reason: "containerd before 1.7 cannot run a pod under Hyper-V isolation",
	Obstacle: unserved("upgrade containerd on these nodes to 1.7 or later, or keep the workload off them"),
}

// besidePause checks that a container, whose own image runs, also runs with the pause image. Under Hyper-V
// isolation the two images must have the same build. A pause image that fails is a problem of its own.
func (r *reporter) besidePause(img *image, s situation, f manifest.Finding) Problem {
	pause := r.pauseOf(s)
	if pause == nil {
		return Problem{}
	}
	pauseFinding := pause.served.of(s.need)
	together := f.WithPause(pauseFinding)
	if isMismatch(together) {
		p := Problem{Cause: BuildMismatch, Reason: fmt.Sprintf("%s (the pause image is %s)", together.Reason, s.pause), needs: []Change{ChangeLabel}}
		correctionsHelp := !img.pinned && !pause.pinned && runTogether(img.final().of(s.need), pause.final().of(s.need))
		if !correctionsHelp {
			p.Obstacle = r.mismatchAdvice(s, together, pauseFinding)
			if !slices.Contains(f.Builds, pauseFinding.Builds[0]) {
				p.needs = img.rebuild()
			}
		}
		return p
	}
	r.warnOfLaterMismatch(img, s)
	if together.Verdict == platform.Unknown {
		return Problem{Cause: Undecided, Reason: together.Reason}
	}
	return Problem{}
}

// pauseOf returns the pause image that the container has to agree with, if there is one.
func (r *reporter) pauseOf(s situation) *image {
	if pause := r.spellings[s.pause]; s.pause != "" && pause.err == nil {
		return pause
	}
	return nil
}

func runTogether(f, pause manifest.Finding) bool {
	return pause.Verdict == platform.OK && f.WithPause(pause).Verdict == platform.OK
}

func isMismatch(f manifest.Finding) bool {
	return f.Obstacle != nil && f.Obstacle.Cause == manifest.CauseBuildMismatch
}

// mismatchAdvice returns the obstacle of f, with a caution if it advises a pause image that breaks other workloads.
func (r *reporter) mismatchAdvice(s situation, f, pause manifest.Finding) *manifest.Problem {
	if slices.Contains(f.Builds, pause.Builds[0]) { // only the container has to change
		return f.Obstacle
	}
	// The advice names the first build that both images have, or else the container's first build.
	advised := f.Builds[0]
	if at := slices.IndexFunc(f.Builds, func(b platform.Build) bool { return slices.Contains(pause.Builds, b) }); at >= 0 {
		advised = f.Builds[at]
	}
	// Pods under process isolation use the same pause image, so it must still start for them.
	hasProcessPods := r.pauseOf(s).needs[need{platform.Process, s.machine}]
	breaks := hasProcessPods && platform.Process.Starts(r.machines[s.machine].Build, advised).Fails()
	// Other containers under Hyper-V may depend on the build that the pause image has now.
	for _, other := range r.images {
		if other.err == nil && other.needs[s.need] && other != r.pauseOf(s) {
			builds := other.final().of(s.need).Builds
			breaks = breaks || (len(builds) > 0 && builds[0] == pause.Builds[0])
		}
	}
	if !breaks {
		return f.Obstacle
	}
	return &manifest.Problem{Cause: f.Obstacle.Cause, Message: fmt.Sprintf(
		"%s; a pause image of build %s would break other workloads on these nodes, so give it its own tag and use it only on dedicated nodes", f.Obstacle.Message, advised)}
}

// warnOfLaterMismatch warns of a build mismatch that will appear after the corrections. Until then, a failed pull may hide it.
func (r *reporter) warnOfLaterMismatch(img *image, s situation) {
	if pause := r.pauseOf(s); pause != nil {
		if f := img.final().of(s.need).WithPause(pause.final().of(s.need)); isMismatch(f) {
			r.warn("%s will still fail on %s after the corrections: %s; %s",
				s.written, r.machines[s.machine].Build, f.Reason, r.mismatchAdvice(s, f, pause.final().of(s.need)).Message)
		}
	}
}
