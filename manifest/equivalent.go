package manifest

import (
	"cmp"
	"slices"

	"github.com/winmirror/winmirror/platform"
)

// equivalentRules returns rules that give exactly these clones, or nil.
func (r *rewriter) equivalentRules(tree *childTree, chosen []plannedClone) []Rule {
	var rules []Rule
	for _, pc := range chosen {
		rule := Rule{From: platform.Version{Build: pc.from.version.Build}, To: pc.to}
		namesRevision := func(asked Rule) bool {
			return asked.From.HasRevision && asked.selects(pc.from) && asked.To.Build == pc.to.Build
		}
		if slices.ContainsFunc(r.opts.Map, namesRevision) {
			rule.From.Revision = pc.from.version.Revision
			rule.From.HasRevision = true
		}
		rule.To.HasRevision = rule.To.Revision != 0
		rules = append(rules, rule)
	}
	slices.SortFunc(rules, func(a, b Rule) int { return cmp.Or(a.From.Compare(b.From), a.To.Compare(b.To)) })
	rules = slices.Compact(rules)

	// A rule applies to every architecture, so these rules may give other clones than the chosen ones.
	trial := rewriter{opts: Options{Map: rules, Isolation: r.opts.Isolation}}
	sameClone := func(a, b plannedClone) bool {
		return a.to == b.to && a.from.desc.Digest == b.from.desc.Digest && a.from.version == b.from.version
	}
	if !slices.EqualFunc(trial.selectByRules(tree).sorted(), chosen, sameClone) {
		return nil
	}
	return rules
}
