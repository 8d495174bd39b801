package registry

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
)

// An original is an index as it was before it was corrected. It is kept by
// digest beside the result, so that its signatures have their subject.
type original struct {
	digest v1.Hash
	leaves []v1.Hash
}

// originals are those that a layout keeps for one repository.
type originals struct {
	byFirstLeaf map[v1.Hash][]original
	err         error // one of them cannot be read
}

// findOriginals goes by repository. An index that was asked for by digest is
// listed as an image, and may be an original all the same.
func (s *shelf) findOriginals() map[Reference]*originals {
	all := map[Reference]*originals{}
	for _, it := range s.items {
		if it.name.tag != "" || !it.desc.MediaType.IsIndex() {
			continue
		}
		if all[it.name] == nil {
			all[it.name] = &originals{byFirstLeaf: map[v1.Hash][]original{}}
		}
		kept := all[it.name]
		node, err := (&source{ctx: context.Background(), store: &localStore{shelf: s}, root: v1.Descriptor{Digest: it.desc.Digest}}).verbatim()
		if err != nil {
			if it.role == asOriginal {
				kept.err = fmt.Errorf("the uncorrected index %s: %w", it.desc.Digest, err)
			}
		} else if leaves := leavesOf(node); len(leaves) > 0 {
			kept.byFirstLeaf[leaves[0]] = append(kept.byFirstLeaf[leaves[0]], original{it.desc.Digest, leaves})
		}
	}
	return all
}

// leavesOf gives the manifests below an index that are no indexes themselves.
func leavesOf(index *manifest.Node) (leaves []v1.Hash) {
	for _, child := range index.Children {
		if child.Descriptor.MediaType.IsIndex() {
			leaves = append(leaves, leavesOf(child)...)
		} else {
			leaves = append(leaves, child.Descriptor.Digest)
		}
	}
	return leaves
}

// originalsOf returns the indexes whose children are all in root, unchanged:
// the source itself, and those that a layout kept when it was written.
func (a *attacher) originalsOf(root *manifest.Node) (indexes []v1.Descriptor, err error) {
	if plan := a.result.Plan; root.New && plan.Dropped == 0 && plan.Embedded == 0 {
		indexes = append(indexes, a.source.root)
	}
	if a.source.shelf == nil {
		return indexes, nil
	}
	kept := a.source.shelf.originals()[Reference{host: a.source.name.host, repository: a.source.name.repository}]
	if kept == nil {
		return indexes, nil
	}
	for _, leaf := range leavesOf(root) {
		for _, o := range kept.byFirstLeaf[leaf] {
			if !slices.ContainsFunc(o.leaves, func(digest v1.Hash) bool { return !a.seen[digest] }) {
				indexes = append(indexes, v1.Descriptor{Digest: o.digest})
			}
		}
	}
	return indexes, kept.err
}

// keepOriginals stores the originals of root, and reports whether the target lacked any.
func (a *attacher) keepOriginals(ctx context.Context, root *manifest.Node) (lacked bool, err error) {
	indexes, err := a.originalsOf(root)
	if err != nil {
		return false, unread(err)
	}
	for _, desc := range indexes {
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
