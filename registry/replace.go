package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/containerd/platforms"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

// losses are warnings of what goes when the tag moves from held to root. A
// result depends on its source and rules alone, so a run with fewer rules than
// the last takes clones away from the hosts that use them.
func (t *task) losses(ctx context.Context, held v1.Hash, root *manifest.Node) (warnings []string) {
	for _, name := range t.target.displaced(t.result.Target.tag) {
		warnings = append(warnings, fmt.Sprintf("this replaces %s, which had the same tag there; a sync keeps images apart by their full names", name))
	}
	if len(warnings) > 0 {
		return warnings
	}
	// An old index that cannot be read is no reason to keep it.
	raw, err := readVerified(ctx, t.target, held)
	if err != nil {
		return nil
	}
	covered := map[platform.Filter]bool{}
	for _, listed := range platformsBelow(root) {
		covered[listed] = true
		if t.job.Rewrite.FillOSVersion { // an entry that gains its build is not lost
			listed.Build = 0
			covered[listed] = true
		}
	}
	var lost []string
	for _, listed := range platformsIn(raw) {
		if !covered[listed] {
			lost, covered[listed] = append(lost, describePlatform(listed)), true
		}
	}
	switch names := strings.Join(lost, ", "); {
	case len(lost) > 0 && root.Descriptor.MediaType.IsIndex():
		return []string{"the tag loses " + names + ", which its old index has; every run starts from the source, so give all the rules each time"}
	case len(lost) > 1:
		return []string{"the tag goes to a single manifest from an index for " + names}
	}
	return nil
}

func describePlatform(p platform.Filter) string {
	if p.OS == "windows" && p.Build == 0 {
		return p.String() + " without os.version"
	}
	return p.String()
}

// platformsBelow is platformsIn at every depth.
func platformsBelow(node *manifest.Node) []platform.Filter {
	if !node.Descriptor.MediaType.IsIndex() {
		return nil
	}
	all := platformsIn(node.Raw)
	for _, child := range node.Children {
		all = append(all, platformsBelow(child)...)
	}
	return all
}

// platformsIn gives the platform of each entry that has one, without its revision.
func platformsIn(index []byte) (all []platform.Filter) {
	var doc struct {
		Manifests []struct{ Platform specs.Platform }
	}
	_ = json.Unmarshal(index, &doc) // what is no index lists none
	for _, entry := range doc.Manifests {
		if os := entry.Platform.OS; os != "" && os != "unknown" {
			p := platforms.Normalize(entry.Platform)
			version, _ := platform.ParseOSVersion(p.OSVersion)
			all = append(all, platform.Filter{OS: p.OS, Architecture: p.Architecture, Variant: p.Variant, Build: version.Build})
		}
	}
	return all
}
