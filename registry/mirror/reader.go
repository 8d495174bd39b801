package mirror

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/registry"
	"github.com/winmirror/winmirror/registry/internal/errmark"
	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/transport"
)

// A reader opens images by their full names. Its methods may be called concurrently.
type reader struct {
	opts Options

	mu sync.Mutex
	// Each pull secret has a client of its own, so that no other request can carry it.
	clients map[login]*registry.Client
	// secrets has the pull secret that opened an image, if one did.
	secrets map[registry.Reference]login
	// mirrored has one of the images that the mirror has, for each repository's full name.
	mirrored map[string]registry.Reference
}

// A login is a pull secret for one registry. The zero login stands for the logins of Options.Client.
type login struct {
	registry string
	secret   authn.AuthConfig
}

func newReader(opts Options) *reader {
	return &reader{opts: opts, clients: map[login]*registry.Client{}, secrets: map[registry.Reference]login{}, mirrored: map[string]registry.Reference{}}
}

func (r *reader) close() {
	for _, client := range r.clients {
		client.Close()
	}
}

func (r *reader) auditOptions() audit.Options {
	opts := r.opts.Audit
	opts.Concurrency = cmp.Or(opts.Concurrency, r.opts.Client.Concurrency, registry.DefaultConcurrency)
	opts.Read, opts.ReadMirror = r.openSource, nil
	if r.opts.Mirror != (registry.Mirror{}) {
		opts.ReadMirror = r.openMirrored
		opts.MirrorHasPrefix = r.opts.Mirror.String() != r.opts.Mirror.Registry()
	}
	return opts
}

func (r *reader) client(l login) *registry.Client {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clients[l] == nil {
		opts := r.opts.Client
		if l != (login{}) {
			opts.Source.Auth = authn.FromConfig(l.secret)
		}
		r.clients[l] = registry.NewClient(opts)
	}
	return r.clients[l]
}

// parse reads the name of a pod's image, which is never a local folder or archive.
func parse(name string) (registry.Reference, error) {
	image, err := registry.ParseReference("docker://" + name)
	if err == nil && image.Tag() == "" && image.Digest().Hex == "" {
		return image.WithTag(imagename.DefaultTag)
	}
	return image, err
}

// openSource opens an image at its own registry. Like the kubelet, it tries one secret after another.
func (r *reader) openSource(ctx context.Context, name string) (manifest.Source, error) {
	image, err := parse(name)
	if err != nil {
		return nil, err
	}
	for _, secret := range r.opts.Logins[name] {
		l := login{image.Registry(), secret}
		opened, err := r.open(ctx, l, image, registry.Mirror{})
		if err == nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.secrets[image] = l
			return opened, nil
		}
		// Some registries answer "not found" to a login that may not see the repository.
		if cause := causeOf(err); cause != registry.CauseDenied && cause != registry.CauseNotFound {
			return nil, classify(err)
		}
	}
	opened, err := r.open(ctx, login{}, image, registry.Mirror{})
	// Docker Hub denies access to a repository that does not exist. Every repository
	// under library/ is public, so a denial there means that the repository does not exist.
	isOfficial := strings.HasPrefix(name, "docker.io/library/")
	if isOfficial && isPlainDenial(err) {
		return nil, errmark.As(audit.ErrNotFound, err)
	}
	if err != nil {
		return nil, classify(err)
	}
	return opened, nil
}

// open opens an image, and turns a 404 without a JSON error into a server error. A registry's own
// 404 has a JSON error. One without it comes from a gateway that has no route to the registry.
func (r *reader) open(ctx context.Context, l login, image registry.Reference, mirror registry.Mirror) (*registry.Image, error) {
	opened, err := r.client(l).Open(ctx, image, mirror)
	var (
		failure *registry.Error
		status  *transport.StatusError
	)
	isBare404 := errors.As(err, &status) && status.Status == http.StatusNotFound && status.Codes == nil
	if isBare404 && errors.As(err, &failure) {
		return nil, &registry.Error{Side: failure.Side, Reference: failure.Reference, Cause: registry.CauseServerError, Err: status}
	}
	return opened, err
}

func (r *reader) loginFor(image registry.Reference) login {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.secrets[image]
}

func (r *reader) openMirrored(ctx context.Context, name string) (manifest.Source, error) {
	image, err := parse(name)
	if err != nil {
		return nil, err
	}
	opened, err := r.open(ctx, login{}, image, r.opts.Mirror)
	if err != nil {
		return nil, classify(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.mirrored[image.Registry()+"/"+image.Repository()] = image
	return opened, nil
}

// oneImagePerRepository returns images that the mirror has. Registries such as Quay and GHCR
// make each repository public or private on its own, so one image cannot stand for them all.
func (r *reader) oneImagePerRepository() (images []registry.Reference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, repository := range slices.Sorted(maps.Keys(r.mirrored)) {
		images = append(images, r.mirrored[repository])
	}
	return images
}

// classify marks an error as [audit.ErrNotFound] or [audit.ErrUnreachable], if it is one of those.
func classify(err error) error {
	switch causeOf(err) { //nolint:exhaustive // every other error only says that the image could not be read
	case registry.CauseNotFound:
		return errmark.As(audit.ErrNotFound, err)
	case registry.CauseUnreachable, registry.CauseServerError:
		return errmark.As(audit.ErrUnreachable, err)
	}
	return err
}

func causeOf(err error) registry.Cause {
	var failure *registry.Error
	if errors.As(err, &failure) {
		return failure.Cause
	}
	return ""
}

// isPlainDenial reports a denial that is about the repository, and not about the login.
func isPlainDenial(err error) bool {
	var failure *registry.Error
	return errors.As(err, &failure) && failure.Cause == registry.CauseDenied && failure.Subcause == ""
}
