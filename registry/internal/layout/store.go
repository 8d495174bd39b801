package layout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/filelimit"
	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/ociindex"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// Store is a layout as one repository sees it: all the blobs, and the tags under one name.
type Store struct {
	catalog *Catalog
	// name has the host and repository, if the images have any.
	name imagename.Name
	// fullNames records the full name, not the tag alone, where other tools look for an image.
	fullNames bool
	// earlier has the layers that a target leaves out. It is nil for a source.
	earlier *earlierLayers
	// conflictErr is set if a tag could not be written because another writer had changed it.
	conflictErr error
}

var _ interface {
	store.Target
	store.ReferrerLister
	store.CatalogReader
	store.Committer
	store.TagSharer
	store.DockerLister
	store.Export
	store.Increment
} = (*Store)(nil)

// Source implements [store.Catalog].
func (c *Catalog) Source(name imagename.Name) store.CatalogReader {
	return &Store{catalog: c, name: name}
}

// Target implements [store.Catalog]. The layout need not exist.
func (c *Catalog) Target(ctx context.Context, name imagename.Name, fullNames bool) (store.Target, error) {
	if err := c.open(ctx, planning); err != nil {
		return nil, err
	}
	c.readingSince.Do(func() { c.earlier, c.earlierErr = c.set.earlierLayers(ctx, c.Path) })
	err := c.earlierErr
	if err == nil && slices.Contains(c.set.since(), c) {
		err = errors.New("it cannot also be the earlier layout or archive whose layers it leaves out; write a new one")
	}
	return &Store{catalog: c, name: name, fullNames: fullNames, earlier: c.earlier}, err
}

// CommitError implements [store.Committer]. The commit is [Set.Commit].
func (s *Store) CommitError() error { return cmp.Or(s.catalog.commitErr, s.conflictErr) }

// UnchangedError implements [store.Committer]. A commit without new names had no
// other work than to complete such images, so its failure belongs to all of them.
func (s *Store) UnchangedError(image v1.Hash) error {
	damage, _ := errors.AsType[*damageError](s.catalog.commitErr)
	if (damage != nil && damage.roots[image]) || !s.catalog.layout.hasNewNames() {
		return s.catalog.commitErr
	}
	return nil
}

// Outdated implements [store.Committer].
func (s *Store) Outdated() bool { return s.catalog.layout.files.isOutdated() }

// Location implements [store.Reader].
func (s *Store) Location() store.Location {
	return store.Location{Host: string(s.catalog.Path.Kind) + s.catalog.Path.Name}
}

// Traits implements [store.Reader].
func (s *Store) Traits() store.Traits {
	return store.Traits{ReplacesContent: true, CheapToRead: true, HoldsForeignLayers: true}
}

// named returns desc with the annotations that name it by tag, or by digest if tag is "".
func (s *Store) named(desc v1.Descriptor, tag string) v1.Descriptor {
	desc.Annotations = map[string]string{}
	name := s.name.WithTag(tag).String()
	if tag == "" {
		name += "@" + desc.Digest.String()
	} else {
		desc.Annotations[ociindex.RefName] = tag
	}
	if s.name.Repository != "" {
		desc.Annotations[ociindex.ImageName] = name
		if s.fullNames {
			desc.Annotations[ociindex.RefName] = name
		}
	}
	return desc
}

// Resolve implements [store.Reader]. It finds only what index.json lists.
func (s *Store) Resolve(_ context.Context, tagOrDigest string) (v1.Descriptor, error) {
	digest, err := v1.NewHash(tagOrDigest)
	tag := ""
	if err != nil {
		tag = tagOrDigest
	}
	found := s.catalog.layout.Find(s.named(v1.Descriptor{Digest: digest}, tag))
	if len(found) == 0 {
		return v1.Descriptor{}, store.ErrNotFound
	}
	return v1.Descriptor{Digest: found[0].Digest, Annotations: found[0].Annotations}, nil
}

// Replaces implements [store.TagSharer].
func (s *Store) Replaces(tag string) (names []imagename.Name) {
	for _, desc := range s.catalog.layout.Find(s.named(v1.Descriptor{}, tag)) {
		if name := entryOf(desc).Name; name.Repository != "" && !name.SameRepository(s.name) {
			names = append(names, name)
		}
	}
	return names
}

func (s *Store) open(ctx context.Context, digest v1.Hash) (io.ReadSeekCloser, int64, error) {
	isTarget, layout := s.earlier != nil, s.catalog.layout
	var files layoutfs.Reader = s.catalog.view()
	if isTarget {
		files = layout.files
	}
	file, size, err := files.Open(layoutfs.BlobName(digest))
	if !errors.Is(err, fs.ErrNotExist) {
		return file, size, err
	}
	if isTarget {
		layer, err := s.earlier.find(ctx, digest)
		if err != nil {
			return nil, 0, err
		}
		if layer != nil {
			layout.leaveOut(*layer)
			return nil, 0, layer.error()
		}
	}
	if layer, ok := layout.leftOut[digest]; ok && !isTarget {
		if file, size, err := s.catalog.set.openInSources(ctx, digest); err == nil {
			return file, size, nil
		}
		return nil, 0, layer.error()
	}
	return nil, 0, fmt.Errorf("%w: it has no blob %s", store.ErrNotFound, digest)
}

// Stat implements [store.Reader].
func (s *Store) Stat(ctx context.Context, _ store.Kind, digest v1.Hash) (int64, error) {
	file, size, err := s.open(ctx, digest)
	if err != nil {
		return 0, err
	}
	return size, file.Close()
}

// ReadManifest implements [store.Reader].
func (s *Store) ReadManifest(ctx context.Context, digest v1.Hash) ([]byte, error) {
	file, size, err := s.open(ctx, digest)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > manifest.MaxManifestSize {
		return nil, store.ErrManifestTooLarge
	}
	return io.ReadAll(file)
}

// OpenBlob implements [store.Reader].
func (s *Store) OpenBlob(ctx context.Context, desc v1.Descriptor, offset int64) (io.ReadCloser, error) {
	file, size, err := s.open(ctx, desc.Digest)
	if err != nil {
		return nil, err
	}
	if size != desc.Size {
		err = blob.Corrupt(desc.Digest)
	} else {
		_, err = file.Seek(offset, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return layoutfs.WithContext(ctx, file), nil
}

// PutBlob implements [store.Writer].
func (s *Store) PutBlob(ctx context.Context, content *blob.Content) error {
	if err := s.catalog.writers.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer s.catalog.writers.Release(1)
	if s.catalog.layout.ResumeBlob(ctx, content.Descriptor.Digest) {
		return nil
	}
	// A copy needs one file descriptor to read and one to write. If none is free, it
	// closes its source before it waits, so that two copies cannot block each other.
	return filelimit.Retry(ctx, func() error {
		stream := content.Stream(ctx, 0)
		defer stream.Close()
		if err := stream.WaitUntilOpen(); err != nil {
			return err
		}
		return s.catalog.layout.PutBlob(ctx, content.Descriptor.Digest, stream)
	})
}

// PutManifest implements [store.Writer].
func (s *Store) PutManifest(ctx context.Context, node *manifest.Node) error {
	desc := node.Descriptor
	desc.Data = node.Raw
	return store.PutBytes(ctx, s, desc)
}

// Tag implements [store.Target]. Other processes see the tag after [Set.Commit].
func (s *Store) Tag(ctx context.Context, tagging store.Tagging) error {
	node, err := tagging.NodeFor(ctx, s)
	entry, err := s.putEntry(ctx, tagging, node, err)
	if entry == nil {
		return err
	}
	if a, ok := s.catalog.layout.files.(*archive); ok && tagging.DockerChild != (v1.Hash{}) {
		a.wantedChildren.Store(ociindex.NameOf(*entry), tagging.DockerChild)
	}
	var onConflict OnConflict
	if tagging.Update != nil {
		onConflict = func(ctx context.Context, current v1.Hash) *v1.Descriptor {
			node, err := tagging.Update(ctx, current)
			entry, err := s.putEntry(ctx, tagging, node, err)
			s.conflictErr = cmp.Or(s.conflictErr, err)
			return entry
		}
	} else if tagging.Role == store.Original {
		onConflict = func(context.Context, v1.Hash) *v1.Descriptor { return nil }
	}
	s.catalog.tagging.Lock()
	defer s.catalog.tagging.Unlock()
	// An original must not replace its own entry as an image, from this call or from another writer.
	if tagging.Role != store.Original || len(s.catalog.layout.Find(*entry)) == 0 {
		s.catalog.layout.Name(*entry, onConflict)
	}
	return nil
}

// putEntry stores the result of a tagging and returns its entry for
// index.json. It returns nil if there is no result, or an error.
func (s *Store) putEntry(ctx context.Context, tagging store.Tagging, node *manifest.Node, err error) (*v1.Descriptor, error) {
	if node == nil || err != nil {
		return nil, err
	}
	if err := s.PutManifest(ctx, node); err != nil {
		return nil, err
	}
	entry := s.named(node.Descriptor, tagging.Tag)
	if tagging.Role != store.Image || impliedRole(tagging.Tag, entry.Digest) != store.Image {
		entry.Annotations[store.RoleAnnotation] = string(tagging.Role)
	}
	return &entry, nil
}
