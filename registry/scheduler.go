package registry

import (
	"context"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/flight"
)

const (
	// largeAtOnce bounds the large blobs under way. More would only share the
	// same bandwidth, and each would take longer than tokens and proxies last.
	largeAtOnce = 8
	// worthRemembering is the size from which the cache notes where a blob went.
	worthRemembering = 1 << 20
)

// A scheduler moves the content of all the images of a run. Each manifest goes
// as soon as what it needs is there, and nothing is done twice.
type scheduler struct {
	run   *run
	large *semaphore.Weighted
	// manifests and blobs say whether the repository lacked the content.
	manifests, blobs flight.Group[placed, bool]
	// present says whether the repository had a blob when it was first asked.
	present flight.Group[placed, bool]
	// holders has, for a whole site, a repository that has the blob.
	holders flight.Group[placed, string]
}

type placed struct {
	place
	digest v1.Hash
}

// A route is where content comes from and goes to.
type route struct {
	from *source
	to   store
}

func newScheduler(r *run) *scheduler {
	return &scheduler{run: r, large: semaphore.NewWeighted(largeAtOnce)}
}

// needs stores the blobs and children of node, and reports whether any was missing.
func (s *scheduler) needs(ctx context.Context, via route, node *manifest.Node) (bool, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.run.fanOut())
	var lacked atomic.Bool
	note := func(missing bool, err error) error {
		if missing {
			lacked.Store(true)
		}
		return err
	}
	for _, desc := range node.Blobs {
		group.Go(func() error { return note(s.blob(ctx, via, desc)) })
	}
	for _, child := range node.Children {
		group.Go(func() error { return note(s.manifest(ctx, via, child)) })
	}
	err := group.Wait()
	return lacked.Load(), err
}

// manifest stores node by its digest. Asking for its blobs first costs a
// fresh copy no round trip: where one was missing, so is the manifest.
func (s *scheduler) manifest(ctx context.Context, via route, node *manifest.Node) (bool, error) {
	lacked, _, err := s.manifests.Do(ctx, placed{via.to.place(), node.Descriptor.Digest}, func() (bool, error) {
		lacked, err := s.needs(ctx, via, node)
		if err != nil {
			return false, err
		}
		if !lacked {
			if has, err := via.to.hasManifest(ctx, node.Descriptor); has || err != nil {
				return false, err
			}
		}
		return true, via.to.putManifest(ctx, node)
	})
	return lacked, err
}

// blob brings a blob into the target's repository: it is there, or it is
// mounted from the repository that got it first, or this is that repository.
func (s *scheduler) blob(ctx context.Context, via route, desc v1.Descriptor) (bool, error) {
	here := via.to.place()
	onSite := placed{place{site: here.site}, desc.Digest}
	lacked, _, err := s.blobs.Do(ctx, placed{here, desc.Digest}, func() (bool, error) {
		if has, err := s.has(ctx, via.to, desc); has || err != nil {
			if has {
				s.holders.Offer(onSite, here.repository)
			}
			return false, err
		}
		holder, first, err := s.holders.Do(ctx, onSite, func() (string, error) {
			return here.repository, s.move(ctx, via, desc, s.likelyHolder(via, desc))
		})
		if first || err != nil {
			return true, err
		}
		return true, s.move(ctx, via, desc, holder)
	})
	return lacked, err
}

func (s *scheduler) has(ctx context.Context, to store, desc v1.Descriptor) (bool, error) {
	has, _, err := s.present.Do(ctx, placed{to.place(), desc.Digest}, func() (bool, error) { return to.hasBlob(ctx, desc) })
	return has, err
}

// likelyHolder guesses at a repository to mount from, before this run knows of one.
func (s *scheduler) likelyHolder(via route, desc v1.Descriptor) string {
	from, to := via.from.store.place(), via.to.place()
	holder := ""
	switch {
	case from.site == to.site && len(desc.URLs) == 0:
		holder = from.repository
	case desc.Size >= worthRemembering:
		holder = s.run.cache.Holder(to.site, desc.Digest)
	}
	if holder == to.repository {
		return ""
	}
	return holder
}

func (s *scheduler) move(ctx context.Context, via route, desc v1.Descriptor, mountFrom string) error {
	if desc.Size >= blob.Large {
		if err := s.large.Acquire(ctx, 1); err != nil {
			return context.Cause(ctx)
		}
		defer s.large.Release(1)
	}
	meter := meter{start: s.run.opts.Events.Blob, desc: desc}
	defer meter.end()
	err := againIfCorrupt(func() error {
		content := via.from.content(desc)
		content.Progress = meter.reach
		return via.to.putBlob(ctx, content, mountFrom)
	})
	if to := via.to.place(); err == nil && desc.Size >= worthRemembering && to.repository != "" {
		s.run.cache.SetHolder(to.site, desc.Digest, to.repository)
	}
	return err
}

// A meter announces a blob at its first byte, so a mounted one is never announced.
type meter struct {
	start    func(v1.Descriptor) Progress
	desc     v1.Descriptor
	progress Progress
}

func (m *meter) reach(position int64) {
	if m.start != nil {
		m.progress, m.start = m.start(m.desc), nil
	}
	if m.progress != nil {
		m.progress.Reached(position)
	}
}

func (m *meter) end() {
	if m.progress != nil {
		m.progress.Ended()
	}
}
