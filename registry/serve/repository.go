package serve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/remote"
	"github.com/winmirror/winmirror/registry/internal/source"
	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/internal/transport"
	"github.com/winmirror/winmirror/registry/serve/internal/storage"
)

// A repository is one that a request is allowed to read.
type repository struct {
	*upstream
	// If the clients can log in, the records are those that only a mirror with a login may read.
	clients
	records storage.Repository
	path    string
}

func (s *Server) repository(ctx context.Context, host, path string) repository {
	u := s.upstreams[host]
	repo := repository{upstream: u, clients: u.anonymous, path: path}
	login := u.hasLogin(ctx, path)
	if login {
		repo.clients = u.loggedIn
	}
	repo.records = s.storage.Repository(host, path, login)
	return repo
}

// String returns the repository with its registry.
func (r repository) String() string { return r.host + "/" + r.path }

func (r repository) at(digest v1.Hash) string { return r.String() + "@" + digest.String() }

func (r repository) open(client *remote.Client) *remote.Store {
	return client.Repository(store.Location{Host: r.host, Repository: r.path}, remote.Options{})
}

// ask runs work with the upstream's time limit, and counts its failure.
func ask[V any](ctx context.Context, repo repository, work func(context.Context) (V, error)) (value V, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, repo.timeouts.answer, errNoAnswer)
	defer cancel()
	deadline, _ := ctx.Deadline()
	if err := repo.pausedAt(deadline); err != nil {
		return value, err
	}
	value, err = work(ctx)
	repo.countError(err)
	return value, err
}

// outageIfGateway turns a gateway's 404 into an outage, so that the content does not count as gone.
// A registry sends a list of errors with its 404. A 404 without that list is from a gateway that
// has lost its route to the registry. err must be from a GET request, because HEAD gets no body.
func outageIfGateway(err error) error {
	var status *transport.StatusError
	if errors.As(err, &status) && status.Status == http.StatusNotFound && len(status.Codes) == 0 {
		return fmt.Errorf("the answer is not from a registry: %w", status)
	}
	return err
}

// pausedAt returns an error if the upstream's Retry-After still delays every request at that time.
func (r repository) pausedAt(when time.Time) error {
	if until := r.metadata.PausedUntil(r.host); until.After(when) {
		return fmt.Errorf("%w: it asks for none until %s", rateLimited(until), until.UTC().Format(time.RFC3339))
	}
	return nil
}

// explain adds the reason to a timeout. That is a pause which the upstream asked for, or the failure that was being retried.
func (r repository) explain(err error) error {
	if !errors.Is(err, errNoAnswer) {
		return err
	}
	if paused := r.pausedAt(time.Now()); paused != nil {
		return paused
	}
	if reason := r.failureSince(time.Now().Add(-2 * r.timeouts.answer)); reason != nil {
		return fmt.Errorf("%w; its last failure was: %w", err, reason)
	}
	return err
}

// opener reads a blob from the repository, or else from its URLs, and counts the bytes.
func (r repository) opener(client *remote.Client, desc v1.Descriptor) blob.Opener {
	return func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		from := source.Source{Store: r.open(client), OpenURL: client.URLOpener(r.host)}
		content, _ := from.Blob(desc)
		body, err := content.Open(ctx, offset)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return nil, outageIfGateway(err)
		case err != nil:
			return nil, err
		}
		return countedBody{body, r.bytes}, nil
	}
}

type countedBody struct {
	io.ReadCloser
	bytes prometheus.Counter
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.bytes.Add(float64(n))
	return n, err
}

// An upstreamStore reports a gateway's 404 as an outage, and not as a missing manifest.
type upstreamStore struct{ *remote.Store }

// Resolve implements [store.Reader]. The remote store repeats a HEAD that gets 404 as GET.
func (s upstreamStore) Resolve(ctx context.Context, tagOrDigest string) (v1.Descriptor, error) {
	desc, err := s.Store.Resolve(ctx, tagOrDigest)
	return desc, outageIfGateway(err)
}

// Fetch implements [store.Fetcher].
func (s upstreamStore) Fetch(ctx context.Context, tagOrDigest string) (v1.Descriptor, error) {
	desc, err := s.Store.Fetch(ctx, tagOrDigest)
	return desc, outageIfGateway(err)
}
