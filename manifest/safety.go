package manifest

import (
	"fmt"
	"slices"

	"github.com/winmirror/winmirror/platform"
)

// judgeClone objects to a clone that cannot start on the build it is labelled for.
func (r *rewriter) judgeClone(q request) {
	host, real, isolation := q.to.Build, q.from.real.Build, r.opts.Isolation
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
		r.object(r.opts.Force, CauseUnsafe, "%s", message)
	case platform.Unknown:
		r.warn(CauseUndocumented, "%s", undocumented(real, host, isolation))
	case platform.OK, platform.NoMatch:
	}
}

// An effect is one way in which machines are worse off with the result.
type effect struct {
	allowed bool
	cause   Cause
	text    string
}

// judgeSafety simulates every known host and runtime on the source, on the
// image just before cloning, and on the result.
func (r *rewriter) judgeSafety(source, uncloned, result *survey) {
	if len(r.plan.Clones) == 0 && r.plan.Filled == 0 {
		return
	}
	builds := r.buildsInQuestion()
	for _, architecture := range result.architectures() {
		var hit groups[effect, platform.Host]
		for _, build := range builds {
			for _, m := range machines(platform.Host{Build: build, Architecture: architecture}) {
				first, before, after := source.pick(m), uncloned.pick(m), result.pick(m)
				if e, worse := r.gravest(m, first, before, after); worse {
					hit.add(e, m.host(""))
				}
			}
		}
		for e, victims := range hit.all() {
			r.object(e.allowed, e.cause, "%s: %s", e.text, nameHosts(victims))
		}
	}
}

// gravest is the worst that befalls m, which runs ordinary containers too,
// whatever the chosen isolation. A move that merely costs it newer content
// under Hyper-V can stop those from starting.
func (r *rewriter) gravest(m machine, first, before, after *child) (e effect, worse bool) {
	e, worse = r.compare(m, r.opts.Isolation, first, before, after)
	if e.cause == CauseUnsafe || r.opts.Isolation == platform.Process {
		return e, worse
	}
	if ordinary, also := r.compare(m, platform.Process, first, before, after); also && (!worse || ordinary.cause == CauseUnsafe) {
		return ordinary, true
	}
	return e, worse
}

// compare weighs what m picks from the source, before cloning and after.
func (r *rewriter) compare(m machine, isolation platform.Isolation, first, before, after *child) (e effect, worse bool) {
	worked := func(picked *child) bool { return m.verdict(picked, isolation) == platform.OK }
	now := m.verdict(after, isolation)
	switch {
	case worked(before) && now.Fails():
		return effect{r.opts.Force, CauseUnsafe,
			fmt.Sprintf("hosts that work under %s would %s", isolationName(isolation), failure(after))}, true
	case !worked(first):
		return effect{}, false
	case now.Fails():
		return effect{true, CauseSideEffect,
			fmt.Sprintf("with an os.version to match, hosts that run the source under %s will %s", isolationName(isolation), failure(after))}, true
	case now == platform.Unknown:
		return effect{true, CauseUndocumented,
			fmt.Sprintf("hosts will move from the %s image to the %s one, and Microsoft does not say whether that starts", first.real.Build, after.real.Build)}, true
	case after.real.Build < first.real.Build:
		return effect{true, CauseSideEffect,
			fmt.Sprintf("hosts will move from the %s image to the older %s one, which still starts", first.real.Build, after.real.Build)}, true
	}
	return effect{}, false
}

func failure(picked *child) string {
	if picked == nil {
		return "find no match"
	}
	return fmt.Sprintf("pick the %s image under the label %s and fail to start it", picked.real.Build, picked.label())
}

// buildsInQuestion are the known builds and any others that the options name.
func (r *rewriter) buildsInQuestion() []platform.Build {
	builds := r.opts.builds()
	for _, release := range platform.Releases() {
		builds = append(builds, release.Build)
	}
	slices.Sort(builds)
	return slices.Compact(builds)
}
