package registry

import (
	"context"
	"encoding/json"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
)

// An original is an index as it was before it was corrected. It is kept by
// digest beside the result, so that its signatures have their subject.
type original struct {
	item
	children []v1.Hash
}

// findOriginals lists those of a layout, by their first child.
func (s *shelf) findOriginals() (map[v1.Hash][]original, error) {
	byChild := map[v1.Hash][]original{}
	for _, it := range s.items {
		if it.role != asOriginal {
			continue
		}
		raw, err := s.readManifest(it.desc.Digest)
		if err != nil {
			return nil, err
		}
		var index v1.IndexManifest
		if err := json.Unmarshal(raw, &index); err != nil {
			return nil, blob.Corrupt(it.desc.Digest)
		}
		o := original{item: it}
		for _, desc := range index.Manifests {
			if desc.MediaType.IsImage() || desc.MediaType.IsIndex() {
				o.children = append(o.children, desc.Digest)
			}
		}
		if len(o.children) > 0 {
			byChild[o.children[0]] = append(byChild[o.children[0]], o)
		}
	}
	return byChild, nil
}

// originalsOf returns the indexes whose children are all in root, unchanged:
// the source itself, and those that a layout kept when it was written.
func (a *attacher) originalsOf(root *manifest.Node) (originals []v1.Descriptor, err error) {
	if plan := a.result.Plan; root.New && plan.Dropped == 0 && plan.Embedded == 0 {
		originals = append(originals, a.source.root)
	}
	if a.source.shelf == nil {
		return originals, nil
	}
	kept, err := a.source.shelf.originals()
	for _, child := range root.Children {
		for _, o := range kept[child.Descriptor.Digest] {
			if o.name.sameRepository(a.source.name) && !slices.ContainsFunc(o.children, func(digest v1.Hash) bool { return !a.seen[digest] }) {
				originals = append(originals, v1.Descriptor{Digest: o.desc.Digest})
			}
		}
	}
	return originals, err
}

// keepOriginals stores the originals of root, and reports whether the target lacked any.
func (a *attacher) keepOriginals(ctx context.Context, root *manifest.Node) (lacked bool, err error) {
	originals, err := a.originalsOf(root)
	if err != nil {
		return false, unread(err)
	}
	for _, desc := range originals {
		if a.seen[desc.Digest] { // a single manifest is a child of its own correction
			continue
		}
		node, err := a.source.sibling(desc).verbatim()
		if err != nil {
			return false, unread(err)
		}
		a.addTree(node)
		_, err = a.target.resolve(ctx, node.Descriptor.Digest.String())
		if exists, err := found(err); err != nil {
			return false, err
		} else if exists {
			continue
		}
		if lacked = true; a.opts.Mode != Write {
			continue
		}
		if err := a.push(ctx, node, false); err != nil {
			return false, err
		}
		if err := a.target.publish(ctx, node, "", asOriginal); err != nil {
			return false, err
		}
	}
	return lacked, nil
}
