package manifest

import (
	"fmt"
	"slices"

	"github.com/winmirror/winmirror/platform"
)

// WithPause returns the finding f adjusted for a container in a Kubernetes pod under
// Hyper-V isolation. There the pause image decides the build of the pod's
// virtual machine, and each container must have the same real build.
//
// f and pause must come from [Check] under [platform.HyperV], for the same host
// and runtime. Other isolations have no such rule.
//
//   - If the builds differ, the verdict is [platform.WontStart], and the
//     Obstacle, of [CauseBuildMismatch], says what would make them agree.
//   - If the pause image fails, so does the container, with [CausePauseImage].
//   - If the build of either is not known, the verdict is [platform.Unknown].
//   - A container that fails by itself keeps its verdict. It loses its Fix if
//     the builds would still differ after both images are fixed.
func (f Finding) WithPause(pause Finding) Finding {
	own, pod := f.resolvedBuild(), pause.resolvedBuild()
	differ := own != 0 && pod != 0 && own != pod
	switch {
	case f.Verdict.Fails() && f.Fix != nil && differ:
		f.Fix = nil
		f.Obstacle = &Problem{CauseBuildMismatch, fmt.Sprintf("a clone would resolve to %s, but the pause image to %s, and under Hyper-V isolation they must agree; %s",
			own, pod, matchingBuildAdvice(f.Builds, pause.Builds))}
	case f.Verdict.Fails():
		pauseIsUnknown := pod == 0 && !pause.Verdict.Fails()
		if f.Fix != nil && f.Fix.Unknown == "" && pauseIsUnknown {
			fix := *f.Fix // The caller's finding shares this Fix, so only a copy may change.
			fix.Unknown = unknownPauseBuild
			f.Fix = &fix
		}
	case differ && !pause.Verdict.Fails():
		f.Verdict = platform.WontStart
		f.Obstacle = &Problem{CauseBuildMismatch, matchingBuildAdvice(f.Builds, pause.Builds)}
		f.Reason = fmt.Sprintf("the image resolves to build %s and the pause image to %s, but under Hyper-V isolation they must be the same build", own, pod)
	case pause.Verdict.Fails():
		f.Verdict = platform.WontStart
		f.Reason = "no pod starts, because the pause image fails: " + pause.Reason
		f.Obstacle = &Problem{CausePauseImage, "the pause image must be fixed first"}
	case pod == 0 && f.Verdict == platform.OK:
		f.Verdict = platform.Unknown
		f.Reason = unknownPauseBuild
	}
	return f
}

const unknownPauseBuild = "the pause image does not say which Windows it was built for, and under Hyper-V isolation each container must have the same build"

// resolvedBuild is the real build that the host gets, or zero.
func (f Finding) resolvedBuild() platform.Build {
	if len(f.Builds) == 0 {
		return 0
	}
	return f.Builds[0]
}

// matchingBuildAdvice says how to give a container and the pause image the same build. own and pause
// are their Finding.Builds. It prefers a change to the container, because every pod uses the pause image.
func matchingBuildAdvice(own, pause []platform.Build) string {
	keepOnly := func(build platform.Build, what string) string {
		return fmt.Sprintf("both images have build %s, so copy %s for these hosts with only the platform %s",
			build, what, platform.Filter{OS: windows, Build: build})
	}
	shared := slices.IndexFunc(own, func(build platform.Build) bool { return slices.Contains(pause, build) })
	switch {
	case slices.Contains(own, pause[0]):
		return keepOnly(pause[0], "this image")
	case shared == 0:
		return keepOnly(own[0], "the pause image")
	case shared > 0:
		return keepOnly(own[shared], "both")
	}
	return fmt.Sprintf("the images have no build in common, so build this image on %s, or give these hosts a pause image of build %s", pause[0], own[0])
}

// hyperVBuilds returns Finding.Builds for h. resolved is the real build of the child that h gets.
func (tree *childTree) hyperVBuilds(h hostRuntime, resolved platform.Build) []platform.Build {
	var others []platform.Build
	for _, c := range tree.originals(h.architecture) {
		// A platform filter selects by label, so only a correct label is of use.
		if !c.isRelabelled() && c.real.Build != resolved && !h.verdict(c, platform.HyperV).Fails() {
			others = append(others, c.real.Build)
		}
	}
	slices.Sort(others)
	slices.Reverse(others)
	return append([]platform.Build{resolved}, slices.Compact(others)...)
}
