package manifest

import (
	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/platform"
)

// checkHosts records the verdict of each of Options.Hosts on the result, and
// reports the hosts that cannot run it.
func (r *rewriter) checkHosts(source, result *childTree) {
	if len(result.windows) == 0 {
		return // The clone step has reported this, once for all hosts.
	}
	type failure struct {
		host     platform.Host
		obstacle Problem
	}
	var failures []failure
	outcomes := map[hostRuntime]outcome{}
	served := map[string]bool{} // the groups in which at least one host can run the result
	for _, host := range r.expandHosts(result) {
		before := len(failures)
		for _, h := range hostRuntimes(host) {
			o, known := outcomes[h]
			if !known {
				o = r.outcomeOn(h, source, result)
				outcomes[h] = o
			}
			r.plan.Hosts = append(r.plan.Hosts, HostChange{host, h.runtime, o.before, o.after})
			if o.after.Fails() {
				failed := host
				failed.Runtimes = []platform.Runtime{h.runtime}
				failures = append(failures, failure{failed, o.obstacle})
			}
		}
		if len(failures) == before && host.Group != "" {
			served[host.Group] = true
		}
	}

	var byReason ordered.Groups[effect, platform.Host]
	for _, f := range failures {
		allowed := r.opts.AllowUnmatched || served[f.host.Group]
		byReason.Add(effect{allowed, f.obstacle.Cause, f.obstacle.Message}, f.host)
	}
	for e, hosts := range byReason.All() {
		r.refuseUnless(e.allowed, e.cause, "%s cannot run the image: %s", describeHosts(hosts), e.text)
	}
}

// An outcome is what a rewrite changes for one host and runtime.
type outcome struct {
	before, after platform.Verdict
	obstacle      Problem // set if after is a failure
}

func (r *rewriter) outcomeOn(h hostRuntime, source, result *childTree) outcome {
	isolation := r.opts.Isolation
	picked := result.pick(h)
	o := outcome{before: h.verdict(source.pick(h), isolation), after: h.verdict(picked, isolation)}
	switch {
	case o.after == platform.Unknown:
		r.warn(CauseUndocumented, "%s", undocumentedMessage(picked.real.Build, h.build, isolation))
	case o.after.Fails():
		o.obstacle = result.obstacle(h, isolation)
		if r.droppedWindows {
			o.obstacle.Message += " (the platform filter left other Windows children out)"
		}
	}
	return o
}
