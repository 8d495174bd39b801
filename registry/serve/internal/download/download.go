// Package download gives a blob to any number of clients from one download. The
// download writes to the storage, and each client reads the file at its own speed.
package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/sirupsen/logrus"

	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/serve/internal/background"
	"github.com/winmirror/winmirror/registry/serve/internal/storage"
)

const (
	maxTransfers = 256
	maxVerified  = 50_000
	bufferSize   = 128 << 10
)

// errNotStored ends a download that the storage cannot take. Each reader continues on its own.
var errNotStored = errors.New("the blob cannot be stored")

// Request is one client's request for a blob.
type Request struct {
	Descriptor v1.Descriptor
	// Shared opens the blob for the download that all clients share.
	Shared blob.Opener
	// Own opens the blob for this client alone, if the blob cannot be stored.
	Own blob.Opener
	// Partial marks a Range request. Its bytes cannot be verified, because a digest covers only the whole blob.
	Partial bool
	// Unconfirmed names the place that the blob comes from, if that place is not yet known
	// to have it. The blob is then downloaded even if a copy from another place is stored.
	Unconfirmed string
	// Confirm is called once a download has proved that the unconfirmed place has the blob.
	Confirm func()
	// Failed receives the error of a download that this request started.
	Failed func(error)
}

// Group has the transfers in progress.
type Group struct {
	storage *storage.Storage
	workers *background.Pool
	log     logrus.FieldLogger
	// verified has the stored blobs that this process has hashed.
	verified *lru.Cache[v1.Hash, verification]
	// trustFor is how long a verification lasts. It must end, because a failing
	// disk damages a file without changing its modification time.
	trustFor time.Duration

	mu        sync.Mutex
	transfers map[key]*transfer
}

type verification struct {
	at time.Time
	// written is the time that [storage.Storage.OpenBlob] gave. Using a blob normally
	// resets that time, but not if the file belongs to another user.
	written time.Time
}

type key struct {
	digest      v1.Hash
	size        int64
	unconfirmed string
}

// NewGroup returns a group whose transfers end with tasks, and not with any client.
func NewGroup(store *storage.Storage, tasks *background.Tasks, trustFor time.Duration, log logrus.FieldLogger) *Group {
	verified, _ := lru.New[v1.Hash, verification](maxVerified) // it only refuses a size below 1
	return &Group{storage: store, workers: tasks.NewPool(maxTransfers), log: log, verified: verified, trustFor: trustFor, transfers: map[key]*transfer{}}
}

// Open returns the blob, and whether it was stored already. It waits until the
// first bytes have arrived or begin ends, so that an early failure is an error
// here. ctx bounds the reading, which is expected to start at offset.
func (g *Group) Open(ctx, begin context.Context, req Request, offset int64) (content io.ReadSeekCloser, stored bool, err error) {
	if req.Unconfirmed == "" {
		if file := g.openVerified(req.Descriptor); file != nil {
			return file, true, nil
		}
	}
	t, err := g.join(begin, req)
	if err != nil {
		return nil, false, err
	}
	r := &reader{ctx: ctx, transfer: t, request: req, start: offset, position: offset}
	state := t.wait(begin, 0)
	if state.stored && req.Partial {
		// A range cannot be verified, so wait until the whole stored file has been hashed.
		state = t.wait(begin, req.Descriptor.Size)
	}
	switch {
	case !errors.Is(state.err, errNotStored):
		err = state.err
	case offset >= state.available && offset < req.Descriptor.Size:
		// The file will never have the first byte that this client needs.
		err = r.openOwn(begin, state)
		if err != nil {
			req.Failed(err)
		}
	}
	if err != nil {
		r.Close()
		return nil, false, err
	}
	return r, state.stored, nil
}

// openVerified returns nil unless the blob was verified lately, and has not been written to since.
func (g *Group) openVerified(desc v1.Descriptor) *os.File {
	last, ok := g.verified.Get(desc.Digest)
	if !ok || time.Since(last.at) >= g.trustFor {
		return nil
	}
	file, written := g.storage.OpenBlob(desc)
	if file == nil {
		return nil
	}
	if !written.IsZero() && !written.Equal(last.written) {
		file.Close()
		return nil
	}
	g.storage.UseBlob(desc)
	return file
}

// join returns the blob's transfer, which it starts if there is none. The caller must release it.
func (g *Group) join(ctx context.Context, req Request) (*transfer, error) {
	k := key{req.Descriptor.Digest, req.Descriptor.Size, req.Unconfirmed}
	if t, _ := g.use(k, false); t != nil {
		return t, nil
	}
	worker, err := g.workers.Reserve(ctx)
	if err != nil {
		return nil, err
	}
	t, created := g.use(k, true)
	if !created {
		// Another request started the transfer while this one waited for a worker.
		worker.Release()
		return t, nil
	}
	worker.Go(func(ctx context.Context) {
		defer t.release()
		err := g.fill(ctx, t, req)
		g.mu.Lock()
		delete(g.transfers, k)
		g.mu.Unlock()
		t.finish(req.Descriptor.Size, err)
	})
	return t, nil
}

// use adds a user to the transfer for k. If there is none, it makes one if create is set, and else returns nil.
func (g *Group) use(k key, create bool) (t *transfer, created bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	t = g.transfers[k]
	if t == nil && create {
		t = newTransfer()
		created = true
		g.transfers[k] = t
	}
	if t != nil {
		t.users.Add(1)
	}
	return t, created
}

// fill reads the blob into the transfer, and returns nil if it has the right digest.
// It holds back the last bytes, so that no client can get all of a damaged blob.
func (g *Group) fill(ctx context.Context, t *transfer, req Request) error {
	desc := req.Descriptor
	log := g.log.WithField("digest", desc.Digest.String())
	if req.Unconfirmed == "" {
		if file, written := g.storage.OpenBlob(desc); file != nil {
			return g.verifyStored(ctx, t, desc, file, written, log)
		}
	}
	err := g.download(ctx, t, req, log)
	if errors.Is(err, errNotStored) {
		log.WithError(err).Warn("streaming the blob to each client")
	} else if err != nil && ctx.Err() == nil {
		log.WithError(err).Warn("the download failed")
		req.Failed(err)
	}
	return err
}

func (g *Group) download(ctx context.Context, t *transfer, req Request, log logrus.FieldLogger) error {
	file, err := g.storage.CreateBlob(req.Descriptor)
	if err != nil {
		return fmt.Errorf("%w: %w", errNotStored, err)
	}
	t.update(func(s *state) { s.file = file })
	if err := t.copy(ctx, file, &blob.Content{Descriptor: req.Descriptor, Open: req.Shared}); err != nil {
		return err
	}
	if err := file.Commit(); err != nil {
		log.WithError(err).Warn("the blob was served but not stored")
		return nil
	}
	g.verified.Add(req.Descriptor.Digest, verification{at: time.Now()})
	if req.Unconfirmed != "" {
		req.Confirm()
	}
	return nil
}

// verifyStored hashes a file that a loss of power, the disk or another program may have damaged.
func (g *Group) verifyStored(ctx context.Context, t *transfer, desc v1.Descriptor, file *os.File, written time.Time, log logrus.FieldLogger) error {
	t.update(func(s *state) { s.file, s.stored = file, true })
	open := func(context.Context, int64) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(file, 0, desc.Size)), nil
	}
	err := t.copy(ctx, io.Discard, &blob.Content{Descriptor: desc, Open: open})
	if err == nil {
		g.verified.Add(desc.Digest, verification{time.Now(), written})
		g.storage.UseBlob(desc)
	} else if ctx.Err() == nil {
		log.WithError(err).Warn("removing a damaged blob from the storage")
		file.Close() // Windows cannot remove a file that is open
		g.storage.RemoveBlob(desc)
	}
	return err
}
