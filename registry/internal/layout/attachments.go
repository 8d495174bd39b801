package layout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/source"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// Referrers implements [store.ReferrerLister]. The fallback tag may list more.
func (s *Store) Referrers(_ context.Context, subject v1.Hash) ([]v1.Descriptor, bool, error) {
	bySubject, err := s.catalog.referrers()
	return bySubject[subject], false, err
}

// findReferrers reads the nameless entries, which is how oras keeps referrers in a layout.
func (c *Catalog) findReferrers() (map[v1.Hash][]v1.Descriptor, error) {
	bySubject := map[v1.Hash][]v1.Descriptor{}
	for _, entry := range c.entries {
		if entry.Name != (imagename.Name{}) {
			continue
		}
		desc := entry.Descriptor
		raw, err := c.Source(imagename.Name{}).ReadManifest(context.Background(), desc.Digest)
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrManifestTooLarge) {
			continue // only that image fails, when it is read
		}
		if err != nil {
			return nil, err
		}
		var m v1.Manifest
		if json.Unmarshal(raw, &m) == nil && m.Subject != nil {
			desc.ArtifactType, desc.Annotations = cmp.Or(m.ArtifactType, string(m.Config.MediaType)), m.Annotations
			bySubject[m.Subject.Digest] = append(bySubject[m.Subject.Digest], desc)
		}
	}
	return bySubject, nil
}

// originals are the uncorrected indexes that a layout keeps for one repository.
type originals struct {
	byFirstImage map[v1.Hash][]original
	err          error // one of them cannot be read
}

type original struct {
	digest v1.Hash
	images []v1.Hash
}

// Originals implements [store.CatalogReader].
func (s *Store) Originals(root *manifest.Node) (digests []v1.Hash, err error) {
	kept := s.catalog.originals()[s.name.WithTag("")]
	if kept == nil {
		return nil, nil
	}
	images, inRoot := imagesIn(root), map[v1.Hash]bool{}
	for _, image := range images {
		inRoot[image] = true
	}
	for _, image := range images {
		for _, o := range kept.byFirstImage[image] {
			if !slices.ContainsFunc(o.images, func(digest v1.Hash) bool { return !inRoot[digest] }) {
				digests = append(digests, o.digest)
			}
		}
	}
	return digests, kept.err
}

// findOriginals reads every index that has no tag. One that was copied by
// digest is listed as an image, and may be an original too.
func (c *Catalog) findOriginals() map[imagename.Name]*originals {
	all, from := map[imagename.Name]*originals{}, &source.Source{Store: c.Source(imagename.Name{})}
	for _, entry := range c.entries {
		if entry.Name.Tag != "" || !entry.Descriptor.MediaType.IsIndex() {
			continue
		}
		if all[entry.Name] == nil {
			all[entry.Name] = &originals{byFirstImage: map[v1.Hash][]original{}}
		}
		kept, digest := all[entry.Name], entry.Descriptor.Digest
		node, err := from.Tree(context.Background(), v1.Descriptor{Digest: digest})
		if err != nil {
			if entry.Role == store.Original {
				kept.err = fmt.Errorf("the uncorrected index %s: %w", digest, err)
			}
		} else if images := imagesIn(node); len(images) > 0 {
			kept.byFirstImage[images[0]] = append(kept.byFirstImage[images[0]], original{digest, images})
		}
	}
	return all
}

// imagesIn returns the manifests under an index that are not indexes themselves.
func imagesIn(index *manifest.Node) (images []v1.Hash) {
	for _, child := range index.Children {
		if child.Descriptor.MediaType.IsIndex() {
			images = append(images, imagesIn(child)...)
		} else {
			images = append(images, child.Descriptor.Digest)
		}
	}
	return images
}
