// Package transfer copies a tree of manifests and blobs from one store to
// another, each blob once, and verifies such a tree in a store. It knows
// nothing of tags or of rewriting.
package transfer

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/cache"
	"github.com/winmirror/winmirror/registry/internal/flight"
	"github.com/winmirror/winmirror/registry/internal/store"
)

const (
	// maxLargeBlobs bounds the large blobs in progress between two hosts. More would share the
	// same bandwidth, and each would take longer than tokens and proxies allow.
	maxLargeBlobs = 8

	// A client remembers this many uploads, for this long, as places to mount from.
	rememberedUploads = 1024
	uploadMaxAge      = 10 * time.Minute

	// rememberedAnswers bounds each kind of answer that a session keeps, so that a sync of
	// many images stays small. An answer that is forgotten costs one more request.
	rememberedAnswers = 2048

	// A manifest whose blobs the store does not know yet is retried with delays
	// that double from the first up to the last.
	firstRetryDelay = 200 * time.Millisecond
	lastRetryDelay  = 4 * time.Second
)

// Source supplies the blobs of a tree.
type Source interface {
	// Blob returns a blob, and the store that it comes from.
	Blob(v1.Descriptor) (*blob.Content, store.Location)
}

// Route is where content comes from and goes to.
type Route struct {
	From Source
	To   store.Writer
}

// BlobError says which blob failed. It adds nothing to the message.
type BlobError struct {
	Digest v1.Hash
	Err    error
}

func (e *BlobError) Error() string { return e.Err.Error() }
func (e *BlobError) Unwrap() error { return e.Err }

// Progress is told how far a blob has moved, and then that it has ended.
type Progress interface {
	Reached(bytes int64)
	Ended()
}

// Client has what all the transfers of a program share. Between sessions it
// never assumes that a store still has content, because registries collect garbage.
type Client struct {
	parallelism int
	progress    func(v1.Descriptor) Progress
	large       flight.Locks[[2]string]
	// uploads gives, for a host and a blob, the repository that received it.
	uploads flight.Group[key, string]
}

// NewClient returns a client. parallelism bounds the goroutines at each level
// of a tree. progress is called when a blob starts to move, and may return nil.
func NewClient(parallelism int, progress func(v1.Descriptor) Progress) *Client {
	return &Client{
		parallelism: parallelism, progress: progress, large: flight.Locks[[2]string]{Holders: maxLargeBlobs},
		uploads: flight.Group[key, string]{MaxSize: rememberedUploads, MaxAge: uploadMaxAge},
	}
}

// A key is content in a store, or on a whole host if the repository is empty.
type key struct {
	location store.Location
	digest   v1.Hash
}

// Hashing says where stored content is read and hashed, and not only checked for its size.
type Hashing int

// The values of Hashing.
const (
	HashNone Hashing = iota
	// HashCheap hashes in the stores whose [store.Traits] say CheapToRead.
	HashCheap
	HashAll
)

// Session is the transfers of one call. It asks about each piece of content once,
// unless thousands of others have been used since.
type Session struct {
	client  *Client
	cache   cache.Dir
	hashing Hashing

	// indexes, manifests and blobs record whether the store lacked the content. indexes has the
	// indexes within indexes. It has no bound, because a forgotten one means a walk of its whole tree.
	indexes, manifests, blobs flight.Group[key, bool]
	// states has the first answer about each blob, and verified has Verify's.
	states, verified flight.Group[sizedKey, State]
	// smallHolders and largeHolders give, for a host and a blob, a repository that has it.
	// largeHolders has no bound, because a forgotten holder means that the blob is sent again.
	smallHolders, largeHolders flight.Group[key, string]
	isNew                      flight.Group[store.Location, bool]
}

// NewSession starts a session. The cache records where large blobs went.
func (c *Client) NewSession(cache cache.Dir, hashing Hashing) *Session {
	s := &Session{client: c, cache: cache, hashing: hashing}
	s.manifests.MaxSize = rememberedAnswers
	s.blobs.MaxSize = rememberedAnswers
	s.states.MaxSize = rememberedAnswers
	s.smallHolders.MaxSize = rememberedAnswers
	return s
}

// fresh returns a session that remembers no earlier answer.
func (s *Session) fresh() *Session { return s.client.NewSession("", s.hashing) }

// Copy stores node by its digest, after all that it needs.
func (s *Session) Copy(ctx context.Context, route Route, node *manifest.Node) error {
	_, err := s.copyManifest(ctx, route, node)
	return err
}

// CopyParts stores the blobs and children of node, but not node itself.
func (s *Session) CopyParts(ctx context.Context, route Route, node *manifest.Node) error {
	_, err := s.copyParts(ctx, route, node)
	return err
}

// CopyBlobs stores blobs that no manifest needs in the store, such as foreign layers.
func (s *Session) CopyBlobs(ctx context.Context, route Route, blobs []v1.Descriptor) error {
	return s.CopyParts(ctx, route, &manifest.Node{Blobs: blobs})
}

// Put calls put, which writes node after its parts were copied. If the store
// says that it lacks a part, Put sends what is missing and tries again for a
// few seconds: object storage may not show a new blob at once.
func (s *Session) Put(ctx context.Context, route Route, node *manifest.Node, put func() error) error {
	for delay := firstRetryDelay; ; delay *= 2 {
		err := put()
		if !errors.Is(err, store.ErrBlobUnknown) || delay > lastRetryDelay {
			return err
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err := s.fresh().CopyParts(ctx, route, node); err != nil {
			return err
		}
	}
}

// copyParts reports whether the store lacked any part.
func (s *Session) copyParts(ctx context.Context, route Route, node *manifest.Node) (bool, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.client.parallelism)
	var lackedAny atomic.Bool
	record := func(lacked bool, err error) error {
		if lacked {
			lackedAny.Store(true)
		}
		return err
	}
	for _, desc := range node.Blobs {
		group.Go(func() error {
			if err := record(s.copyBlob(ctx, route, desc)); err != nil {
				return &BlobError{desc.Digest, err}
			}
			return nil
		})
	}
	for _, child := range node.Children {
		group.Go(func() error { return record(s.copyManifest(ctx, route, child)) })
	}
	err := group.Wait()
	return lackedAny.Load(), err
}

// copyManifest asks about the parts first. If one was missing, it writes the
// manifest without asking, which saves a first copy one round trip.
func (s *Session) copyManifest(ctx context.Context, route Route, node *manifest.Node) (bool, error) {
	copied := &s.manifests
	if len(node.Children) > 0 {
		copied = &s.indexes
	}
	lacked, _, err := copied.Do(ctx, key{route.To.Location(), node.Descriptor.Digest}, func() (bool, error) {
		lacked, err := s.copyParts(ctx, route, node)
		if err != nil {
			return false, err
		}
		if !lacked {
			if state, err := s.check(ctx, route.To, store.Manifest, node.Descriptor); state == Present || err != nil {
				return false, err
			}
		}
		return true, s.Put(ctx, route, node, func() error { return route.To.PutManifest(ctx, node) })
	})
	return lacked, err
}
