package manifest

import (
	"cmp"
	"slices"

	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/winmirror/winmirror/platform"
)

// A machine is one host, narrowed to one architecture and one runtime.
type machine struct {
	build        platform.Build
	architecture string
	runtime      platform.Runtime
}

// machines narrows a host that has an architecture.
func machines(host platform.Host) []machine {
	runtimes := host.Runtimes
	if len(runtimes) == 0 {
		runtimes = platform.Runtimes()
	}
	all := make([]machine, len(runtimes))
	for i, runtime := range runtimes {
		all[i] = machine{host.Build, normalArchitecture(host.Architecture), runtime}
	}
	return all
}

// host returns m as a host, which may be a named node.
func (m machine) host(node string) platform.Host {
	return platform.Host{Build: m.build, Architecture: m.architecture, Runtimes: []platform.Runtime{m.runtime}, Node: node}
}

// pick returns the child that m pulls, or nil if the pull fails. planned are
// entries that are yet to be appended to the top index.
func (s *survey) pick(m machine, planned ...*child) *child {
	if s.single() {
		if s.root.isWindows() && m.runtime.PullsSingle(m.build, s.root.version.Build) {
			return s.root
		}
		return nil
	}
	return m.pickFrom(s.root, planned)
}

func (m machine) pickFrom(index *child, planned []*child) *child {
	children := slices.Concat(index.candidates[m.architecture], planned, index.candidates[""])
	listed := make([]*specs.Platform, len(children))
	for i, c := range children {
		listed[i] = c.listed
	}
	at := m.runtime.Pick(m.build, m.architecture, listed)
	if at < 0 {
		return nil
	}
	picked := children[at]
	switch {
	case picked.node.isIndex():
		return m.pickFrom(picked, nil)
	case !picked.isWindows():
		return nil
	case picked.listed == nil:
		// containerd matches the config of an entry that has no platform.
		if m.runtime.Pick(m.build, m.architecture, []*specs.Platform{&picked.config.platform}) < 0 {
			return nil
		}
	}
	return picked
}

// verdict says what becomes of m once it has picked.
func (m machine) verdict(picked *child, isolation platform.Isolation) platform.Verdict {
	switch {
	case picked == nil:
		return platform.NoMatch
	case picked.architecture != m.architecture:
		return platform.WontStart
	}
	return isolation.Starts(m.build, picked.real.Build)
}

// rank orders verdicts from the worst to the best.
func rank(v platform.Verdict) int {
	return slices.Index([]platform.Verdict{platform.Unknown, platform.OK}, v)
}

// bestFor returns the child to clone for a host: the newest of those that
// start there, else of those that may, else of all. It is nil for no candidates.
func bestFor(host platform.Build, isolation platform.Isolation, candidates []*child) *child {
	if len(candidates) == 0 {
		return nil
	}
	fit := func(c *child, isolation platform.Isolation) int { return rank(isolation.Starts(host, c.real.Build)) }
	return slices.MaxFunc(candidates, func(a, b *child) int {
		order := cmp.Compare(fit(a, isolation), fit(b, isolation))
		// Process-isolated containers on the same host will pick the clone too.
		if isolation == platform.HostProcess {
			order = cmp.Compare(fit(a, platform.Process), fit(b, platform.Process))
		}
		return cmp.Or(order, cmp.Compare(a.real.Build, b.real.Build), a.version.Compare(b.version))
	})
}
