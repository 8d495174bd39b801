package referrers

import (
	"context"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/internal/tree"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// Original is an index as it was before it was corrected. It is kept by digest
// beside the result, for the signatures and the pods that name that digest.
type Original struct {
	Node *manifest.Node
	// Missing is set if the target lacks the index, or refused to say.
	Missing bool
}

// Originals reads the indexes with these digests from the source, and looks
// for them at the target. It leaves out those that are part of root.
func (r Request) Originals(ctx context.Context, root *manifest.Node, digests []v1.Hash) ([]Original, error) {
	seen := map[v1.Hash]bool{}
	for _, node := range tree.Nodes(root) {
		seen[node.Descriptor.Digest] = true
	}
	var originals []Original
	for _, digest := range digests {
		if seen[digest] { // a single manifest is a child of its own correction
			continue
		}
		seen[digest] = true
		node, err := r.From.Tree(ctx, v1.Descriptor{Digest: digest})
		if err != nil {
			return nil, store.FromSource(err)
		}
		_, err = r.To.Resolve(ctx, digest.String())
		present, err := store.Exists(err)
		if present {
			present, err = r.IsComplete(ctx, digest)
		}
		if err != nil && !errors.Is(err, store.ErrLookupRefused) {
			return nil, err
		}
		originals = append(originals, Original{node, !present})
	}
	return originals, nil
}

// Subjects splits the manifests of an image and of its originals into those
// that the source has, which may have attachments, and the new ones.
func Subjects(root *manifest.Node, originals []Original) (unchanged, added []v1.Hash) {
	roots := []*manifest.Node{root}
	for _, original := range originals {
		roots = append(roots, original.Node)
	}
	for _, node := range tree.Nodes(roots...) {
		if node.New {
			added = append(added, node.Descriptor.Digest)
		} else {
			unchanged = append(unchanged, node.Descriptor.Digest)
		}
	}
	return unchanged, added
}
