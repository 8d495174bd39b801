package manifest

import (
	"slices"

	"github.com/winmirror/winmirror/platform"
)

// This file finds the options of [RefusedError.Keep].

// optionsThatKeep returns base with the simplest rules that make the clones again.
func (c comparison) optionsThatKeep(clones []*child, base Options) Options {
	if len(clones) == 0 {
		return base
	}
	var hosts []platform.Host
	var rules []Rule
	for _, clone := range clones {
		// The isolations are in order: a higher one starts every image that a lower one starts.
		base.Isolation = max(base.Isolation, c.isolationFor(clone))
		// An index-only clone shares its original's config, which has no originalVersionLabel.
		base.IndexOnly = base.IndexOnly || clone.config.original == ""
		from := c.supplier(clone).version.Build
		to := clone.listedBuild()
		hosts = append(hosts, platform.Host{Build: to})
		rule := Rule{From: platform.Version{Build: from}, To: platform.Version{Build: to}}
		if from != 0 && !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	byHosts := base
	byHosts.Hosts = hosts
	unmatched := byHosts
	unmatched.AllowUnmatched = true
	byRules := base
	byRules.Map = rules
	for _, opts := range []Options{byHosts, unmatched, byRules} {
		if c.makesAgain(clones, opts) {
			return opts
		}
	}
	// No safe rewrite makes these clones, so the run that made them must have used Force.
	byRules.Force = true
	return byRules
}

// makesAgain reports whether a rewrite of the result with opts is accepted, and lists the build of each clone.
func (c comparison) makesAgain(clones []*child, opts Options) bool {
	trial := rewriter{opts: opts, source: c.result.root.entry, root: c.result.root.entry}
	if opts.Validate() != nil || trial.run() != nil {
		return false
	}
	listed := map[platform.Filter]bool{}
	for _, e := range trial.root.leaves() {
		listed[e.listedFilter()] = true
	}
	return !slices.ContainsFunc(clones, func(clone *child) bool { return !listed[clone.listedFilter()] })
}
