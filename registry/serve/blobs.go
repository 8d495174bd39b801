package serve

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sirupsen/logrus"

	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/serve/internal/download"
	"github.com/winmirror/winmirror/registry/serve/internal/storage"
)

// blobs serves blobs. All repositories share one stored copy of a blob. It is served under a repository
// only if that repository is known to have it, so that knowing a digest gives no access to its content.
type blobs struct {
	storage   *storage.Storage
	downloads *download.Group
	timeouts  timeouts
	log       logrus.FieldLogger
	// restricted is set if access depends on the repository, because of a prefix or credentials.
	restricted bool
}

// serve answers a request for a blob. begin bounds the time until the response starts, but not the sending of its body.
func (b *blobs) serve(begin context.Context, w *response, r *http.Request, repo repository, digest v1.Hash) error {
	listed, storageErr := repo.records.Descriptor(storage.Listed, digest)
	if listed != nil && listed.Data != nil {
		w.origin = fromStorage
		w.writeBlob(r, digest, bytes.NewReader(listed.Data))
		return nil
	}
	req, stale, err := b.locate(begin, repo, digest, listed)
	if err != nil {
		// The unreadable record may be a corrected config, which the upstream never had.
		// So the storage's error comes before the upstream's 404.
		return cmp.Or(storageErr, err)
	}
	if r.Method == http.MethodHead {
		// The answer to HEAD needs only the size, so this reader has no content.
		w.writeBlob(r, digest, io.NewSectionReader(nil, 0, req.Descriptor.Size))
		return nil
	}

	req.Shared = repo.opener(repo.downloads, req.Descriptor)
	req.Own = download.CloseWhenIdle(repo.opener(repo.streams, req.Descriptor), b.timeouts.idleStream)
	req.Partial = r.Header.Get("Range") != ""
	req.Failed = func(err error) {
		repo.countError(err)
		if errors.Is(err, blob.ErrCorrupt) {
			// The recorded size may be that of a gateway's status page, so ask the upstream again next time.
			_ = repo.records.Forget(storage.Confirmed, digest) // if this fails, the next failed download tries again
		}
	}
	var (
		content io.ReadSeekCloser
		stored  bool
	)
	err = store.RetryCorrupt(func() (err error) {
		content, stored, err = b.downloads.Open(r.Context(), begin, req, rangeStart(r))
		return err
	})
	if err != nil {
		return err
	}
	defer content.Close()
	switch {
	case stale:
		w.origin = fromStale
	case stored:
		w.origin = fromStorage
	default:
		w.origin = fromUpstream
	}
	w.writeBlob(r, digest, content)
	return nil
}

// rangeStart returns where the client will probably start to read.
// This is only a hint, because net/http interprets the Range header later.
func rangeStart(r *http.Request) int64 {
	ranges := strings.TrimPrefix(r.Header.Get("Range"), "bytes=")
	text, _, _ := strings.Cut(ranges, "-")
	start, _ := strconv.ParseInt(text, 10, 64)
	return start
}

// locate finds the blob's size, and makes sure that the repository has it.
// listed is the blob as a stored manifest describes it, or nil. stale says that the upstream could not be asked.
func (b *blobs) locate(ctx context.Context, repo repository, digest v1.Hash, listed *v1.Descriptor) (req download.Request, stale bool, err error) {
	if listed != nil && len(listed.URLs) > 0 {
		return b.locateForeign(repo, *listed), false, nil
	}
	if confirmed := b.confirmed(repo.records, digest); confirmed != nil {
		return download.Request{Descriptor: *confirmed}, false, nil
	}
	// While the upstream cannot be asked, a stored blob is served if a manifest of the repository lists it.
	// But some registries let a manifest list the blobs of others. So this is safe only if no blob is private.
	allArePublic := !b.restricted && !b.storage.MayHavePrivateBlobs()
	hasFallback := allArePublic && listed != nil && b.storage.HasBlob(*listed)
	if hasFallback {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, b.timeouts.stale, errNoAnswer)
		defer cancel()
	}
	desc, err := repo.blobCalls.Do(ctx, repo.at(digest), func(ctx context.Context) (v1.Descriptor, error) {
		desc, err := ask(ctx, repo, func(ctx context.Context) (v1.Descriptor, error) { return stat(ctx, repo, digest, listed) })
		if err == nil {
			b.confirm(repo.records, desc)
		}
		return desc, err
	})
	if err != nil && hasFallback && !errors.Is(err, store.ErrNotFound) && !isDenied(err) {
		return download.Request{Descriptor: *listed}, true, nil
	}
	return download.Request{Descriptor: desc}, false, err
}

// locateForeign is locate for a foreign layer. The record that the layer exists belongs to
// its URLs, and not to one repository, because many images name the same Windows base layer.
func (b *blobs) locateForeign(repo repository, layer v1.Descriptor) download.Request {
	urls := fmt.Sprintf("%q", layer.URLs)
	records := repo.records.ForURLs(urls)
	if b.confirmed(records, layer.Digest) != nil {
		return download.Request{Descriptor: layer}
	}
	return download.Request{Descriptor: layer, Unconfirmed: urls, Confirm: func() { b.confirm(records, layer) }}
}

func (b *blobs) confirmed(owner storage.Repository, digest v1.Hash) *v1.Descriptor {
	desc, _ := owner.Descriptor(storage.Confirmed, digest) // if it cannot be read, it is confirmed again
	return desc
}

func (b *blobs) confirm(owner storage.Repository, desc v1.Descriptor) {
	if err := owner.Remember(storage.Confirmed, desc); err != nil {
		b.log.WithError(err).Warn("the upstream will be asked about the blob again")
	}
}

// stat asks the upstream whether the repository has a blob, and for its size.
func stat(ctx context.Context, repo repository, digest v1.Hash, listed *v1.Descriptor) (v1.Descriptor, error) {
	desc := v1.Descriptor{Digest: digest}
	if listed != nil {
		desc = *listed
	}
	from := repo.open(repo.metadata)
	size, err := from.Stat(ctx, store.Blob, digest)
	if listed != nil && (errors.Is(err, store.ErrLookupRefused) || errors.Is(err, store.ErrNotFound)) {
		// Ask again with GET. Some registries refuse only HEAD, and only
		// the body of a 404 shows whether it is from the registry or from a gateway.
		body, err := from.OpenBlob(ctx, desc, 0)
		if err == nil {
			body.Close()
		}
		return desc, outageIfGateway(err)
	}
	if err != nil {
		return desc, err
	}
	if size != store.UnknownSize {
		desc.Size = size
		return desc, nil
	}
	isEmpty := blob.Matches(digest, nil)
	if listed == nil && !isEmpty {
		return desc, fmt.Errorf("the upstream gives no size for %s, and no stored manifest lists it", digest)
	}
	return desc, nil
}
