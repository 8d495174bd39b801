package manifest

import (
	"fmt"
	"slices"

	"github.com/winmirror/winmirror/platform"
)

// judgeHosts records what each of Options.Hosts makes of the result, and
// objects for those that it does not serve.
func (r *rewriter) judgeHosts(source, result *survey) {
	if len(result.windows) == 0 {
		return // already objected to, once for all hosts
	}
	type failing struct {
		of platform.Host
		machine
	}
	var failures []failing
	served := map[string]bool{} // by group
	for _, host := range r.hostsOn(result) {
		before := len(failures)
		for _, m := range machines(host) {
			picked := result.pick(m)
			change := HostChange{host, m.runtime, m.verdict(source.pick(m), r.opts.Isolation), m.verdict(picked, r.opts.Isolation)}
			r.plan.Hosts = append(r.plan.Hosts, change)
			if change.After.Fails() {
				failures = append(failures, failing{host, m})
			} else if change.After == platform.Unknown {
				r.warn(CauseUndocumented, "%s", undocumented(picked.real.Build, m.build, r.opts.Isolation))
			}
		}
		if len(failures) == before && host.Group != "" {
			served[host.Group] = true
		}
	}

	var byReason groups[effect, platform.Host]
	for _, f := range failures {
		why := result.obstacle(f.machine, r.opts.Isolation)
		if r.droppedWindows {
			why.Message += " (the platform filter left other Windows children out)"
		}
		byReason.add(effect{r.opts.AllowUnmatched || served[f.of.Group], why.Cause, why.Message}, f.host(f.of.Node))
	}
	for e, hosts := range byReason.all() {
		r.object(e.allowed, e.cause, "%s cannot run the image: %s", nameHosts(hosts), e.text)
	}
}

// obstacle says why no clone makes the image work on m.
func (s *survey) obstacle(m machine, isolation platform.Isolation) Problem {
	children := s.windows[m.architecture]
	starting := func(isolation platform.Isolation) []*child {
		return slices.DeleteFunc(slices.Clone(children), func(c *child) bool { return m.verdict(c, isolation).Fails() })
	}
	switch {
	case len(s.windows) == 0:
		return Problem{CauseNoWindows, noWindows(s)}
	case len(children) == 0:
		return Problem{CauseUnserved, fmt.Sprintf("it has no Windows child for %s, only for %s", m.architecture, list(s.architectures(), "and"))}
	case len(starting(isolation)) == 0:
		message := fmt.Sprintf("no label helps, because nothing in it (%s) starts there under %s", realBuilds(children), isolationName(isolation))
		if others := starting(platform.HyperV); len(others) > 0 {
			return Problem{CauseNeedsHyperV, fmt.Sprintf("%s; Hyper-V isolation can run %s", message, realBuilds(others))}
		}
		return Problem{CauseUnserved, message + "; it takes an image built for that Windows, or a newer host"}
	case len(s.fillable(m.architecture)) > 0:
		return Problem{CauseUnlabelled, "several Windows entries lack os.version, so the runtime cannot tell them apart"}
	case s.single():
		return Problem{CauseUnserved, "Docker refuses a single manifest that is newer than the host"}
	}
	if picked := s.pick(m); picked != nil {
		return Problem{CauseUnserved, fmt.Sprintf("the runtime prefers entry %d (%s, really %s) to any clone; leave that entry out",
			picked.path[0], picked.label(), picked.real.Build)}
	}
	switch {
	case len(s.originals(m.architecture)) > 0:
		return Problem{CauseUnserved, "the runtime rejects the variant or os.features of the child that would start, and a clone keeps them"}
	case slices.ContainsFunc(children, func(c *child) bool { return c.isClone }):
		return Problem{CauseUnserved, "it holds only clones, and a clone is never cloned; start from the original image, " +
			"or, if it was built on a clone, clear the label " + originalVersionLabel}
	}
	return Problem{CauseUnserved, "it states no os.version, so there is no build to clone, and that runtime takes no entry without one; it takes a newer runtime"}
}
