package input

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/registry"
)

// This file rejects input that is well formed but almost certainly a mistake.

var (
	bareRegistry = regexp.MustCompile(`(?i)^(docker://)?(localhost|[\w-]+(\.[\w-]+)+)(:\d+)?$`)
	// bareArchive matches an archive's path that has no prefix such as
	// oci-archive:, with an optional image name or digest after it.
	bareArchive      = regexp.MustCompile(`(?i)^((?:[a-z]:[\\/])?[^:]*\.(?:tar|tar\.gz|tgz|tar\.zst))(?:$|[:@])`)
	otherCompression = regexp.MustCompile(`(?i)^(oci|docker)-archive:([a-z]:)?[^:]*\.(xz|txz|bz2|tbz|lz4|zip)($|[:@])`)
)

// ParseImage reads a reference. It refuses the bare name of an archive that
// exists, which would otherwise be requested from Docker Hub.
func ParseImage(text string) (registry.Reference, error) {
	if err := CheckArchivePrefix(text, filepath.Clean); err != nil {
		return registry.Reference{}, err
	}
	return registry.ParseReference(text)
}

// ParseLayout reads a layout or archive that is to be read whole.
func ParseLayout(text string) (registry.Mirror, error) {
	if err := CheckArchivePrefix(text, filepath.Clean); err != nil {
		return registry.Mirror{}, err
	}
	layout, err := registry.ParseMirror(text)
	if err != nil || !layout.Local() {
		return registry.Mirror{}, fmt.Errorf("%q is not oci:DIR, oci-archive:FILE or docker-archive:FILE", text)
	}
	return layout, nil
}

// CheckTarget refuses a target that would be read as an image on Docker Hub
// by mistake: the placeholder of a suggested command, the bare name of an archive,
// or a registry without a repository.
func CheckTarget(text string) error {
	text = strings.TrimSpace(text)
	if text == "TARGET" {
		return errors.New("TARGET is a placeholder: write the image's name in your registry, such as registry.example.com/pause:3.6")
	}
	if err := checkTargetArchive(text); err != nil || !bareRegistry.MatchString(text) {
		return err
	}
	return fmt.Errorf("%q is a registry: name the repository too, as in %s/pause", text, text)
}

// ParseTo reads the mirror that a sync writes to.
func ParseTo(text string) (registry.Mirror, error) {
	if err := checkTargetArchive(strings.TrimSpace(text)); err != nil {
		return registry.Mirror{}, err
	}
	return registry.ParseMirror(text)
}

func checkTargetArchive(target string) error {
	if otherCompression.MatchString(target) {
		return fmt.Errorf("%q would not be compressed in that way: end its name with .tar, .tar.gz or .tar.zst", target)
	}
	// A target need not exist yet, but its folder does.
	return CheckArchivePrefix(target, filepath.Dir)
}

// CheckArchivePrefix refuses text if it starts with the name of an archive that is on this machine.
// locate turns that name into the path that must exist.
func CheckArchivePrefix(text string, locate func(name string) string) error {
	text = strings.TrimSpace(text)
	if match := bareArchive.FindStringSubmatch(text); match != nil && exists(locate(match[1])) {
		return fmt.Errorf("%q would be read as a name in a registry: write oci-archive: before the name of an archive, as in oci-archive:%s", text, text)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// unknownBuilds warns of unknown builds that are older than the newest known one, which are probably typos.
func unknownBuilds(opts manifest.Options, upgrades []platform.Upgrade) (warnings []string) {
	var builds []platform.Build
	for _, host := range opts.Hosts {
		builds = append(builds, host.Build)
	}
	for _, rule := range opts.Map {
		builds = append(builds, rule.To.Build)
	}
	for _, upgrade := range upgrades {
		builds = append(builds, upgrade.Build)
	}
	known := platform.Releases()
	for _, build := range ordered.Distinct(builds) {
		if build != 0 && build.Product() == "" && build < known[len(known)-1].Build {
			warnings = append(warnings, fmt.Sprintf("%s is not a build of Windows that winmirror knows; check it for a typo", build))
		}
	}
	return warnings
}

// unusedUpgrades warns of the upgrades to a build that is older than every node.
func unusedUpgrades(nodes []platform.Host, upgrades []platform.Upgrade) (warnings []string) {
	for _, upgrade := range upgrades {
		applies := func(node platform.Host) bool { return node.Build <= upgrade.Build }
		if upgrade.Build != 0 && len(nodes) > 0 && !slices.ContainsFunc(nodes, applies) {
			warnings = append(warnings, fmt.Sprintf("every node is newer than %s, so that upgrade has no effect; --for %[1]s checks the build itself", upgrade.Build))
		}
	}
	return warnings
}
