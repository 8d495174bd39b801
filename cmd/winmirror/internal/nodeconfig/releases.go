package nodeconfig

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/winmirror/winmirror/internal/pauseimage"
)

// The first release of containerd with each behaviour.
var (
	overridePathSince              = version.MustParseGeneric("1.6.0")
	defaultFolderSince             = version.MustParseGeneric("1.6.17")
	containerd2                    = version.MustParseGeneric("2.0.0")
	transferServiceSince           = version.MustParseGeneric("2.1.0")
	headerReachesTokenServiceSince = version.MustParseGeneric("2.1.0")
	// Before this, a ca setting on Windows replaces the system's authorities.
	keepsWindowsAuthoritiesSince = version.MustParseGeneric("2.3.0")
)

// ParseContainerdRelease reads containerd:VERSION, or containerd://VERSION as Kubernetes reports it.
func ParseContainerdRelease(text string) (*version.Version, error) {
	name, number, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	release, err := version.ParseGeneric(strings.TrimPrefix(number, "//"))
	if name != string(Containerd) || err != nil || len(release.Components()) != 3 {
		return nil, fmt.Errorf("%q is not a release of containerd; write all three numbers, as in containerd:1.7.27", text)
	}
	return release, nil
}

// atLeast and before are both false for a release that is not known.
func atLeast(release, first *version.Version) bool { return release != nil && release.AtLeast(first) }

func before(release, first *version.Version) bool { return release != nil && release.LessThan(first) }

// checkRelease refuses a request whose files this containerd would ignore.
func checkRelease(release *version.Version, r Request) error {
	switch {
	case r.hasPrefix() && before(release, overridePathSince):
		return refuse("a mirror with a prefix needs containerd %s, and this node has %s; upgrade it, or use a mirror with no prefix", overridePathSince, release)
	case r.forEveryRegistry() && before(release, defaultFolderSince):
		return refuse("* needs containerd %s, and this node has %s; name each registry instead", defaultFolderSince, release)
	}
	return nil
}

// portReleases are the releases of RKE2 that name a folder after each key of
// registries.yaml, colon included, which Windows does not allow.
var portReleases = []struct{ first, last string }{
	{"1.26.13", "1.26.15"},
	{"1.27.10", "1.27.16"},
	{"1.28.6", "1.28.15"},
	{"1.29.1", "1.29.13"},
	{"1.30.0", "1.30.9"},
	{"1.31.0", "1.31.5"},
	{"1.32.0", "1.32.1"},
}

func stopsAtPort(release *version.Version) bool {
	for _, r := range portReleases {
		if release.AtLeast(version.MustParseGeneric(r.first)) && !release.GreaterThan(version.MustParseGeneric(r.last)) {
			return true
		}
	}
	return false
}

// ignoresLogin reports whether a release of RKE2 puts a login into a table that containerd does not read,
// as all did on Windows before 1.29.14. The later minor versions got that fix together with the one for ports.
func ignoresLogin(release *version.Version) bool {
	return release.LessThan(version.MustParseGeneric("1.29.14")) || stopsAtPort(release)
}

func describePortReleases() string {
	ranges := make([]string, len(portReleases))
	for i, r := range portReleases {
		ranges[i] = r.first + " to " + r.last
	}
	return strings.Join(ranges, ", ")
}

// defaultPause returns the pause image of a release whose configuration names none. It is "" for an unknown release.
func defaultPause(kind Kind, release *version.Version) (image, origin string) {
	if release == nil {
		return "", ""
	}
	return pauseimage.Default(string(kind), release.String()), fmt.Sprintf("the default of %s %s", kind, release)
}
