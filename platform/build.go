package platform

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Build is a Windows build number: the 20348 of 10.0.20348.169. Zero means
// that the build is not known.
type Build uint16

// The builds at which a rule of Windows or of a runtime changes.
const (
	firstWindows10 Build = 10240
	server2016     Build = 14393
	windows2004    Build = 19041
	windows20H2    Build = 19042
	lastWindows10  Build = 19045
	server2022     Build = 20348 // the first build with a stable ABI
	server23H2     Build = 25398
	server2025     Build = 26100
)

// String returns the bare number.
func (b Build) String() string { return strconv.Itoa(int(b)) }

// Product returns Microsoft's name for the build, or "" for a build that is
// not in [Releases].
func (b Build) Product() string {
	for _, release := range releases {
		if release.Build == b {
			return release.Product
		}
	}
	return ""
}

// Release is a build that this package knows by name.
type Release struct {
	Build   Build
	Product string
	// Names are the lower-case words that [ParseVersion] takes for the build.
	Names []string
	// Current marks the Server and Windows 11 builds that clusters run today.
	Current bool
}

// releases is sorted by build. A name that starts with "win11-" puts its
// build into the win11 group of hosts.
var releases = []Release{
	{14393, "Server 2016", []string{"ltsc2016", "1607"}, false},
	{16299, "Server 1709", []string{"1709"}, false},
	{17134, "Server 1803", []string{"1803"}, false},
	{17763, "Server 2019", []string{"ltsc2019", "1809"}, true},
	{18362, "Server 1903", []string{"1903"}, false},
	{18363, "Server 1909", []string{"1909"}, false},
	{19041, "Server 2004", []string{"2004"}, false},
	{19042, "Server 20H2", []string{"20h2"}, false},
	{19043, "Windows 10 21H1", []string{"win10-21h1"}, false},
	{19044, "Windows 10 21H2", []string{"win10-21h2"}, false},
	{19045, "Windows 10 22H2", []string{"win10-22h2"}, false},
	{20348, "Server 2022", []string{"ltsc2022"}, true},
	{22000, "Windows 11 21H2", []string{"win11-21h2"}, true},
	{22621, "Windows 11 22H2", []string{"win11-22h2"}, true},
	{22631, "Windows 11 23H2", []string{"win11-23h2"}, true},
	{25398, "Server 23H2", []string{"server-23h2"}, true},
	{26100, "Server 2025, Windows 11 24H2", []string{"ltsc2025", "win11-24h2"}, true},
	{26200, "Windows 11 25H2", []string{"win11-25h2"}, true},
	{26300, "Windows 11 26H2", []string{"win11-26h2"}, true},
	{28000, "Windows 11 26H1", []string{"win11-26h1"}, true},
}

// supportEnds has the last day of support for each build that has base images, from Microsoft's "Base image servicing
// lifecycles". These are the dates of Server Core. Support for Nano Server 1607 and 1809 may end earlier.
var supportEnds = map[Build]string{
	14393: "2027-01-11",
	16299: "2019-04-09",
	17134: "2019-11-12",
	17763: "2029-01-09",
	18362: "2020-12-08",
	18363: "2021-05-11",
	19041: "2021-12-14",
	19042: "2022-08-09",
	20348: "2031-10-14",
	26100: "2034-10-10",
}

// SupportEnds returns the last day on which Microsoft patches the base images of the build, or the zero time if that is not known.
func (b Build) SupportEnds() time.Time {
	day, _ := time.Parse(time.DateOnly, supportEnds[b])
	return day
}

// Releases returns the known builds, oldest first. The list grows as Windows
// does.
func Releases() []Release {
	all := slices.Clone(releases)
	for i := range all {
		all[i].Names = slices.Clone(all[i].Names)
	}
	return all
}

// buildNamed looks up a lower-case name. A half-year alone, such as "24h2", is accepted
// if only one product has it. It returns zero for an unknown name. Its only error
// is for a half-year that several products have.
func buildNamed(name string) (Build, error) {
	var (
		found   Build
		choices []string
	)
	for _, release := range releases {
		for _, known := range release.Names {
			if known == name {
				return release.Build, nil
			}
			if strings.HasSuffix(known, "-"+name) {
				found = release.Build
				choices = append(choices, fmt.Sprintf("%s (%s)", known, release.Build))
			}
		}
	}
	if len(choices) > 1 {
		return 0, fmt.Errorf("%q is ambiguous: write %s", strings.ToUpper(name), strings.Join(choices, " or "))
	}
	return found, nil
}

// isAmbiguous reports whether a lower-case name is a half-year that several products have.
func isAmbiguous(name string) bool {
	_, err := buildNamed(name)
	return err != nil
}
