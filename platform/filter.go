package platform

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
)

// Filter selects children by platform. Every field but OS may be left zero,
// and then matches anything.
type Filter struct {
	OS           string
	Architecture string
	Variant      string
	// Build matches that build at any revision, and a platform without an
	// os.version, which runtimes take on every build.
	Build Build
}

// containerd's own parser is not suitable: it fills blanks from the local machine
// and rejects a version after a colon.
var filterSyntax = regexp.MustCompile(`^([a-z0-9]+)(?:\(([^()]+)\))?(?:/([\w-]+)(?:/(\w[\w.]*))?)?(?::(.+))?$`)

// ParseFilter reads OS[/ARCHITECTURE[/VARIANT]]. A Windows build may follow
// after a colon, windows/amd64:10.0.20348, or be in brackets as containerd
// writes it, windows(10.0.20348)/amd64.
func ParseFilter(s string) (Filter, error) {
	match := filterSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(s)))
	if match == nil {
		return Filter{}, notAPlatform(s)
	}
	filter := Filter{OS: match[1], Architecture: match[3], Variant: match[4]}
	inBrackets, afterColon := match[2], match[5]
	twoBuilds := inBrackets != "" && afterColon != ""
	startsWithArchitecture := slices.Contains([]string{"amd64", "arm64", "arm", "386"}, filter.OS)
	if twoBuilds || startsWithArchitecture {
		return Filter{}, notAPlatform(s)
	}
	if filter.Variant == "" && filter.Architecture != "" {
		// Only an alias is normalised: x86_64 becomes amd64, and armhf becomes arm/v7.
		// Plain arm stays without a variant, so that it matches every variant.
		if p := platforms.Normalize(specs.Platform{OS: filter.OS, Architecture: filter.Architecture}); p.Architecture != filter.Architecture {
			filter.Architecture, filter.Variant = p.Architecture, p.Variant
		}
	}
	if build := cmp.Or(inBrackets, afterColon); build != "" {
		if filter.OS != windows {
			return Filter{}, fmt.Errorf("platform %q: only windows has builds", s)
		}
		v, err := ParseVersion(build)
		if err != nil {
			return Filter{}, fmt.Errorf("platform %q: %w", s, err)
		}
		filter.Build = v.Build
	}
	return filter, nil
}

func notAPlatform(s string) error {
	return fmt.Errorf("%q is not a platform: write it like windows, linux/arm64 or windows/amd64:10.0.20348", s)
}

// Match reports whether the filter selects p. Other spellings of an
// architecture, such as x86_64, match too.
func (f Filter) Match(p specs.Platform) bool {
	if p.OS == "" || f.OS == "" { // Normalize would fill in the local OS
		return false
	}
	want := platforms.Normalize(specs.Platform{OS: f.OS, Architecture: f.Architecture, Variant: f.Variant})
	got := platforms.Normalize(p)
	return got.OS == want.OS &&
		(f.Architecture == "" || got.Architecture == want.Architecture) &&
		(f.Variant == "" || got.Variant == want.Variant) &&
		(f.Build == 0 || p.OSVersion == "" || labelBuild(p) == f.Build)
}

// String returns the filter in a form that [ParseFilter] reads.
func (f Filter) String() string {
	text := path.Join(f.OS, f.Architecture, f.Variant)
	if f.Build != 0 {
		text += ":" + Version{Build: f.Build}.String()
	}
	return text
}
