package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/winmirror/winmirror/platform"
)

// A request is a clone that is decided and not yet made.
type request struct {
	from *child
	to   platform.Version // zero for "any"
}

// newRequest gives the label its fourth part. Docker needs one to see an exact
// match, and 0 keeps a clone from outranking a native child in containerd 1.6.
func newRequest(from *child, to platform.Version) request {
	to.HasRevision = to.Build != 0
	return request{from, to}
}

// compareRequests is the order of clones in the index. Several runtimes take
// the first match, so "any", which every host matches, goes last.
func compareRequests(a, b request) int {
	last := func(r request) int {
		if r.to.Build == 0 {
			return 1
		}
		return 0
	}
	return cmp.Or(last(a)-last(b), cmp.Compare(a.to.Build, b.to.Build), cmp.Compare(a.from.architecture, b.from.architecture))
}

// preview is the clone as a runtime would see it.
func (q request) preview() *child {
	clone, listed := *q.from, q.from.platform()
	listed.OSVersion = q.to.String()
	clone.listed = &listed
	return &clone
}

// requests holds the clones of each architecture.
type requests map[string][]request

func (all requests) has(architecture string, build platform.Build) bool {
	return slices.ContainsFunc(all[architecture], func(q request) bool { return q.to.Build == build })
}

func (all requests) add(q request) {
	architecture := q.from.architecture
	all[architecture] = append(all[architecture], q)
	slices.SortFunc(all[architecture], compareRequests)
}

func (all requests) sorted() []request {
	return slices.SortedFunc(slices.Values(slices.Concat(slices.Collect(maps.Values(all))...)), compareRequests)
}

func (rule Rule) selects(c *child) bool {
	return c.version.Build == rule.From.Build && (!rule.From.HasRevision || c.version.Revision == rule.From.Revision)
}

// selectByRules decides the clones of Options.Map.
func (r *rewriter) selectByRules(s *survey) requests {
	rules := slices.SortedFunc(slices.Values(r.opts.Map), func(a, b Rule) int {
		return cmp.Or(a.To.Compare(b.To), a.From.Compare(b.From), cmp.Compare(a.String(), b.String()))
	})
	rules = slices.Compact(rules)
	chosen, matched := requests{}, map[Rule]bool{}
	for _, architecture := range s.architectures() {
		originals := s.originals(architecture)
		for _, rule := range rules {
			if !slices.ContainsFunc(originals, rule.selects) {
				continue
			}
			matched[rule] = true
			if reason := r.applyRule(rule, rules, s.windows[architecture], originals, chosen); reason != "" {
				r.plan.Skipped = append(r.plan.Skipped, Skip{rule, architecture, reason})
			}
		}
	}
	for _, rule := range rules {
		if !matched[rule] {
			r.object(r.opts.AllowUnmatched, CauseNoSuchBuild, "no Windows child of build %s to clone: %s", shortVersion(rule.From), buildsOf(s))
		}
	}
	return chosen
}

// applyRule requests the clone that rule asks of one architecture, or says why not.
func (r *rewriter) applyRule(rule Rule, rules []Rule, present, originals []*child, chosen requests) (skipped string) {
	target := rule.To.Build
	if target == 0 && slices.ContainsFunc(present, (*child).unlabelled) {
		return "an entry without os.version is there already"
	}
	if target != 0 && slices.ContainsFunc(present, func(c *child) bool { return c.version.Build == target }) {
		return fmt.Sprintf("%s is there already", target)
	}
	offered := slices.DeleteFunc(slices.Clone(originals), func(c *child) bool {
		return !slices.ContainsFunc(rules, func(rival Rule) bool { return rival.To.Build == target && rival.selects(c) })
	})
	best := bestFor(target, r.opts.Isolation, offered)
	if !rule.selects(best) || chosen.has(best.architecture, target) {
		return fmt.Sprintf("another rule makes %s, from %s", shortVersion(platform.Version{Build: target}), best.version)
	}
	chosen.add(newRequest(best, rule.To))
	return ""
}

// hostsOn gives each of Options.Hosts an architecture, and sorts them by build.
func (r *rewriter) hostsOn(s *survey) []platform.Host {
	var hosts []platform.Host
	for _, host := range r.opts.Hosts {
		architectures := s.architectures()
		if host.Architecture != "" {
			architectures = []string{normalArchitecture(host.Architecture)}
		}
		for _, host.Architecture = range architectures {
			hosts = append(hosts, host)
		}
	}
	slices.SortStableFunc(hosts, func(a, b platform.Host) int {
		return cmp.Or(cmp.Compare(a.Build, b.Build), cmp.Compare(a.Architecture, b.Architecture))
	})
	return hosts
}

// selectForHosts adds to chosen the clones that Options.Hosts still need.
func (r *rewriter) selectForHosts(s *survey, chosen requests) {
	if s.single() {
		return // no runtime matches a single manifest, so no label would help
	}
	seen := map[machine]bool{}
	for _, host := range r.hostsOn(s) {
		for _, m := range machines(host) {
			if !seen[m] {
				seen[m] = true
				r.selectFor(m, s, chosen)
			}
		}
	}
}

func (r *rewriter) selectFor(m machine, s *survey, chosen requests) {
	// Only an entry's own label counts here: an entry that leaves its build to
	// the config is invisible to containerd before 1.6.18.
	labelled := func(c *child) bool { return c.listed != nil && c.listedBuild() == m.build }
	if chosen.has(m.architecture, m.build) || slices.ContainsFunc(s.windows[m.architecture], labelled) {
		return
	}
	best := bestFor(m.build, r.opts.Isolation, s.originals(m.architecture))
	if best == nil {
		return
	}
	var planned []*child
	for _, q := range chosen[m.architecture] {
		planned = append(planned, q.preview())
	}
	now := m.verdict(s.pick(m, planned...), r.opts.Isolation)
	if rank(m.verdict(best, r.opts.Isolation)) > rank(now) {
		chosen.add(newRequest(best, platform.Version{Build: m.build}))
	}
}
