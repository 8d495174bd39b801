package platform

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/platforms"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	containerd       = "containerd"
	docker           = "docker"
	dockerContainerd = "docker-containerd"
)

// A rule is how one range of a runtime's releases chooses among the entries
// of an index. It applies from its release until the next row of that runtime.
type rule struct {
	runtime string
	from    runtimeVersion
	accept  acceptance
	order   ordering
}

// rules is sorted by runtime, then release.
var rules = []rule{
	{containerd, runtimeVersion{1, 5, 0}, prefixOnly, byRevision},
	{containerd, runtimeVersion{1, 6, 18}, prefixOrNone, byRevision},
	{containerd, runtimeVersion{1, 6, 23}, abi, byRevision},
	{containerd, runtimeVersion{1, 7, 0}, prefixOrNone, byPosition},
	{containerd, runtimeVersion{1, 7, 6}, abi, byPosition},
	{containerd, runtimeVersion{2, 1, 6}, narrowABI, byText},
	{containerd, runtimeVersion{2, 3, 0}, narrowABIAndFeatures, byText},
	{containerd, runtimeVersion{2, 3, 5}, upstream, byText},

	{docker, runtimeVersion{}, notNewer, ownBuildFirst},

	{dockerContainerd, runtimeVersion{27, 5, 0}, abi, byPosition},
	{dockerContainerd, runtimeVersion{29, 0, 0}, narrowABI, byText},
	{dockerContainerd, runtimeVersion{29, 6, 0}, narrowABIAndFeatures, byFeatures},
	{dockerContainerd, runtimeVersion{29, 8, 0}, upstream, byFeatures},
}

// An acceptance says which Windows entries of its architecture a host considers.
type acceptance struct {
	text string
	test func(host Build, entry specs.Platform) bool
}

var (
	prefixOnly = acceptance{"an os.version that starts with the host's build", func(host Build, entry specs.Platform) bool {
		return strings.HasPrefix(entry.OSVersion, majorMinor+host.String())
	}}
	prefixOrNone = acceptance{"an os.version that starts with the host's build, or none", func(host Build, entry specs.Platform) bool {
		return entry.OSVersion == "" || prefixOnly.test(host, entry)
	}}
	abi = acceptance{"the stable ABI, or no os.version", func(host Build, entry specs.Platform) bool {
		return entry.OSVersion == "" || (strings.HasPrefix(entry.OSVersion, majorMinor) && stableABI(host, labelBuild(entry)))
	}}
	// In these releases, a host that is newer than Server 2025 refuses a Server 2022 image, although Windows can start it (moby/moby#53397).
	narrowABI = acceptance{"the stable ABI, but nothing below 26100 on a host above it; or no os.version", func(host Build, entry specs.Platform) bool {
		return abi.test(host, entry) && (entry.OSVersion == "" || host <= server2025 || labelBuild(entry) >= server2025)
	}}
	narrowABIAndFeatures = acceptance{narrowABI.text + "; no os.feature but win32k", func(host Build, entry specs.Platform) bool {
		return narrowABI.test(host, entry) && !slices.ContainsFunc(entry.OSFeatures, func(f string) bool { return f != "win32k" })
	}}
	upstream = acceptance{abi.text + "; no os.feature but win32k", func(host Build, entry specs.Platform) bool {
		return platforms.NewMatcher(specs.Platform{
			OS: windows, Architecture: entry.Architecture, Variant: entry.Variant, OSVersion: majorMinor + host.String(),
		}).Match(entry)
	}}
	notNewer = acceptance{"any build up to the host's, or no os.version", func(host Build, entry specs.Platform) bool {
		return labelNumber(entry, buildPart) <= int(host)
	}}
)

// An ordering ranks the accepted entries. Ties keep the order of the index.
type ordering struct {
	text   string
	before func(host Build, a, b *specs.Platform) bool
}

var (
	byPosition = ordering{"the first in the index", func(Build, *specs.Platform, *specs.Platform) bool {
		return false
	}}
	byRevision = ordering{"the highest revision, whatever its build", func(_ Build, a, b *specs.Platform) bool {
		return labelNumber(*a, revisionPart) > labelNumber(*b, revisionPart)
	}}
	byText = ordering{"the os.version that sorts last as text", func(_ Build, a, b *specs.Platform) bool {
		return cmp.Less(b.OSVersion, a.OSVersion)
	}}
	byFeatures = ordering{"the one with most os.features, else the first", func(_ Build, a, b *specs.Platform) bool {
		return len(a.OSFeatures) > len(b.OSFeatures)
	}}
	ownBuildFirst = ordering{"the host's own build with a revision, else the first", func(host Build, a, b *specs.Platform) bool {
		own := majorMinor + host.String() + "."
		return strings.HasPrefix(a.OSVersion, own) && !strings.HasPrefix(b.OSVersion, own)
	}}
)

// The positions of the parts of an os.version, 10.0.BUILD.REVISION.
const (
	buildPart    = 2
	revisionPart = 3
)

// labelNumber reads one dotted part of an os.version as leniently as the
// runtimes do: a part that is missing or not a number counts as 0.
func labelNumber(entry specs.Platform, part int) int {
	rest := entry.OSVersion
	for range part {
		_, rest, _ = strings.Cut(rest, ".")
	}
	text, _, _ := strings.Cut(rest, ".")
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0
	}
	return n
}

// labelBuild returns the build in an os.version, or zero if that number does not fit in a Build.
func labelBuild(entry specs.Platform) Build {
	if n := labelNumber(entry, buildPart); 0 <= n && n <= math.MaxUint16 {
		return Build(n)
	}
	return 0
}
