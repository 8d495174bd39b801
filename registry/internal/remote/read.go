package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/errmark"
	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/internal/transport"
)

const digestHeader = "Docker-Content-Digest"

// acceptManifests includes schema 1, so that such an image is reported as
// schema 1 and not as missing.
var acceptManifests = http.Header{"Accept": {strings.Join([]string{
	string(types.OCIImageIndex), string(types.DockerManifestList),
	string(types.OCIManifestSchema1), string(types.DockerManifestSchema2),
	string(types.DockerManifestSchema1Signed),
}, ", ")}}

// Store is a repository of a registry.
type Store struct {
	endpoint *transport.Endpoint
	buffers  *blob.Buffers
	location store.Location
	scopes   []string
	opts     Options
	// knownTags is shared by all the stores of a client.
	knownTags *lru.Cache[manifestKey, string]

	listing  *semaphore.Weighted // guards the last tag list, below
	listedAt time.Time
	listed   []string
	listErr  error
}

var _ interface {
	store.Target
	store.Fetcher
	store.Mounter
	store.NewChecker
	store.ReferrerLister
} = (*Store)(nil)

// Location implements [store.Reader].
func (s *Store) Location() store.Location { return s.location }

// Traits implements [store.Reader].
func (s *Store) Traits() store.Traits { return store.Traits{KeepsImagesWhole: true} }

func (s *Store) url(route, identifier string) *url.URL {
	u := &url.URL{Path: "/v2/" + s.location.Repository + "/" + route + "/" + identifier}
	if s.opts.Namespace != "" {
		u.RawQuery = url.Values{"ns": {s.opts.Namespace}}.Encode()
	}
	return u
}

// classify marks the statuses that say whether content exists. Artifactory
// answers 403 for a missing tag, and Harbor answers 412 under a pull policy.
func classify(err error) error {
	switch {
	case transport.HasStatus(err, http.StatusNotFound):
		return fmt.Errorf("%w: %w", store.ErrNotFound, err)
	case transport.HasStatus(err, http.StatusForbidden, http.StatusPreconditionFailed):
		return errmark.As(store.ErrLookupRefused, err)
	}
	return err
}

// isRouteRefused reports a 401 that may be about one route or method, and not about the login.
func isRouteRefused(err error) bool {
	return transport.HasStatus(err, http.StatusUnauthorized) && !errors.Is(err, transport.ErrLoginRejected)
}

func (s *Store) requestManifest(ctx context.Context, method, tagOrDigest string) (*transport.Response, error) {
	req := transport.Request{Method: method, URL: s.url("manifests", tagOrDigest), Header: acceptManifests, Scopes: s.scopes}
	resp, err := s.endpoint.Do(ctx, req, manifest.MaxManifestSize)
	switch {
	case errors.Is(err, transport.ErrTooLong):
		return nil, store.ErrManifestTooLarge
	case err == nil && method == http.MethodGet && types.MediaType(resp.Header.Get("Content-Type")).IsSchema1():
		return nil, manifest.ErrSchema1 // checked before the digest, which in schema 1 excludes the signature
	}
	return resp, classify(err)
}

// Resolve implements [store.Reader]. It uses HEAD, which Docker Hub does not
// count against the pull quota. It repeats a refused HEAD as GET, because some
// front ends and some versions of Nexus answer HEAD with 404 where GET works.
func (s *Store) Resolve(ctx context.Context, tagOrDigest string) (v1.Descriptor, error) {
	desc, err := s.Peek(ctx, tagOrDigest)
	if errors.Is(err, store.ErrNotFound) {
		return s.Fetch(ctx, tagOrDigest)
	}
	return desc, err
}

// Peek implements [store.Fetcher].
func (s *Store) Peek(ctx context.Context, tagOrDigest string) (v1.Descriptor, error) {
	resp, err := s.requestManifest(ctx, http.MethodHead, tagOrDigest)
	switch {
	case err == nil:
		if digest, ok := statedDigest(tagOrDigest, resp); ok {
			s.rememberTag(tagOrDigest, digest)
			return v1.Descriptor{Digest: digest}, nil
		}
	case errors.Is(err, store.ErrLookupRefused) || transport.HasStatus(err, http.StatusBadRequest) || isRouteRefused(err):
		return v1.Descriptor{}, errmark.As(store.ErrNotFound, err)
	case !transport.HasStatus(err, http.StatusMethodNotAllowed, http.StatusNotImplemented):
		return v1.Descriptor{}, err
	}
	return s.Fetch(ctx, tagOrDigest)
}

// Fetch implements [store.Fetcher].
func (s *Store) Fetch(ctx context.Context, tagOrDigest string) (v1.Descriptor, error) {
	asked := time.Now()
	resp, err := s.requestManifest(ctx, http.MethodGet, tagOrDigest)
	if err != nil {
		return v1.Descriptor{}, s.checkTagList(ctx, tagOrDigest, asked, err)
	}
	digest, ok := statedDigest(tagOrDigest, resp)
	if !ok {
		digest = store.Describe(resp.Body).Digest
	}
	s.rememberTag(tagOrDigest, digest)
	if blob.Matches(digest, resp.Body) {
		return v1.Descriptor{Digest: digest, Data: resp.Body}, nil
	}
	return v1.Descriptor{Digest: digest}, nil
}

// statedDigest returns the digest that was asked for, else the one in the response.
func statedDigest(tagOrDigest string, resp *transport.Response) (v1.Hash, bool) {
	digest, err := v1.NewHash(tagOrDigest)
	if err != nil {
		digest, err = v1.NewHash(resp.Header.Get(digestHeader))
	}
	return digest, err == nil
}

// Stat implements [store.Reader].
func (s *Store) Stat(ctx context.Context, kind store.Kind, digest v1.Hash) (int64, error) {
	if kind == store.Manifest {
		_, err := s.Resolve(ctx, digest.String())
		return store.UnknownSize, err
	}
	// Public ECR answers this HEAD with 401, although GET works.
	resp, err := s.endpoint.Do(ctx, transport.Request{Method: http.MethodHead, URL: s.url("blobs", digest.String()), Scopes: s.scopes, MayAlwaysRefuse: true}, 0)
	if transport.HasStatus(err, http.StatusMethodNotAllowed, http.StatusNotImplemented) || isRouteRefused(err) {
		return 0, errmark.As(store.ErrLookupRefused, err)
	}
	if err != nil {
		return 0, classify(err)
	}
	// Some proxies answer every HEAD with the length 0.
	if size, _ := strconv.ParseInt(resp.Header.Get("Content-Length"), 10, 64); size > 0 {
		return size, nil
	}
	return store.UnknownSize, nil
}

// ReadManifest implements [store.Reader].
func (s *Store) ReadManifest(ctx context.Context, digest v1.Hash) ([]byte, error) {
	resp, err := s.requestManifest(ctx, http.MethodGet, digest.String())
	if errors.Is(err, store.ErrNotFound) {
		return s.readByTag(ctx, digest, err)
	}
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// OpenBlob implements [store.Reader].
func (s *Store) OpenBlob(ctx context.Context, desc v1.Descriptor, offset int64) (io.ReadCloser, error) {
	download := &blob.Download{Endpoint: s.endpoint, URL: s.url("blobs", desc.Digest.String()), Scopes: s.scopes, Descriptor: desc, Buffers: s.buffers}
	body, err := download.Open(ctx, offset)
	return body, classify(err)
}
