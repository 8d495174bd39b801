package input

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

// This file catches input that is valid and almost surely not what was meant.

var bareRegistry = regexp.MustCompile(`(?i)^(docker://)?(localhost|[\w-]+(\.[\w-]+)+)(:\d+)?$`)

// CheckTarget refuses a registry without a repository, which would read as an
// official image on Docker Hub.
func CheckTarget(text string) error {
	if text = strings.TrimSpace(text); bareRegistry.MatchString(text) {
		return fmt.Errorf("%q is a registry: name the repository too, as in %s/pause", text, text)
	}
	return nil
}

// unknownBuilds warns of the builds that lie between known ones, as a typo does.
func unknownBuilds(opts manifest.Options) (warnings []string) {
	var builds []platform.Build
	for _, host := range opts.Hosts {
		builds = append(builds, host.Build)
	}
	for _, rule := range opts.Map {
		builds = append(builds, rule.To.Build)
	}
	known := platform.Releases()
	for _, build := range distinct(builds) {
		if build != 0 && build.Product() == "" && build < known[len(known)-1].Build {
			warnings = append(warnings, fmt.Sprintf("%s is no build of Windows that winmirror knows; check it for a typo", build))
		}
	}
	return warnings
}
