package manifest

import (
	"cmp"
	"slices"

	"github.com/winmirror/winmirror/platform"
)

// pinningRules returns rules that would choose just these clones, or nil.
func (r *rewriter) pinningRules(s *survey, chosen []request) []Rule {
	var rules []Rule
	for _, q := range chosen {
		rule := Rule{From: platform.Version{Build: q.from.version.Build}, To: q.to}
		if slices.ContainsFunc(r.opts.Map, func(asked Rule) bool {
			return asked.From.HasRevision && asked.selects(q.from) && asked.To.Build == q.to.Build
		}) {
			rule.From.Revision, rule.From.HasRevision = q.from.version.Revision, true
		}
		rule.To.HasRevision = rule.To.Revision != 0
		rules = append(rules, rule)
	}
	slices.SortFunc(rules, func(a, b Rule) int { return cmp.Or(a.From.Compare(b.From), a.To.Compare(b.To)) })
	rules = slices.Compact(rules)

	trial := rewriter{opts: Options{Map: rules, Isolation: r.opts.Isolation}}
	if !slices.EqualFunc(trial.selectByRules(s).sorted(), chosen, func(a, b request) bool {
		return a.to == b.to && a.from.desc.Digest == b.from.desc.Digest && a.from.version == b.from.version
	}) {
		return nil
	}
	return rules
}
