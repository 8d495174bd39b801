// Package entries says what the entries of an index are, from their descriptors alone.
package entries

import (
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/winmirror/winmirror/platform"
)

// IsAttestation reports whether an entry is a BuildKit attestation, whose platform is unknown/unknown.
func IsAttestation(entry v1.Descriptor) bool {
	return entry.Platform != nil && entry.Platform.OS == "unknown" && entry.Platform.Architecture == "unknown"
}

// Filters returns the narrowest platform filters that keep the given
// entries. It skips an entry whose platform no filter can name.
func Filters(entries []v1.Descriptor) (filters []platform.Filter) {
	for _, entry := range entries {
		p := entry.Platform
		if p == nil {
			continue
		}
		filter := platform.Filter{OS: p.OS, Architecture: p.Architecture, Variant: p.Variant}
		if version, err := platform.ParseOSVersion(p.OSVersion); err == nil && strings.EqualFold(p.OS, "windows") {
			filter.Build = version.Build
		}
		// Parsing the filter's text shows whether a user could write it, and normalises its names.
		filter, err := platform.ParseFilter(filter.String())
		if err != nil || slices.Contains(filters, filter) {
			continue
		}
		if filter.Match(specs.Platform{OS: p.OS, Architecture: p.Architecture, Variant: p.Variant, OSVersion: p.OSVersion}) {
			filters = append(filters, filter)
		}
	}
	return filters
}
