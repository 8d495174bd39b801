package manifest

import (
	"fmt"
	"slices"

	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/platform"
)

// checkClone refuses a clone that cannot start on the build it is labelled for.
func (r *rewriter) checkClone(pc plannedClone) {
	host := pc.to.Build
	real := pc.from.real.Build
	isolation := r.opts.Isolation
	if pc.from.wrongPlatform {
		r.refuseUnless(r.opts.Force, CauseUnsafe, "a clone of entry %d would not start: %s", pc.from.path[0], wrongPlatformMessage(pc.from))
		return
	}
	if host == 0 {
		return
	}
	switch isolation.Starts(host, real) {
	case platform.WontStart:
		message := fmt.Sprintf("a %s image does not start on %s under %s: the label would only turn a pull error into a start error (0xc0370101)",
			real, host, isolationName(isolation))
		if platform.HyperV.Starts(host, real) == platform.OK {
			message += "; it does start there under Hyper-V isolation"
		}
		r.refuseUnless(r.opts.Force, CauseUnsafe, "%s", message)
	case platform.Unknown:
		r.warn(CauseUndocumented, "%s", undocumentedMessage(real, host, isolation))
	case platform.OK, platform.NoMatch:
	}
}

// An effect is one way in which the result is worse than the source for a host.
type effect struct {
	allowed bool
	cause   Cause
	text    string
}

// checkSafety simulates every known host and runtime on the source, on the
// image just before cloning, and on the result.
func (r *rewriter) checkSafety(source, uncloned, result *childTree) {
	if len(r.plan.Clones) == 0 && len(r.plan.Renewed) == 0 && r.plan.Filled == 0 && r.plan.Corrected == 0 {
		return
	}
	builds := r.buildsToSimulate()
	for _, architecture := range result.architectures() {
		var affected ordered.Groups[effect, platform.Host]
		earlier := slices.Concat(source.windows[architecture], uncloned.windows[architecture])
		for _, build := range builds {
			if !slices.ContainsFunc(earlier, func(c *child) bool { return r.mayHaveWorked(c, build) }) {
				continue // Nothing worked on this build before, so the result cannot be worse.
			}
			for _, h := range hostRuntimes(platform.Host{Build: build, Architecture: architecture}) {
				first, before, after := source.pick(h), uncloned.pick(h), result.pick(h)
				if e, worse := r.worstEffect(h, first, before, after); worse {
					affected.Add(e, h.host())
				}
			}
		}
		for e, hosts := range affected.All() {
			r.refuseUnless(e.allowed, e.cause, "%s: %s", e.text, describeHosts(hosts))
		}
	}
}

// mayHaveWorked reports whether a child starts on a build, under an isolation that worstEffect considers.
func (r *rewriter) mayHaveWorked(c *child, build platform.Build) bool {
	return r.opts.Isolation.Starts(build, c.real.Build) == platform.OK || platform.Process.Starts(build, c.real.Build) == platform.OK
}

// worstEffect returns the most serious effect of the rewrite on h. It always considers
// process isolation too, because the host may also run process-isolated containers.
// An older child that still starts under Hyper-V may not start for those containers.
func (r *rewriter) worstEffect(h hostRuntime, first, before, after *child) (e effect, worse bool) {
	e, worse = r.effectOn(h, r.opts.Isolation, first, before, after)
	if e.cause == CauseUnsafe || r.opts.Isolation == platform.Process {
		return e, worse
	}
	underProcess, worseUnderProcess := r.effectOn(h, platform.Process, first, before, after)
	if worseUnderProcess && (!worse || underProcess.cause == CauseUnsafe) {
		return underProcess, true
	}
	return e, worse
}

// effectOn compares three picks of h: first is from the source, before is from
// the image just before cloning, and after is from the result.
func (r *rewriter) effectOn(h hostRuntime, isolation platform.Isolation, first, before, after *child) (e effect, worse bool) {
	worked := func(picked *child) bool { return h.verdict(picked, isolation) == platform.OK }
	now := h.verdict(after, isolation)
	switch {
	case worked(before) && now.Fails():
		return effect{r.opts.Force, CauseUnsafe,
			fmt.Sprintf("hosts that work under %s would %s", isolationName(isolation), describeFailure(after))}, true
	case !worked(first):
		return effect{}, false
	case now.Fails():
		return effect{true, CauseSideEffect,
			fmt.Sprintf("with an os.version to match, hosts that run the source under %s will %s", isolationName(isolation), describeFailure(after))}, true
	case now == platform.Unknown:
		return effect{true, CauseUndocumented,
			fmt.Sprintf("hosts will move from the %s image to the %s one, and Microsoft does not say whether that starts", first.real.Build, after.real.Build)}, true
	case after.real.Build < first.real.Build:
		return effect{true, CauseSideEffect,
			fmt.Sprintf("hosts will move from the %s image to the older %s one, which still starts", first.real.Build, after.real.Build)}, true
	}
	return effect{}, false
}

func describeFailure(picked *child) string {
	if picked == nil {
		return "find no match"
	}
	if picked.wrongPlatform {
		return fmt.Sprintf("pick the image under the label %s and fail to start it, because %s", picked.label(), wrongPlatformMessage(picked))
	}
	return fmt.Sprintf("pick the %s image under the label %s and fail to start it", picked.real.Build, picked.label())
}

// buildsToSimulate returns the known builds and any others that the options name.
func (r *rewriter) buildsToSimulate() []platform.Build {
	builds := r.opts.builds()
	for _, release := range platform.Releases() {
		builds = append(builds, release.Build)
	}
	slices.Sort(builds)
	return slices.Compact(builds)
}
