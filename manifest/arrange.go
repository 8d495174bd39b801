package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/manifest/internal/rawjson"
	"github.com/winmirror/winmirror/platform"
)

// The sections of an assembled index, in order.
const (
	otherSystems = iota
	labelledWindows
	unlabelledWindows // Most runtimes accept these on any build, so they would hide the labelled ones if they came first.
	clones
	withoutPlatform
	attestations
)

func (c *child) section() int {
	switch {
	case c.isAttestation():
		return attestations
	case c.listed == nil:
		return withoutPlatform
	case !c.isWindows():
		return otherSystems
	case c.isClone:
		return clones
	case c.unlabelled():
		return unlabelledWindows
	}
	return labelledWindows
}

// slot names the platform and the Windows build that an entry is for. A runtime cannot
// choose between two images in one slot. An entry without a whole platform has no slot.
func (c *child) slot() string {
	// Normalize would fill a missing value from the local machine.
	if c.listed == nil || c.listed.OS == "" || c.listed.Architecture == "" {
		return ""
	}
	p := platforms.Normalize(*c.listed)
	slot := platform.Filter{OS: p.OS, Architecture: p.Architecture, Variant: p.Variant}
	switch {
	case !c.isWindows():
		return strings.Join(slices.Concat([]string{slot.String()}, strings.Fields(p.OSVersion), p.OSFeatures), " ")
	case c.unlabelled():
		return slot.String() + " without os.version"
	case c.version.Build == 0:
		return slot.String() + ":" + p.OSVersion
	}
	slot.Build = c.version.Build
	return slot.String()
}

// originalsFirst sorts entries into an order that does not depend on the order of the sources.
// markIndexOnlyClones takes the first entry for a digest as the original, so
// the entry whose build agrees with its config goes before the others for that digest.
func originalsFirst(entries []*entry) []*entry {
	buildOrder := func(e *entry) int {
		listed := versionOf(e.platform().OSVersion).Build
		if e.config != nil && listed == versionOf(e.config.platform.OSVersion).Build {
			return -1
		}
		return int(listed)
	}
	return slices.SortedFunc(slices.Values(entries), func(a, b *entry) int {
		return cmp.Or(
			ordered.TrueFirst(!a.knownClone, !b.knownClone),
			cmp.Compare(a.desc.Digest.Hex, b.desc.Digest.Hex),
			cmp.Compare(buildOrder(a), buildOrder(b)),
			cmp.Compare(len(b.raw), len(a.raw)), // The longest duplicate goes first, so arrange keeps its extra fields.
			bytes.Compare(a.raw, b.raw))
	})
}

// arrange returns the entries of a flat index in the order of [Assemble], without duplicates.
func arrange(entries []*entry) []*entry {
	index := &node{desc: v1.Descriptor{MediaType: types.OCIImageIndex}, entries: originalsFirst(entries)}
	type identity struct {
		slot            string
		digest, attests v1.Hash
	}
	seen := map[identity]bool{}
	slots := map[*child]string{}
	children := slices.DeleteFunc(newChildTree(&entry{node: index}).belowRoot(), func(c *child) bool {
		id := identity{c.slot(), c.desc.Digest, c.attests()}
		duplicate := seen[id]
		seen[id] = true
		slots[c] = id.slot
		return duplicate
	})
	slices.SortStableFunc(children, func(a, b *child) int {
		order := cmp.Compare(a.section(), b.section())
		switch a.section() {
		case labelledWindows, unlabelledWindows:
			order = cmp.Or(order, cmp.Compare(b.real.Build, a.real.Build), cmp.Compare(a.architecture, b.architecture))
		case clones:
			order = cmp.Or(order, compareClones(plannedClone{a, versionOf(a.label())}, plannedClone{b, versionOf(b.label())}))
		}
		return cmp.Or(order, cmp.Compare(slots[a], slots[b]))
	})

	// Attestations follow the order of their images.
	positions := map[v1.Hash]int{}
	for i, c := range slices.Backward(children) {
		positions[c.desc.Digest] = i
	}
	if first := slices.IndexFunc(children, func(c *child) bool { return c.isAttestation() }); first >= 0 {
		slices.SortStableFunc(children[first:], func(a, b *child) int { return positions[a.attests()] - positions[b.attests()] })
	}
	arranged := make([]*entry, len(children))
	for i, c := range children {
		arranged[i] = c.entry
	}
	return arranged
}

// rearrange restores the order of an assembled index after a step of the rewrite.
func (r *rewriter) rearrange() error {
	if !r.assembling {
		return nil
	}
	return r.setEntries(arrange(r.root.node.entries))
}

// replaceClones drops each clone whose slot also has an image that was made for that build.
func (r *rewriter) replaceClones() error {
	children := r.tree().belowRoot()
	native := map[string]bool{}
	for _, c := range children {
		if !c.isWindows() || c.isClone || c.wrongPlatform || c.real.Build == 0 {
			continue
		}
		if c.listedBuild() == c.real.Build || c.builtOnClone() {
			native[c.slot()] = true
		}
	}
	replaced := map[*entry]*entry{}
	for _, c := range children {
		if c.isClone && native[c.slot()] {
			replaced[c.entry] = nil
		}
	}
	r.plan.Replaced = len(replaced)
	if len(replaced) == 0 {
		return nil
	}
	after, err := r.root.replacing(replaced)
	if err != nil {
		return err
	}
	_, err = r.replaceRoot(after)
	return err
}

// refuseConflicts refuses different images in one slot.
func (r *rewriter) refuseConflicts(tree *childTree) {
	var bySlot ordered.Groups[string, string]
	for _, c := range tree.belowRoot() {
		slot := c.slot()
		// A clone whose label was corrected to its real build only repeats its original.
		repeatsOriginal := c.isClone && c.listedBuild() == c.real.Build
		if slot == "" || c.isAttestation() || repeatsOriginal {
			continue
		}
		image := c.desc.Digest.String()
		if c.sourceName != "" {
			image += " in " + c.sourceName
		}
		bySlot.Add(slot, image)
	}
	for slot, images := range bySlot.All() {
		if len(images) > 1 {
			r.refuseUnless(false, CauseConflict, "%d different images are for %s, and a runtime would use only one of them: %s", len(images), slot, list(images, "and"))
		}
	}
}

// newIndex returns an index of the entries. If base is not nil, the index keeps the other fields of base.
func newIndex(base *node, entries []*entry, annotations map[string]string) (*entry, error) {
	if base == nil {
		mediaType := types.DockerManifestList
		if slices.ContainsFunc(entries, func(e *entry) bool { return e.desc.MediaType != types.DockerManifestSchema2 }) {
			mediaType = types.OCIImageIndex
		}
		raw := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":"%s","manifests":[]}`, mediaType)
		base = &node{desc: describe(mediaType, raw), raw: raw}
	}
	index, err := base.withEntries(entries)
	if err == nil && len(annotations) > 0 {
		index, err = index.withAnnotations(annotations)
	}
	if err != nil {
		return nil, err
	}
	return rootEntry(index)
}

// withAnnotations returns the index as an OCI index that also has these annotations.
func (n *node) withAnnotations(added map[string]string) (*node, error) {
	var doc struct{ Annotations map[string]string }
	if err := json.Unmarshal(n.raw, &doc); err != nil {
		return nil, fmt.Errorf("%w: the index's annotations: %w", ErrInvalid, err)
	}
	merged := map[string]string{}
	maps.Copy(merged, doc.Annotations)
	maps.Copy(merged, added)
	if maps.Equal(merged, doc.Annotations) && n.desc.MediaType == types.OCIImageIndex {
		return n, nil
	}
	raw, err := json.Marshal(merged) // Marshal sorts the keys, so the digest is the same in every run.
	if err != nil {
		return nil, err
	}
	out, err := n.edited(rawjson.Set(rawjson.String(string(types.OCIImageIndex)), "mediaType"), rawjson.Set(raw, "annotations"))
	if err != nil {
		return nil, err
	}
	out.desc.MediaType = types.OCIImageIndex
	return out, nil
}
