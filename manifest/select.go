package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/platform"
)

// A plannedClone is a clone that is chosen but not yet made.
type plannedClone struct {
	from *child
	to   platform.Version // zero for "any"
}

// newPlannedClone makes sure that the label has a revision, because Docker needs one to see
// an exact match. The default is 0, so that containerd 1.6, which takes the highest
// revision, does not prefer the clone to a child that was made for the host.
func newPlannedClone(from *child, to platform.Version) plannedClone {
	to.HasRevision = to.Build != 0
	return plannedClone{from, to}
}

// compareClones is the order of clones in the index. Several runtimes take
// the first match, so "any", which every host matches, goes last.
func compareClones(a, b plannedClone) int {
	return cmp.Or(
		ordered.TrueFirst(a.to.Build != 0, b.to.Build != 0),
		cmp.Compare(a.to.Build, b.to.Build),
		cmp.Compare(a.from.architecture, b.from.architecture))
}

// preview returns the clone as a runtime would see it.
func (pc plannedClone) preview() *child {
	listed := pc.from.platform()
	listed.OSVersion = pc.to.String()
	clone := *pc.from
	clone.listed = &listed
	return &clone
}

// plannedClones holds the clones of each architecture.
type plannedClones map[string][]plannedClone

func (all plannedClones) has(architecture string, build platform.Build) bool {
	return slices.ContainsFunc(all[architecture], func(pc plannedClone) bool { return pc.to.Build == build })
}

func (all plannedClones) add(pc plannedClone) {
	architecture := pc.from.architecture
	all[architecture] = append(all[architecture], pc)
	slices.SortFunc(all[architecture], compareClones)
}

func (all plannedClones) sorted() []plannedClone {
	clones := slices.Concat(slices.Collect(maps.Values(all))...)
	return slices.SortedFunc(slices.Values(clones), compareClones)
}

// selects reports whether the rule's From names c's label. An image that was built on a clone
// has inherited the clone's label, so the version that the clone recorded selects it too.
func (rule Rule) selects(c *child) bool {
	names := func(v platform.Version) bool {
		return v.Build == rule.From.Build && (!rule.From.HasRevision || v.Revision == rule.From.Revision)
	}
	return names(c.version) || (c.builtOnClone() && names(c.stated))
}

// selectByRules decides the clones of Options.Map.
func (r *rewriter) selectByRules(tree *childTree) plannedClones {
	rules := slices.SortedFunc(slices.Values(r.opts.Map), func(a, b Rule) int {
		return cmp.Or(a.To.Compare(b.To), a.From.Compare(b.From), cmp.Compare(a.String(), b.String()))
	})
	rules = slices.Compact(rules)
	chosen := plannedClones{}
	matched := map[Rule]bool{}
	for _, architecture := range tree.architectures() {
		originals := tree.originals(architecture)
		for _, rule := range rules {
			if !slices.ContainsFunc(originals, rule.selects) {
				continue
			}
			matched[rule] = true
			if reason := r.applyRule(rule, rules, tree.windows[architecture], originals, chosen); reason != "" {
				r.plan.Skipped = append(r.plan.Skipped, Skip{rule, architecture, reason})
			}
		}
	}
	for _, rule := range rules {
		if !matched[rule] {
			r.refuseUnless(r.opts.AllowUnmatched, CauseNoSuchBuild, "no Windows child of build %s to clone: %s", shortVersion(rule.From), describeBuilds(tree))
		}
	}
	return chosen
}

// applyRule plans the rule's clone for one architecture, or says why it is skipped.
func (r *rewriter) applyRule(rule Rule, rules []Rule, present, originals []*child, chosen plannedClones) (skipped string) {
	target := rule.To.Build
	if target == 0 && slices.ContainsFunc(present, (*child).unlabelled) {
		return "an entry without os.version is there already"
	}
	if target != 0 && slices.ContainsFunc(present, func(c *child) bool { return c.version.Build == target }) {
		return fmt.Sprintf("%s is there already", target)
	}
	candidates := slices.DeleteFunc(slices.Clone(originals), func(c *child) bool {
		return !slices.ContainsFunc(rules, func(other Rule) bool { return other.To.Build == target && other.selects(c) })
	})
	best := bestFor(target, r.opts.Isolation, candidates, func(c *child) platform.Build { return c.stated.Build })
	if !rule.selects(best) || chosen.has(best.architecture, target) {
		return fmt.Sprintf("another rule makes %s, from %s", shortVersion(platform.Version{Build: target}), best.version)
	}
	chosen.add(newPlannedClone(best, rule.To))
	return ""
}

// expandHosts gives each of Options.Hosts an architecture, and sorts them by build.
func (r *rewriter) expandHosts(tree *childTree) []platform.Host {
	var hosts []platform.Host
	for _, host := range r.opts.Hosts {
		architectures := tree.architectures()
		if host.Architecture != "" {
			architectures = []string{normalArchitecture(host.Architecture)}
		}
		for _, architecture := range architectures {
			host.Architecture = architecture
			hosts = append(hosts, host)
		}
	}
	slices.SortStableFunc(hosts, func(a, b platform.Host) int {
		return cmp.Or(cmp.Compare(a.Build, b.Build), cmp.Compare(a.Architecture, b.Architecture))
	})
	return hosts
}

// selectForHosts adds to chosen the clones that Options.Hosts still need.
func (r *rewriter) selectForHosts(tree *childTree, chosen plannedClones) {
	if tree.single() {
		return // No runtime matches a single manifest against the host, so no label would help.
	}
	seen := map[hostRuntime]bool{}
	for _, host := range r.expandHosts(tree) {
		for _, h := range hostRuntimes(host) {
			if !seen[h] {
				seen[h] = true
				r.selectFor(h, tree, chosen)
			}
		}
	}
}

// selectFor adds a clone for h to chosen, if that improves the verdict of h.
func (r *rewriter) selectFor(h hostRuntime, tree *childTree, chosen plannedClones) {
	// Only the label in the entry itself counts here. containerd before 1.6.18
	// ignores an entry whose os.version is only in its config.
	labelled := func(c *child) bool { return c.listed != nil && c.listedBuild() == h.build && h.reaches(c) }
	if chosen.has(h.architecture, h.build) || slices.ContainsFunc(tree.windows[h.architecture], labelled) {
		return
	}
	candidates := tree.cloneable(h.architecture, r.opts.Isolation)
	best := bestFor(h.build, r.opts.Isolation, candidates, func(c *child) platform.Build { return c.real.Build })
	if best == nil {
		return
	}
	var planned []*child
	for _, pc := range chosen[h.architecture] {
		planned = append(planned, pc.preview())
	}
	now := h.verdict(tree.pick(h, planned...), r.opts.Isolation)
	if rank(h.verdict(best, r.opts.Isolation)) > rank(now) {
		chosen.add(newPlannedClone(best, platform.Version{Build: h.build}))
	}
}
