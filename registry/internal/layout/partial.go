package layout

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/internal/entries"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/ociindex"
	"github.com/winmirror/winmirror/registry/internal/source"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// A view is the files of a layout, with the record of what was left out of them.
type view struct {
	layoutfs.Reader
	leftOut leftOutLayers
}

// children returns the manifests under root that are not indexes: those that
// are there with all their blobs, and the rest.
func (v view) children(root v1.Descriptor) (whole, lacking []v1.Descriptor, err error) {
	listed := []v1.Descriptor{root}
	isIndex := map[v1.Hash]bool{}
	err = walk(v, []v1.Hash{root.Digest}, func(digest v1.Hash, raw []byte) (below []v1.Hash) {
		var index struct{ Manifests []v1.Descriptor }
		if json.Unmarshal(raw, &index) != nil || index.Manifests == nil {
			return nil
		}
		isIndex[digest] = true
		listed = append(listed, index.Manifests...)
		for _, child := range index.Manifests {
			below = append(below, child.Digest)
		}
		return below
	})
	if err != nil {
		return nil, nil, err
	}
	for _, desc := range listed {
		if isIndex[desc.Digest] {
			continue
		}
		switch complete, err := v.isComplete(desc); {
		case err != nil:
			return nil, nil, err
		case complete:
			whole = append(whole, desc)
		default:
			lacking = append(lacking, desc)
		}
	}
	return whole, lacking, nil
}

func (v view) isComplete(desc v1.Descriptor) (bool, error) {
	needs, err := needsOf(v, desc)
	for digest, need := range needs {
		if _, leftOut := v.leftOut[digest]; leftOut || need.foreign {
			continue
		}
		if present, err := hasBlob(v, digest); !present {
			return false, err
		}
	}
	return err == nil, err
}

func hasBlob(in layoutfs.Reader, digest v1.Hash) (bool, error) {
	file, _, err := in.Open(layoutfs.BlobName(digest))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, file.Close()
}

// WithoutAbsentAttestations implements [store.Export]. A filter by
// platform keeps the attestations of its images, and an export seldom has them.
func (s *Store) WithoutAbsentAttestations(ctx context.Context, root v1.Hash) (v1.Hash, bool) {
	raw, err := store.ReadManifest(ctx, s, root)
	if err != nil {
		return root, false // reading the image reports what is wrong with it
	}
	index, err := ociindex.Parse(raw)
	if err != nil {
		return root, false
	}
	kept := index.Only(func(desc v1.Descriptor) bool {
		if !entries.IsAttestation(desc) {
			return true
		}
		complete, err := s.catalog.view().isComplete(desc)
		return complete || err != nil
	})
	if raw, err = kept.Bytes(); err != nil || len(kept.Entries()) == len(index.Entries()) {
		return root, false
	}
	return s.catalog.addDerived(raw).Digest, true
}

// Partial implements [store.Export].
func (s *Store) Partial(ctx context.Context, root v1.Hash) *store.Partial {
	whole, lacking, _ := s.catalog.view().children(v1.Descriptor{Digest: root})
	whole = slices.DeleteFunc(whole, entries.IsAttestation)
	if len(whole) == 0 || len(lacking) == 0 {
		return nil
	}
	partial := &store.Partial{}
	for _, child := range whole {
		partial.Children = append(partial.Children, child.Digest)
	}
	opts := manifest.Options{Platforms: entries.Filters(whole), AllowNoWindows: true}
	if len(opts.Platforms) > 0 && s.takesOnlyWholeChildren(ctx, root, opts) {
		partial.Select = opts
	}
	return partial
}

// takesOnlyWholeChildren tries the filters. One may also match an absent child, such as another revision of the build.
func (s *Store) takesOnlyWholeChildren(ctx context.Context, root v1.Hash, opts manifest.Options) bool {
	root, _ = s.WithoutAbsentAttestations(ctx, root)
	node, _, err := manifest.RewriteSource((&source.Source{Store: s}).Image(ctx, v1.Descriptor{Digest: root}), opts)
	if err != nil {
		return false
	}
	_, lacking, err := s.catalog.view().children(s.catalog.addDerived(node.Raw))
	return err == nil && len(lacking) == 0
}
