package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/winmirror/winmirror/platform"
)

// Finding is what one host, with one runtime, makes of an image.
type Finding struct {
	// Host is the host asked about, with its architecture filled in.
	Host    platform.Host
	Runtime platform.Runtime
	Verdict platform.Verdict
	// Picked is the child that the runtime pulls. It is nil for [platform.NoMatch].
	Picked *Child
	// Reason explains any verdict but [platform.OK]. Hosts that fail alike get the same text.
	Reason string
	// A failure has either a Fix or an Obstacle, which says why there is none.
	Fix      *Fix
	Obstacle *Problem
}

// Fix says that a rewrite with the host's build in Options.Hosts, under the
// same isolation, mends a failure. Its fields are the options to set besides.
type Fix struct {
	FillOSVersion bool
	// AllowUnmatched is needed where other runtimes or architectures of that
	// build will go on failing.
	AllowUnmatched bool
	// EmbedForeignLayers is advised where the image has foreign layers, since
	// many registries would refuse the result.
	EmbedForeignLayers bool
}

// Check says, for each host and each of its runtimes, which child is picked
// and whether it starts. It judges by a child's real build, so a label that
// lies does not fool it. It reads only the manifests and configs that a
// Windows host might.
func Check(source Source, hosts []platform.Host, isolation platform.Isolation) ([]Finding, error) {
	if err := (Options{Hosts: hosts, Isolation: isolation}).Validate(); err != nil {
		return nil, err
	}
	root, err := (&loader{source: source, withConfigs: true}).root((*entry).mayBeWindows)
	if err != nil {
		return nil, err
	}
	c := checker{surveyOf(root), isolation, map[trial]*attempt{}}
	var findings []Finding
	known := map[machine]Finding{}
	for _, host := range hosts {
		host.Architecture = normalArchitecture(cmp.Or(host.Architecture, "amd64"))
		for _, m := range machines(host) {
			finding, ok := known[m]
			if !ok {
				finding = c.judge(m)
				known[m] = finding
			}
			finding.Host = host
			findings = append(findings, finding)
		}
	}
	return findings, nil
}

type checker struct {
	image     *survey
	isolation platform.Isolation
	attempts  map[trial]*attempt
}

// A trial is a rewrite that might mend a failure, and an attempt is how it went.
type (
	trial struct {
		build         platform.Build
		fill, partial bool
	}
	attempt struct {
		result *survey
		err    error
	}
)

func (c checker) judge(m machine) Finding {
	picked := c.image.pick(m)
	finding := Finding{Runtime: m.runtime, Verdict: m.verdict(picked, c.isolation)}
	if picked != nil {
		exported := picked.export()
		finding.Picked = &exported
	}
	switch {
	case finding.Verdict == platform.Unknown:
		finding.Reason = undocumented(picked.real.Build, m.build, c.isolation)
	case finding.Verdict.Fails():
		finding.Reason = c.reason(m, picked)
		finding.Fix, finding.Obstacle = c.mend(m)
	}
	return finding
}

func (c checker) reason(m machine, picked *child) string {
	const noMatch = `the pull fails with "no match for platform in manifest"`
	children := c.image.windows[m.architecture]
	switch {
	case picked == nil && c.image.single():
		return "the runtime refuses the image, which is a single manifest for " + platformsOf(c.image.root.entry)
	case picked == nil && len(children) == 0:
		return noMatch
	case picked == nil:
		var labels []string
		for _, child := range children {
			labels = append(labels, child.label())
		}
		return fmt.Sprintf("%s: the runtime accepts none of the Windows entries (%s)", noMatch, list(labels, "and"))
	case picked.architecture != m.architecture:
		return fmt.Sprintf("the image is a single manifest for %s, which is pulled unmatched and does not start on %s", picked.architecture, m.architecture)
	}
	how := "the image is a single manifest, which is pulled unmatched"
	if !c.image.single() {
		how = fmt.Sprintf("the runtime picks entry %d (%s)", picked.path[0], picked.label())
	}
	return fmt.Sprintf("%s; it was built for %s, so under %s the start fails with 0xc0370101", how, picked.real.Build, isolationName(c.isolation))
}

// mend looks for the plainest rewrite after which m works.
func (c checker) mend(m machine) (*Fix, *Problem) {
	var last *attempt
	for _, t := range []trial{{m.build, false, false}, {m.build, true, false}, {m.build, false, true}, {m.build, true, true}} {
		last = c.try(t)
		if last.err == nil && !m.verdict(last.result.pick(m), c.isolation).Fails() {
			return &Fix{t.fill, t.partial, len(foreignLayers(c.image.root.entry)) > 0}, nil
		}
	}
	if last.err == nil {
		obstacle := last.result.obstacle(m, c.isolation)
		return nil, &obstacle
	}
	cause := CauseUnserved
	if refused := (*RefusedError)(nil); errors.As(last.err, &refused) &&
		slices.ContainsFunc(refused.Problems, func(p Problem) bool { return p.Cause == CauseUnsafe }) {
		cause = CauseUnsafe
	}
	return nil, &Problem{cause, "the clone that would mend it is refused: " + last.err.Error()}
}

func (c checker) try(t trial) *attempt {
	if c.attempts[t] == nil {
		r := rewriter{source: c.image.root.entry, root: c.image.root.entry, opts: Options{
			Hosts: []platform.Host{{Build: t.build}}, Isolation: c.isolation, FillOSVersion: t.fill, AllowUnmatched: t.partial,
		}}
		a := &attempt{err: r.run()}
		if a.err == nil {
			a.result = surveyOf(r.root)
		}
		c.attempts[t] = a
	}
	return c.attempts[t]
}
