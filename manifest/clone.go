package manifest

import (
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/winmirror/winmirror/manifest/internal/rawjson"
)

// clone appends the clones that the options ask for. It returns the image as
// it was just before, so that their effect can be told from that of other steps.
func (r *rewriter) clone() (*survey, error) {
	s := surveyOf(r.root)
	if !r.opts.clones() {
		return s, nil
	}
	if len(s.windows) == 0 && r.droppedWindows {
		r.object(r.opts.AllowUnmatched || r.opts.AllowNoWindows, CauseUnserved, "the platform filter leaves out every Windows child")
		return s, nil
	}
	if len(s.windows) == 0 {
		r.object(r.opts.AllowUnmatched || r.opts.AllowNoWindows, CauseNoWindows, "%s", noWindows(s))
		return s, nil
	}
	chosen := r.selectByRules(s)
	if len(chosen) > 0 && s.single() {
		if err := r.wrap(); err != nil {
			return nil, err
		}
		s = surveyOf(r.root)
	}
	r.selectForHosts(s, chosen)
	inOrder := chosen.sorted()
	r.plan.Map = r.pinningRules(s, inOrder)

	entries := slices.Clone(r.root.node.entries)
	for _, q := range inOrder {
		clone, err := q.make(r.opts.IndexOnly)
		if err != nil {
			return nil, fmt.Errorf("cloning %s: %w", q.from.desc.Digest, err)
		}
		entries = append(entries, clone)
		r.plan.Clones = append(r.plan.Clones, Clone{q.from.architecture, q.from.version, q.to, clone.desc.Digest})
		r.judgeClone(q)
	}
	index, err := r.root.node.withEntries(r.restoreOrder(entries))
	if err != nil {
		return nil, err
	}
	r.root, err = r.root.pointingAt(index)
	return s, err
}

// restoreOrder returns the entries in the source's order, if they are the
// source's. On its own output a rewrite may filter out some clones only to make
// them again, and must not move them behind those that stayed.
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
		twins := unplaced[string(e.raw)]
		if len(twins) == 0 {
			return entries
		}
		restored[i], unplaced[string(e.raw)] = twins[0], twins[1:]
	}
	return restored
}

// wrap puts a single manifest into an index of its own family.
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

// withPlatform returns the entry with a platform: its own, else its config's.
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

// relabel sets the os.version at path, or removes it for "any".
func (q request) relabel(path ...string) rawjson.Edit {
	if q.to.Build == 0 {
		return rawjson.Delete(path...)
	}
	return rawjson.Set(rawjson.String(q.to.String()), path...)
}

// make returns the clone's entry.
//
// Unless indexOnly is set, the clone is an image of its own. Harbor rejects an
// index that lists a digest twice, "crane validate" rejects an entry that
// disagrees with its config, and some containerd 2 paths match the config.
func (q request) make(indexOnly bool) (*entry, error) {
	clone, err := q.from.withPlatform()
	if err != nil {
		return nil, err
	}
	if clone, err = clone.edited(q.relabel("platform", "os.version")); err != nil || indexOnly {
		return clone, err
	}

	raw, err := apply(q.from.config.raw,
		q.relabel("os.version"),
		rawjson.Set(rawjson.String(q.from.real.String()), "config", "Labels", originalVersionLabel))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxConfigSize {
		return nil, tooLarge("the clone's config", int64(len(raw)), maxConfigSize)
	}
	if clone.config, err = parseConfig(raw); err != nil {
		return nil, err
	}
	image, err := q.from.node.withConfig(describe(q.from.node.config.MediaType, raw))
	if err != nil {
		return nil, err
	}
	return clone.pointingAt(image)
}

func (n *node) withConfig(config v1.Descriptor) (*node, error) {
	out, err := n.edited(repoint(config, "config")...)
	if err != nil {
		return nil, err
	}
	out.config = config
	return out, nil
}
