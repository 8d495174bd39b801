package transfer

import (
	"context"
	"errors"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// State says whether a store has a manifest or a blob.
type State int

// The states.
const (
	Missing State = iota
	// Damaged content has the wrong size or the wrong digest.
	Damaged
	// LeftOut is a layer that a layout lacks on purpose.
	LeftOut
	Present
)

// A sizedKey has the size too, because two descriptors may disagree about it.
type sizedKey struct {
	key
	size int64
}

// suffices reports whether the content need not be sent.
func (s State) suffices() bool { return s == Present || s == LeftOut }

// stateOf turns the result of reading content into its state.
func stateOf(err error) (State, error) {
	switch {
	case err == nil:
		return Present, nil
	case errors.Is(err, store.ErrLeftOut):
		return LeftOut, nil
	case errors.Is(err, store.ErrNotFound):
		return Missing, nil
	case errors.Is(err, blob.ErrCorrupt):
		return Damaged, nil
	}
	return Missing, err
}

func (s *Session) hashes(in store.Reader) bool {
	return s.hashing == HashAll || (s.hashing == HashCheap && in.Traits().CheapToRead)
}

// check asks a store that is about to be written. A refused look-up counts as
// missing, so that the write decides.
func (s *Session) check(ctx context.Context, in store.Reader, kind store.Kind, desc v1.Descriptor) (State, error) {
	size, err := in.Stat(ctx, kind, desc.Digest)
	switch {
	case errors.Is(err, store.ErrLookupRefused):
		return Missing, nil
	case err != nil:
	case size != desc.Size && size != store.UnknownSize:
		return Damaged, nil
	case kind == store.Manifest && in.Traits().CheapToRead: // it is small, so always hash it
		_, err = store.ReadManifest(ctx, in, desc.Digest)
	case kind == store.Blob && s.hashes(in):
		return s.verifyBlob(ctx, in, desc)
	}
	return stateOf(err)
}

// state is check for a blob, once in a session.
func (s *Session) state(ctx context.Context, in store.Reader, desc v1.Descriptor) (State, error) {
	state, _, err := s.states.Do(ctx, sizedKey{key{in.Location(), desc.Digest}, desc.Size}, func() (State, error) {
		if desc.Size < smallBlob {
			// This waits for CheckNew, and otherwise records that the repository is not new.
			if isNew, _, _ := s.isNew.Do(ctx, in.Location(), func() (bool, error) { return false, nil }); isNew {
				return Missing, nil
			}
		}
		return s.check(ctx, in, store.Blob, desc)
	})
	return state, err
}

// CheckNew reports whether a repository is known not to exist, before content is
// copied into it. If so, the session sends small blobs without asking for each one.
func (s *Session) CheckNew(ctx context.Context, target store.Reader) (isNew bool) {
	location := target.Location()
	if checker, ok := target.(store.NewChecker); ok {
		isNew, _, _ = s.isNew.Do(ctx, location, func() (bool, error) {
			// A run that was interrupted may have left blobs in a repository without a tag.
			name := location.Host + "/" + location.Repository
			if s.cache.Seen(name) {
				return false, nil
			}
			s.cache.SetSeen(name)
			return checker.IsNew(ctx), ctx.Err()
		})
	}
	return isNew
}

// hash reads a stored blob to its end, which verifies it.
func (s *Session) hash(ctx context.Context, in store.Reader, desc v1.Descriptor) error {
	return s.stream(ctx, [2]string{in.Location().Host}, desc, func(progress func(int64)) error {
		content := blob.Content{Descriptor: desc, Open: func(ctx context.Context, offset int64) (io.ReadCloser, error) {
			return in.OpenBlob(ctx, desc, offset)
		}}
		if s.hashing == HashAll {
			content.Progress = progress
		}
		stream := content.Stream(ctx, 0)
		defer stream.Close()
		_, err := io.Copy(io.Discard, stream)
		return store.Unmark(err) // the store may be a target
	})
}
