package registry

import (
	"cmp"
	"context"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry/internal/cache"
	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/layout"
	"github.com/winmirror/winmirror/registry/internal/remote"
	"github.com/winmirror/winmirror/registry/internal/source"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// An opener turns references into stores, for the length of one call. The steps
// of a job do not know the kind of a store. They ask it for a trait or an ability.
type opener struct {
	sources, targets, holders *remote.Client
	layouts                   *layout.Set
	cache                     cache.Dir
	targetOptions             remote.Options
}

// newOpener returns an opener that the caller must close.
func (c *Client) newOpener() *opener {
	layouts := layout.NewSet(layout.Options{
		Concurrency: c.opts.Concurrency, Repair: c.opts.Repair, TarFiles: &c.tarFiles,
		Since: earlierLayouts(c.opts.Since), Warn: c.opts.Events.Warning,
	})
	o := &opener{sources: c.sources, targets: c.targets, holders: c.holders, layouts: layouts, targetOptions: remote.Options{ChunkSize: c.opts.ChunkSize}}
	if !c.opts.Repair {
		o.cache = cache.Dir(c.opts.CacheDir)
	}
	return o
}

// catalog returns the catalog that ref is in, or nil if ref is in a registry. It reads nothing yet.
func (o *opener) catalog(ref Reference) store.Catalog {
	if path, ok := ref.layoutPath(); ok {
		return o.layouts.Catalog(path)
	}
	return nil
}

// canonical makes references into one catalog equal, however its path was written.
func (o *opener) canonical(ref Reference) Reference {
	if path, ok := ref.layoutPath(); ok {
		path = o.layouts.Catalog(path).Path
		ref.kind, ref.path = storeKind(path.Kind), path.Name
	}
	return ref
}

// prepare is given all the stores of a call, before any is read. If the call writes, it locks the targets.
func (o *opener) prepare(ctx context.Context, sources, targets []Reference, writes bool) {
	o.targetOptions.Push = writes
	if writes {
		o.layouts.OpenForWriting(ctx, layoutPaths(targets))
	}
	o.layouts.SetSources(layoutPaths(sources))
}

// commit writes the tags of each target that is a [store.Committer].
func (o *opener) commit(ctx context.Context) { o.layouts.Commit(ctx) }

// close releases all files and locks.
func (o *opener) close() { o.layouts.Close() }

// A sourceImage is one image in an open store.
type sourceImage struct {
	*source.Source
	// ref is the image as it was asked for, plus the tag that a catalog records.
	ref Reference
	// name has the image's host and repository, if it has any.
	name imagename.Name
	// root is zero until the image is resolved. An image in a catalog is resolved when it is opened.
	root v1.Descriptor
}

// source contacts no registry. namespace is set to read from a mirror of that registry.
func (o *opener) source(ctx context.Context, ref Reference, namespace string) (*sourceImage, error) {
	image := &sourceImage{Source: &source.Source{OpenURL: o.sources.URLOpener(ref.Registry())}, ref: ref.withDefaultTag(), name: ref.name()}
	catalog := o.catalog(ref)
	if catalog == nil {
		if ref.repository == "" {
			return nil, errNoReference
		}
		image.Store, image.Cache = o.sources.Repository(ref.location(), remote.Options{Namespace: namespace}), o.cache
		return image, nil
	}
	entry, err := catalog.Find(ctx, ref.name(), ref.digest)
	if err != nil {
		return nil, err
	}
	image.Store, image.name, image.root.Digest = catalog.Source(entry.Name), entry.Name, entry.Descriptor.Digest
	image.ref.tag = cmp.Or(ref.tag, entry.Name.Tag)
	return image, nil
}

// resolve finds the image's digest. willRead says that its manifest is needed too.
func (s *sourceImage) resolve(ctx context.Context, willRead bool) (err error) {
	if s.root.Digest != (v1.Hash{}) {
		return nil
	}
	s.root, err = s.Resolve(ctx, s.ref.tagOrDigest(), willRead)
	if errors.Is(err, store.ErrNotFound) && s.ref.hasDigest() && s.ref.tag != "" {
		// Harbor as a proxy cache may know an index only by its tag.
		if tagged, tagErr := s.Resolve(ctx, s.ref.tag, willRead); tagErr == nil && tagged.Digest == s.ref.digest {
			s.root = tagged
			return nil
		}
	}
	return err
}

func (s *sourceImage) pinned() Reference { return s.ref.Pinned(s.root.Digest) }

func (s *sourceImage) wrapError(err error) error { return wrapError(SideSource, s.ref, err) }

// wrapOwnError is wrapError for work that uses both sides. It leaves the target's errors as they are.
func (s *sourceImage) wrapOwnError(err error) error {
	if store.IsFromSource(err) {
		return s.wrapError(store.Unmark(err))
	}
	return err
}

// target contacts no registry. A catalog records the source's name, unless ref has a full name.
func (o *opener) target(ctx context.Context, ref Reference, sourceName imagename.Name) (store.Target, error) {
	catalog := o.catalog(ref)
	switch {
	case catalog != nil && ref.repository == "":
		return catalog.Target(ctx, sourceName, false)
	case catalog != nil:
		return catalog.Target(ctx, ref.name(), true)
	case ref.repository == "":
		return nil, errNoReference
	}
	return o.targets.Repository(ref.location(), o.targetOptions), nil
}

// holder returns a repository of a target's registry, to read a blob from.
func (o *opener) holder(registry, repository string) store.Reader {
	return o.holders.Repository(store.Location{Host: registry, Repository: repository}, remote.Options{})
}
