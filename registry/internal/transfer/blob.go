package transfer

import (
	"context"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/filelimit"
	"github.com/winmirror/winmirror/registry/internal/flight"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// smallBlob is the size below which sending a blob again costs about as much as asking for it.
const smallBlob = 1 << 20

// copyBlob brings a blob into the target repository, and reports whether it was missing.
func (s *Session) copyBlob(ctx context.Context, route Route, desc v1.Descriptor) (bool, error) {
	here := route.To.Location()
	lacked, _, err := s.blobs.Do(ctx, key{here, desc.Digest}, func() (bool, error) {
		state, err := s.state(ctx, route.To, desc)
		if err != nil {
			return false, err
		}
		if state.suffices() {
			s.holders(desc).Offer(onHost(here, desc), here.Repository)
			return false, nil
		}
		if err := s.sendOnce(ctx, route, desc); err != nil || state != Damaged || route.To.Traits().ReplacesContent {
			return true, err
		}
		// A registry accepts a blob that it believes it has, and keeps its own damaged copy.
		if state, err = s.fresh().verifyBlob(ctx, route.To, desc); err == nil && state != Present {
			err = fmt.Errorf("%w: the blob %s", store.ErrDamaged, desc.Digest)
		}
		return true, err
	})
	return lacked, err
}

func (s *Session) holders(desc v1.Descriptor) *flight.Group[key, string] {
	if desc.Size < smallBlob {
		return &s.smallHolders
	}
	return &s.largeHolders
}

func onHost(location store.Location, desc v1.Descriptor) key {
	return key{store.Location{Host: location.Host}, desc.Digest}
}

// sendOnce lets one repository of the host receive the blob, in this session or
// in another one. The other repositories wait, and then mount it.
func (s *Session) sendOnce(ctx context.Context, route Route, desc v1.Descriptor) error {
	here, sent := route.To.Location(), false
	holder, _, err := s.holders(desc).Do(ctx, onHost(here, desc), func() (holder string, err error) {
		holder, sent, err = s.client.uploads.Do(ctx, onHost(here, desc), func() (string, error) {
			return here.Repository, s.send(ctx, route, desc, "")
		})
		return holder, err
	})
	if sent || err != nil {
		return err
	}
	if holder == here.Repository { // another session sent it here, perhaps minutes ago
		if state, err := s.check(ctx, route.To, store.Blob, desc); state == Present || err != nil {
			return err
		}
	}
	return s.send(ctx, route, desc, holder)
}

// send mounts a blob from the repository holder, or from a likely one if holder
// is "". It uploads the blob if there is none, or if the mount is refused.
func (s *Session) send(ctx context.Context, route Route, desc v1.Descriptor, holder string) error {
	to := route.To.Location()
	mounter, canMount := route.To.(store.Mounter)
	remember := canMount && desc.Size >= smallBlob
	stored, from := route.From.Blob(desc)
	switch {
	case holder != "":
	case from.Host == to.Host && len(stored.Descriptor.URLs) == 0:
		holder = from.Repository
	case remember:
		holder = s.cache.Holder(to.Host, desc.Digest)
	}

	err := s.stream(ctx, [2]string{from.Host, to.Host}, desc, func(progress func(int64)) error {
		content, _ := route.From.Blob(desc)
		content.Progress = progress
		if canMount && holder != "" && holder != to.Repository {
			return mounter.MountBlob(ctx, content, holder)
		}
		return route.To.PutBlob(ctx, content)
	})
	if err == nil && remember {
		s.cache.SetHolder(to.Host, desc.Digest, to.Repository)
	}
	return err
}

// stream runs work that reads a whole blob: within the limit on large blobs,
// with progress reports, and again if the bytes were corrupt.
func (s *Session) stream(ctx context.Context, hosts [2]string, desc v1.Descriptor, work func(progress func(int64)) error) error {
	if desc.Size >= blob.Large {
		release, err := s.client.large.Lock(ctx, hosts)
		if err != nil {
			return err
		}
		defer release()
	}
	// A blob is announced at its first byte, so a mounted one is never announced.
	var (
		announced bool
		progress  Progress
	)
	report := func(position int64) {
		if !announced {
			announced, progress = true, s.client.progress(desc)
		}
		if progress != nil {
			progress.Reached(position)
		}
	}
	// A blob needs two descriptors. Starting again frees one for the transfers that hold the other.
	err := filelimit.Retry(ctx, func() error {
		return store.RetryCorrupt(func() error { return work(report) })
	})
	if progress != nil {
		progress.Ended()
	}
	return err
}
