package platform

import (
	"strings"

	"github.com/containerd/platforms"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
)

const windows = "windows"

// Pick returns the position of the entry that the runtime pulls on a host of
// the given build and architecture, or -1 if it accepts none. A nil entry is
// one without a platform. containerd takes it when no other is accepted, and
// Docker's classic store skips it.
//
// A runtime never falls back to its second choice, even if the first fails.
func (r Runtime) Pick(host Build, architecture string, entries []*specs.Platform) int {
	rule := rules[r.row]
	want := platforms.Normalize(specs.Platform{OS: windows, Architecture: architecture})
	best, noPlatform := -1, -1
	for i, entry := range entries {
		switch {
		case entry == nil:
			if noPlatform < 0 && r.name() != docker {
				noPlatform = i
			}
		case !r.considers(want, *entry) || !rule.accept.test(host, *entry):
			continue
		case best < 0 || rule.order.before(host, entry, entries[best]):
			best = i
		}
	}
	if best < 0 {
		return noPlatform
	}
	return best
}

// considers reports whether entry is for the host's OS and processor.
func (r Runtime) considers(host, entry specs.Platform) bool {
	if !strings.EqualFold(entry.OS, windows) {
		return false
	}
	if r.name() == docker { // Docker neither normalises names nor reads variants.
		return entry.Architecture == host.Architecture
	}
	if entry.Architecture == host.Architecture && entry.Variant == "" && host.Variant == "" {
		return true // This is the usual case, and it avoids the cost of Normalize.
	}
	entry = platforms.Normalize(specs.Platform{OS: windows, Architecture: entry.Architecture, Variant: entry.Variant})
	return entry.Architecture == host.Architecture && entry.Variant == host.Variant
}

// PullsSingle reports whether the runtime pulls a tag that points directly at one
// Windows manifest. image is the build in that manifest's config. No runtime matches
// such a tag against the host, but Docker's classic store refuses a newer build.
func (r Runtime) PullsSingle(host, image Build) bool {
	return r.name() != docker || image <= host
}
