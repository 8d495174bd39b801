package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/winmirror/winmirror/platform"
)

// Options says what a rewrite is to do. The zero value changes nothing.
//
// The steps run in the order of the first six fields. The order within a
// slice never matters.
type Options struct {
	// Platforms keeps only the children that one of them matches. Empty keeps all.
	Platforms []platform.Filter
	// FillOSVersion gives Windows entries that lack os.version their config's,
	// where an architecture has several such entries. A single one is
	// assumed to be deliberate.
	FillOSVersion bool
	// CorrectLabels gives a Windows entry its child's real os.version where the
	// label is missing (as for FillOSVersion), is not a version, or names a build
	// on which the child cannot start under Isolation. Platforms then matches
	// the corrected labels.
	CorrectLabels bool
	// EmbedForeignLayers turns layers that are stored at outside URLs into ordinary ones.
	EmbedForeignLayers bool
	// Map lists clones by hand. It gives the same digest in every release.
	// With Map or Hosts, a clone whose original has a newer revision is made again.
	Map []Rule
	// Hosts adds the clones that these hosts need. The result can change
	// when package platform learns new builds or runtimes; see [Plan.Map].
	// For a large cluster, pass them through [platform.MergeHosts] first.
	Hosts []platform.Host

	// Isolation is how the hosts run the image.
	Isolation platform.Isolation
	// IndexOnly makes a clone a second entry for the original's digest. The index then has
	// no new child, which would lack a signature. Harbor rejects such an index.
	IndexOnly bool
	// AllowUnmatched continues, with a warning, where a rule or a host finds no
	// suitable child.
	AllowUnmatched bool
	// AllowNoWindows continues, with a warning, where the image has no Windows
	// child at all.
	AllowNoWindows bool
	// Force continues, with a warning, where a relabel is unsafe. See also [CauseDiffIDs].
	Force bool
}

// Verbatim reports whether the options leave every image as it is, so that a
// caller may compare digests without reading anything.
func (o Options) Verbatim() bool {
	return len(o.Platforms) == 0 && !o.FillOSVersion && !o.CorrectLabels && !o.EmbedForeignLayers && !o.clones()
}

func (o Options) clones() bool { return len(o.Map) > 0 || len(o.Hosts) > 0 }

// builds returns the builds that the rules and the hosts name.
func (o Options) builds() (builds []platform.Build) {
	for _, rule := range o.Map {
		builds = append(builds, rule.From.Build, cmp.Or(rule.To.Build, rule.From.Build))
	}
	for _, host := range o.Hosts {
		builds = append(builds, host.Build)
	}
	return builds
}

// Validate reports options that no image could satisfy. A rewrite calls it first.
func (o Options) Validate() error {
	if _, err := platform.ParseIsolation(o.Isolation.String()); err != nil {
		return err
	}
	for _, rule := range o.Map {
		if rule.From.Build == 0 {
			return errors.New("a rule has no build to clone from")
		}
		if rule.To.Build == 0 && o.Isolation != platform.HostProcess {
			return fmt.Errorf("rule %s needs isolation hostprocess: every host would pull a clone without an os.version, and only a HostProcess container starts on them all", rule)
		}
	}
	for _, host := range o.Hosts {
		if host.Build == 0 {
			return errors.New("a host has no build")
		}
		if slices.Contains(host.Runtimes, platform.Runtime{}) {
			return errors.New("a host has the zero Runtime")
		}
	}
	for _, build := range o.builds() {
		// A build is valid if the parser accepts it as an os.version.
		osVersion := platform.Version{Build: build}.String()
		if versionOf(osVersion).Build == 0 {
			return fmt.Errorf("%s is not a build number of Windows 10 or later; platform.ParseVersion reads names such as 1809", build)
		}
	}
	return nil
}

// Rule asks for a clone of the From child under the label To, for each
// architecture that has one.
type Rule struct {
	// From selects the highest revision of its build, or the revision it names.
	From platform.Version
	// To is the clone's label; without a revision it gets ".0". The zero
	// Version, written "any", is a clone with no os.version.
	To platform.Version
}

const anyBuild = "any"

// ParseRules reads FROM=TO[,TO...] and returns one rule for each TO. Each side
// is what [platform.ParseVersion] reads, and a TO may be "any".
func ParseRules(s string) ([]Rule, error) {
	fromText, targets, ok := strings.Cut(s, "=")
	if !ok || strings.Contains(targets, "=") {
		return nil, fmt.Errorf("%q is not a rule: write one FROM=TO[,TO...], such as 20348=22000", s)
	}
	from, err := platform.ParseVersion(fromText)
	if err != nil {
		return nil, fmt.Errorf("rule %q: %w", s, err)
	}
	var rules []Rule
	for text := range strings.SplitSeq(targets, ",") {
		rule := Rule{From: from}
		if !strings.EqualFold(strings.TrimSpace(text), anyBuild) {
			if rule.To, err = platform.ParseVersion(text); err != nil {
				return nil, fmt.Errorf("rule %q: %w", s, err)
			}
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// String returns the rule as [ParseRules] reads it: 20348=22000.
func (r Rule) String() string { return shortVersion(r.From) + "=" + shortVersion(r.To) }

func shortVersion(v platform.Version) string {
	switch {
	case v.Build == 0:
		return anyBuild
	case v.HasRevision:
		return v.String()
	}
	return v.Build.String()
}
