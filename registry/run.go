package registry

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/winmirror/winmirror/registry/internal/cache"
)

// A run is the state that the images of one call share.
type run struct {
	*Client
	cache     cache.Dir
	scheduler *scheduler

	mu      sync.Mutex
	shelves map[shelfKey]*shelf
	// attaching has a lock for each tag that attachments are merged into.
	attaching sync.Map
}

type shelfKey struct {
	transport transport
	path      string
}

func (c *Client) newRun() *run {
	r := &run{Client: c, cache: cache.Dir(c.opts.CacheDir), shelves: map[shelfKey]*shelf{}}
	r.scheduler = newScheduler(r)
	return r
}

// fanOut bounds the goroutines at each level of the work. The endpoints bound
// the requests, so this only keeps a vast job from holding all its state at once.
func (r *run) fanOut() int { return max(r.opts.Concurrency, 8) }

// shelf returns the layout or archive that ref is in, not yet opened.
func (r *run) shelf(ref Reference) *shelf {
	key := shelfKey{ref.transport, ref.path}
	if absolute, err := filepath.Abs(ref.path); err == nil {
		key.path = absolute
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.shelves[key] == nil {
		r.shelves[key] = newShelf(key, r.opts.Concurrency)
	}
	return r.shelves[key]
}

// commit makes visible what was written to layouts and archives. Where that
// fails, so do the images that were bound there.
func (r *run) commit(ctx context.Context, results []Result) {
	failures := map[*shelf]error{}
	for _, s := range r.shelves {
		failures[s] = s.commit(ctx)
	}
	for i := range results {
		if result := &results[i]; result.Status == Pushed && result.Target.Local() {
			if err := failures[r.shelf(result.Target)]; err != nil {
				result.Status, result.Err = Failed, blame(SideTarget, result.Target, err)
			}
		}
	}
}

func (r *run) close() {
	for _, s := range r.shelves {
		s.close()
	}
}
