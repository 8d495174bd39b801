package manifest

import (
	"errors"
	"slices"
	"sync"

	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/platform"
)

// Fix says that a rewrite with the host's build in Options.Hosts, under the
// same isolation, corrects a failure. Its fields are the other options to set.
//
// The fixes of one [Check] can also be applied in one rewrite, with all their
// builds and all their options.
type Fix struct {
	FillOSVersion bool
	// AllowUnmatched is needed where other runtimes or architectures of that
	// build will still fail.
	AllowUnmatched bool
	// EmbedForeignLayers is advised where the image has foreign layers, since
	// many registries would refuse the result.
	EmbedForeignLayers bool
	CorrectLabels      bool
	// Unknown is set if the verdict after the rewrite is [platform.Unknown] instead
	// of [platform.OK]. It gives the reason for that verdict, and should be shown with the fix.
	Unknown string
}

// With returns the options with those of a fix added. The caller adds the host that the fix is for.
func (o Options) With(fix Fix) Options {
	o.CorrectLabels = o.CorrectLabels || fix.CorrectLabels
	// Correcting the labels also fills them.
	o.FillOSVersion = (o.FillOSVersion || fix.FillOSVersion) && !o.CorrectLabels
	o.AllowUnmatched = o.AllowUnmatched || fix.AllowUnmatched
	o.EmbedForeignLayers = o.EmbedForeignLayers || fix.EmbedForeignLayers
	return o
}

// A fixFinder tries rewrites for the hosts of one build.
type fixFinder struct {
	isolation platform.Isolation
	// attempts has a rewrite for each fix worth trying, the simplest first.
	attempts []attempt
}

type attempt struct {
	fix    Fix
	result func() (*childTree, error) // computed once, when it is first needed
}

func (c checker) newFixFinder(build platform.Build) *fixFinder {
	f := &fixFinder{isolation: c.isolation}
	for _, fix := range c.candidateFixes() {
		result := sync.OnceValues(func() (*childTree, error) { return c.try(Options{}.With(fix), build) })
		f.attempts = append(f.attempts, attempt{fix, result})
	}
	return f
}

// candidateFixes returns the fixes to try, the simplest first. It leaves out the options that would not change the image.
func (c checker) candidateFixes() []Fix {
	var canFill, canCorrect bool
	for architecture := range c.image.windows {
		canFill = canFill || len(c.image.fillable(architecture)) > 0
		canCorrect = canCorrect || len(c.image.correctable(architecture, c.isolation)) > 0
	}
	embed := len(foreignLayers(c.image.root.entry)) > 0
	var fixes []Fix
	for _, allowUnmatched := range []bool{false, true} {
		for _, fix := range []Fix{{}, {FillOSVersion: true}, {CorrectLabels: true}} {
			if (fix.FillOSVersion && !canFill) || (fix.CorrectLabels && !canCorrect) {
				continue
			}
			fix.AllowUnmatched = allowUnmatched
			fix.EmbedForeignLayers = embed
			fixes = append(fixes, fix)
		}
	}
	return fixes
}

// try rewrites the image for hosts of the given builds. It embeds no layers and gives the clones
// no configs of their own, because both steps are expensive and neither changes a verdict.
func (c checker) try(opts Options, builds ...platform.Build) (*childTree, error) {
	opts.Isolation = c.isolation
	opts.EmbedForeignLayers = false
	opts.IndexOnly = true
	r := rewriter{source: c.image.root.entry, root: c.image.root.entry, lastTree: c.image, opts: opts}
	for _, build := range builds {
		r.opts.Hosts = append(r.opts.Hosts, platform.Host{Build: build})
	}
	if err := r.run(); err != nil {
		return nil, err
	}
	return r.tree(), nil
}

// find returns the simplest fix after which the verdict of h is OK, and the real build
// that h then gets. If there is no such fix, it accepts one whose verdict is Unknown.
// If there is none of those either, it returns the obstacle.
func (f *fixFinder) find(h hostRuntime) (*Fix, platform.Build, *Problem) {
	for _, wanted := range []platform.Verdict{platform.OK, platform.Unknown} {
		for _, a := range f.attempts {
			result, err := a.result()
			if err != nil {
				continue
			}
			if picked := result.pick(h); h.verdict(picked, f.isolation) == wanted {
				fix := a.fix // A pointer into the attempt would keep its rewritten image in memory.
				if wanted == platform.Unknown {
					fix.Unknown = undocumentedMessage(picked.real.Build, h.build, f.isolation)
				}
				return &fix, picked.real.Build, nil
			}
		}
	}
	// The last attempt has the most options, so its failure is the one to explain.
	result, err := f.attempts[len(f.attempts)-1].result()
	if err == nil {
		obstacle := result.obstacle(h, f.isolation)
		return nil, 0, &obstacle
	}
	cause := CauseUnserved
	isUnsafe := func(p Problem) bool { return p.Cause == CauseUnsafe }
	var refused *RefusedError
	if errors.As(err, &refused) && slices.ContainsFunc(refused.Problems, isUnsafe) {
		cause = CauseUnsafe
	}
	return nil, 0, &Problem{cause, "the clone that would fix it is refused: " + err.Error()}
}

// combineFixes makes sure that the fixes also work together, because users run
// one command for all their hosts. An option that one host needs can make other
// hosts fail. If those other hosts have no fix of their own, it is enough to add
// AllowUnmatched. If two fixes still conflict, the host that comes later loses its fix.
func (c checker) combineFixes(hosts []hostRuntime, findings map[hostRuntime]Finding) {
	type command struct {
		build platform.Build
		fix   Fix
	}
	var commands ordered.Groups[command, hostRuntime]
	var fixable []hostRuntime
	for _, h := range hosts {
		if fix := findings[h].Fix; fix != nil {
			commands.Add(command{h.build, *fix}, h)
			fixable = append(fixable, h)
		}
	}
	if len(commands.Keys) < 2 || c.workTogether(fixable, findings) {
		return
	}
	for _, h := range fixable {
		findings[h].Fix.AllowUnmatched = true
	}
	var kept []hostRuntime
	for _, added := range commands.All() {
		if more := slices.Concat(kept, added); c.workTogether(more, findings) {
			kept = more
			continue
		}
		for _, h := range added {
			f := findings[h]
			f.Fix = nil
			f.Builds = nil
			f.Obstacle = &Problem{CauseUnserved,
				"its fix conflicts with the fix for other hosts; check these hosts alone, and give them a copy of their own"}
			findings[h] = f
		}
	}
}

// workTogether reports whether one rewrite with the fixes of all the hosts gives each the promised verdict.
func (c checker) workTogether(hosts []hostRuntime, findings map[hostRuntime]Finding) bool {
	var union Options
	var builds []platform.Build
	for _, h := range hosts {
		union = union.With(*findings[h].Fix)
		builds = append(builds, h.build)
	}
	slices.Sort(builds)
	result, err := c.try(union, slices.Compact(builds)...)
	if err != nil {
		return false
	}
	for _, h := range hosts {
		picked := result.pick(h)
		verdict := h.verdict(picked, c.isolation)
		if verdict.Fails() {
			return false
		}
		// An unknown verdict is acceptable only for the reason that the host's own fix gave.
		if verdict == platform.Unknown && undocumentedMessage(picked.real.Build, h.build, c.isolation) != findings[h].Fix.Unknown {
			return false
		}
	}
	return true
}
