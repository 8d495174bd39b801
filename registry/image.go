package registry

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/remote"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// Image is an image in a registry whose name has just been resolved. It is a [manifest.Source],
// and each of its errors is an [*Error]. It trusts the cache, so a repeated read costs no request.
type Image struct {
	source manifest.Source
	store  *readTracker
	ctx    context.Context // the methods of a manifest.Source take none
	side   Side
	ref    Reference
}

// A readTracker remembers which manifests a store has supplied.
type readTracker struct {
	store.Reader
	supplied sync.Map
}

func (t *readTracker) ReadManifest(ctx context.Context, digest v1.Hash) ([]byte, error) {
	data, err := t.Reader.ReadManifest(ctx, digest)
	if err == nil {
		t.supplied.Store(digest, true)
	}
	return data, err
}

// Open resolves an image in a registry. The image's methods use ctx.
//
// With a mirror, it asks there as containerd does: under the mirror's prefix, with the registry in the
// ns parameter. It uses Options.Target for that, and does not fall back to the image's own registry.
func (c *Client) Open(ctx context.Context, image Reference, mirror Mirror) (*Image, error) {
	if image.Local() || mirror.Local() {
		return nil, wrapError(SideSource, image, errors.New("only an image in a registry can be opened; read a layout or archive with Client.Read"))
	}
	o := c.newOpener()
	defer o.close()
	opened, namespace := &Image{ctx: ctx, side: SideSource, ref: image}, ""
	if mirror != (Mirror{}) {
		mirrored, err := mirror.Target(image)
		if err != nil {
			return nil, opened.wrapError(err)
		}
		o.sources, namespace = c.targets, image.Registry()
		opened.side, opened.ref = SideTarget, mirrored.Pinned(image.digest)
	}

	source, err := o.source(ctx, opened.ref, namespace)
	if err == nil {
		err = source.resolve(ctx, true)
	}
	if err != nil {
		return nil, opened.wrapError(err)
	}
	opened.store = &readTracker{Reader: source.Store}
	source.Store = opened.store
	opened.source = source.Image(ctx, source.root)
	return opened, nil
}

func (i *Image) wrapError(err error) error { return wrapError(i.side, i.ref, err) }

// Root implements [manifest.Source].
func (i *Image) Root() ([]byte, error) {
	data, err := i.source.Root()
	return data, i.wrapError(err)
}

// Manifest implements [manifest.Source].
func (i *Image) Manifest(desc v1.Descriptor) ([]byte, error) {
	data, err := i.source.Manifest(desc)
	return data, i.wrapError(err)
}

// Config implements [manifest.Source].
func (i *Image) Config(desc v1.Descriptor) ([]byte, error) {
	data, err := i.source.Config(desc)
	return data, i.wrapError(err)
}

// Confirm returns an error unless the registry still has a child's manifest.
func (i *Image) Confirm(child v1.Descriptor) error {
	if _, supplied := i.store.supplied.Load(child.Digest); supplied {
		return nil
	}
	_, err := i.store.Stat(i.ctx, store.Manifest, child.Digest)
	return i.wrapError(err)
}

// IsServe reports whether a mirror is winmirror's own pull-through mirror, which takes no writes.
func (c *Client) IsServe(ctx context.Context, mirror Mirror) bool {
	return !mirror.Local() && c.targets.Repository(mirror.base.location(), remote.Options{}).IsServe(ctx)
}

// NeedsLogin reports whether a mirror gives any of the images only to those who have a
// login or a client certificate. This client must have opened them there.
func (c *Client) NeedsLogin(ctx context.Context, images []Reference, mirror Mirror) bool {
	images = slices.DeleteFunc(slices.Clone(images), func(image Reference) bool {
		mirrored, err := mirror.Target(image)
		return err != nil || mirrored.Local() || !c.targets.Repository(mirrored.location(), remote.Options{}).MayHaveLoggedIn(ctx)
	})
	if len(images) == 0 {
		return false
	}
	anonymous := NewClient(c.opts.withoutLogins())
	defer anonymous.Close()
	open := func(ctx context.Context, image Reference) (denial error) {
		_, err := anonymous.Open(ctx, image, mirror)
		var failure *Error
		// Some registries answer "not found" to those who may not see a repository.
		if errors.As(err, &failure) && (failure.Cause == CauseDenied || failure.Cause == CauseNotFound || failure.Cause == CauseClientCertificate) {
			return err
		}
		return nil
	}
	// The first image goes alone, so that a mirror that is wholly private sees only one refused request.
	if open(ctx, images[0]) != nil {
		return true
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.parallelism())
	for _, image := range images[1:] {
		group.Go(func() error { return open(ctx, image) })
	}
	return group.Wait() != nil
}

func (o Options) withoutLogins() Options {
	registries := map[string]Connection{}
	for host, connection := range o.Registries {
		connection.Auth, connection.Certificate = nil, nil
		registries[host] = connection
	}
	o.Registries, o.Target.Auth, o.Target.Certificate = registries, nil, nil
	o.Keychain, o.Events = authn.NewMultiKeychain(), Events{}
	return o
}
