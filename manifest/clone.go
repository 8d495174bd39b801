package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/winmirror/winmirror/manifest/internal/rawjson"
	"github.com/winmirror/winmirror/platform"
)

// clone appends the clones that the options ask for. It returns the image
// without them, so that their effect can be separated from that of other steps.
func (r *rewriter) clone() (*childTree, error) {
	tree := r.tree()
	if !r.opts.clones() {
		return tree, nil
	}
	if len(tree.windows) == 0 && r.droppedWindows {
		r.refuseUnless(r.opts.AllowUnmatched || r.opts.AllowNoWindows, CauseUnserved, "the platform filter leaves out every Windows child")
		return tree, nil
	}
	if len(tree.windows) == 0 {
		r.refuseUnless(r.opts.AllowUnmatched || r.opts.AllowNoWindows, CauseNoWindows, "%s", noWindowsMessage(tree))
		return tree, nil
	}
	chosen := r.selectByRules(tree)
	if len(chosen) > 0 && tree.single() {
		if err := r.wrap(); err != nil {
			return nil, err
		}
		tree = r.tree()
	}
	r.selectForHosts(tree, chosen)
	inOrder := chosen.sorted()
	// If a rule kept an old clone, no rules are reported, because the equivalent rules would lack that rule.
	if rules := r.equivalentRules(tree, inOrder); rules != nil && !r.keptOldClone {
		r.plan.Map = rules
		pinned := r.opts
		pinned.Hosts = nil
		pinned.Map = rules
		r.plan.MapOptions = &pinned
	}

	entries := slices.Clone(r.root.node.entries)
	builder := cloneBuilder{indexOnly: r.opts.IndexOnly}
	added := 0
	for _, pc := range inOrder {
		clone, err := builder.build(pc)
		if err != nil {
			return nil, fmt.Errorf("cloning %s: %w", pc.from.desc.Digest, err)
		}
		added += len(clone.raw)
		if added > MaxManifestSize { // The index cannot hold the clones, so there is no use in making more.
			return nil, tooLarge("the rewritten manifest", int64(added), MaxManifestSize)
		}
		entries = append(entries, clone)
		r.plan.Clones = append(r.plan.Clones, Clone{pc.from.architecture, pc.from.version, pc.to, clone.desc.Digest})
		r.checkClone(pc)
	}
	return tree, r.setEntries(r.restoreOrder(entries))
}

// setEntries replaces the entries of the top index.
func (r *rewriter) setEntries(entries []*entry) error {
	index, err := r.root.node.withEntries(entries)
	if err != nil {
		return err
	}
	r.root, err = r.root.pointingAt(index)
	return err
}

// restoreOrder returns the entries in the source's order, if the source has
// exactly these entries. A rewrite of an earlier result may filter out some
// clones and make them again, and their positions must not change.
func (r *rewriter) restoreOrder(entries []*entry) []*entry {
	unfiltered := r.source.node.entries
	if len(entries) != len(unfiltered) {
		return entries
	}
	unplaced := map[string][]*entry{}
	for _, e := range entries {
		unplaced[string(e.raw)] = append(unplaced[string(e.raw)], e)
	}
	restored := make([]*entry, len(entries))
	for i, e := range unfiltered {
		equal := unplaced[string(e.raw)]
		if len(equal) == 0 {
			return entries
		}
		restored[i] = equal[0]
		unplaced[string(e.raw)] = equal[1:]
	}
	return restored
}

// wrap puts a single manifest into an index of the same format, Docker or OCI.
func (r *rewriter) wrap() error {
	mediaType := types.OCIImageIndex
	if r.root.desc.MediaType == types.DockerManifestSchema2 {
		mediaType = types.DockerManifestList
	}
	listed, err := r.root.withPlatform()
	if err != nil {
		return err
	}
	raw := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":"%s","manifests":[%s]}`, mediaType, listed.raw)
	r.root, err = rootEntry(&node{desc: describe(mediaType, raw), raw: raw, entries: []*entry{listed}, origin: listed.desc.Digest})
	r.warn(CauseSideEffect, "the source is a single manifest and the result is an index: hosts will now be matched against it")
	return err
}

// withPlatform returns the entry with the platform of its config, unless it has a platform already.
func (e *entry) withPlatform() (*entry, error) {
	if e.desc.Platform != nil {
		return e, nil
	}
	p := e.config.platform
	raw, err := json.Marshal(struct {
		Architecture string   `json:"architecture"`
		OS           string   `json:"os"`
		OSVersion    string   `json:"os.version,omitempty"`
		OSFeatures   []string `json:"os.features,omitempty"`
		Variant      string   `json:"variant,omitempty"`
	}{p.Architecture, p.OS, p.OSVersion, p.OSFeatures, p.Variant})
	if err != nil {
		return nil, err
	}
	return e.edited(rawjson.Set(raw, "platform"))
}

// relabel returns the edit that sets the os.version at path. For a clone to "any", the edit removes it.
func (pc plannedClone) relabel(path ...string) rawjson.Edit {
	if pc.to.Build == 0 {
		return rawjson.Delete(path...)
	}
	return rawjson.Set(rawjson.String(pc.to.String()), path...)
}

// A cloneBuilder makes the clones of one rewrite. Many entries may list one
// large manifest, and many manifests may share one large config, so it makes
// each new manifest and config once.
type cloneBuilder struct {
	indexOnly bool
	configs   memo[cloneKey, *config]
	images    memo[cloneKey, *node]
	size      int // the total bytes of the manifests and configs that it has copied
}

// A cloneKey is all that the bytes of a clone's manifest or config depend on.
type cloneKey struct {
	original v1.Hash
	from, to platform.Version
}

// build returns the clone's entry.
//
// Unless indexOnly is set, the clone is an image of its own. Harbor rejects an
// index that lists a digest twice, "crane validate" rejects an entry that
// disagrees with its config, and some containerd 2 paths match the config.
func (b *cloneBuilder) build(pc plannedClone) (*entry, error) {
	clone, err := pc.from.withPlatform()
	if err != nil {
		return nil, err
	}
	clone, err = clone.edited(pc.relabel("platform", "os.version"))
	if err != nil || b.indexOnly {
		return clone, err
	}

	from := pc.from.node
	clone.config, err = b.configs.get(cloneKey{from.config.Digest, pc.from.stated, pc.to}, func() (*config, error) {
		b.size += len(pc.from.config.raw)
		return pc.config()
	})
	if err != nil {
		return nil, err
	}
	image, err := b.images.get(cloneKey{from.desc.Digest, pc.from.stated, pc.to}, func() (*node, error) {
		b.size += len(from.raw)
		return from.withConfig(describe(from.config.MediaType, clone.config.raw))
	})
	if err != nil {
		return nil, err
	}
	if b.size > maxClonesSize {
		return nil, fmt.Errorf("%w: the clones need more than %d MiB of manifests and configs", ErrTooLarge, maxClonesSize>>20)
	}
	clone.knownClone = true
	return clone.pointingAt(image)
}

func (pc plannedClone) config() (*config, error) {
	original := cmp.Or(pc.from.stated.String(), unknownVersion)
	raw, err := apply(pc.from.config.raw,
		pc.relabel("os.version"),
		rawjson.Set(rawjson.String(original), "config", "Labels", originalVersionLabel))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxConfigSize {
		return nil, tooLarge("the clone's config", int64(len(raw)), maxConfigSize)
	}
	return parseConfig(raw)
}

func (n *node) withConfig(config v1.Descriptor) (*node, error) {
	out, err := n.edited(repoint(config, "config")...)
	if err != nil {
		return nil, err
	}
	out.config = config
	return out, nil
}
