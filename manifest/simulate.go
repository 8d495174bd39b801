package manifest

import (
	"cmp"
	"slices"

	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/platform"
)

// A hostRuntime is one build, architecture and runtime: the unit of simulation.
type hostRuntime struct {
	build        platform.Build
	architecture string
	runtime      platform.Runtime
}

// hostRuntimes lists each runtime of a host, whose architecture must be set.
func hostRuntimes(host platform.Host) []hostRuntime {
	runtimes := host.Runtimes
	if len(runtimes) == 0 {
		runtimes = platform.Runtimes()
	}
	architecture := normalArchitecture(host.Architecture)
	all := make([]hostRuntime, len(runtimes))
	for i, runtime := range runtimes {
		all[i] = hostRuntime{host.Build, architecture, runtime}
	}
	return all
}

func (h hostRuntime) host() platform.Host {
	return platform.Host{Build: h.build, Architecture: h.architecture, Runtimes: []platform.Runtime{h.runtime}}
}

// maxRememberedPicks is enough for every known build and runtime on several
// architectures. An image may list thousands of architectures.
const maxRememberedPicks = 2000

// rememberPicks makes pick cache its results. Use it only for a tree that is
// asked the same thing repeatedly. Otherwise the cache costs more than it saves.
func (tree *childTree) rememberPicks() { tree.picks = map[hostRuntime]*child{} }

// pick returns the child that h pulls, or nil if the pull fails. planned are
// entries that will be appended to the top index.
func (tree *childTree) pick(h hostRuntime, planned ...*child) *child {
	if tree.single() {
		if tree.root.isWindows() && h.runtime.PullsSingle(h.build, tree.root.version.Build) {
			return tree.root
		}
		return nil
	}
	if len(planned) > 0 {
		return h.pickFrom(tree.root, planned)
	}
	picked, known := tree.picks[h]
	if !known {
		picked = h.pickFrom(tree.root, nil)
		if tree.picks != nil && len(tree.picks) < maxRememberedPicks {
			tree.picks[h] = picked
		}
	}
	return picked
}

func (h hostRuntime) pickFrom(index *child, planned []*child) *child {
	children := slices.Concat(index.candidates[h.architecture], planned, index.candidates[""])
	listed := make([]*specs.Platform, len(children))
	for i, c := range children {
		listed[i] = c.listed
	}
	at := h.runtime.Pick(h.build, h.architecture, listed)
	if at < 0 {
		return nil
	}
	picked := children[at]
	switch {
	case picked.node.isIndex():
		return h.pickFrom(picked, nil)
	case !picked.isWindows():
		return nil
	case picked.listed == nil:
		// containerd matches the config of an entry that has no platform.
		if h.runtime.Pick(h.build, h.architecture, []*specs.Platform{&picked.config.platform}) < 0 {
			return nil
		}
	}
	return picked
}

// reaches reports whether the runtime can find c. A runtime that skips entries without
// a platform cannot find the children of a nested index that is listed without one.
func (h hostRuntime) reaches(c *child) bool {
	return !c.inUnlistedIndex || h.runtime.Pick(h.build, h.architecture, []*specs.Platform{nil}) == 0
}

// verdict says whether the picked child runs on h.
func (h hostRuntime) verdict(picked *child, isolation platform.Isolation) platform.Verdict {
	switch {
	case picked == nil:
		return platform.NoMatch
	case picked.architecture != h.architecture || picked.wrongPlatform:
		return platform.WontStart
	}
	return isolation.Starts(h.build, picked.real.Build)
}

// rank gives a higher number to a better verdict: -1 to a failure, 0 to Unknown and 1 to OK.
func rank(v platform.Verdict) int {
	return slices.Index([]platform.Verdict{platform.Unknown, platform.OK}, v)
}

// bestFor returns the best child to clone for a host, or nil if there are no candidates.
// It prefers children that start on the host, then those that may start, and takes the
// newest of them. buildOf gives a child's build.
//
// An image that was built on a clone has inherited a label that can make it look newer
// than it is. So any other child of the same build is preferred to it.
func bestFor(host platform.Build, isolation platform.Isolation, candidates []*child, buildOf func(*child) platform.Build) *child {
	if len(candidates) == 0 {
		return nil
	}
	fit := func(c *child, isolation platform.Isolation) int { return rank(isolation.Starts(host, buildOf(c))) }
	return slices.MaxFunc(candidates, func(a, b *child) int {
		order := cmp.Compare(fit(a, isolation), fit(b, isolation))
		// Process-isolated containers on the same host will pick the clone too.
		if isolation == platform.HostProcess {
			order = cmp.Compare(fit(a, platform.Process), fit(b, platform.Process))
		}
		return cmp.Or(
			order,
			cmp.Compare(buildOf(a), buildOf(b)),
			ordered.TrueFirst(a.builtOnClone(), b.builtOnClone()),
			a.version.Compare(b.version))
	})
}
