package registry

import (
	"cmp"
	"context"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// A targetLookup finds the digest that the target has under its tag, or zero.
// For a target without a tag, it looks for the given digest.
type targetLookup struct {
	// quick takes one round trip, and may miss a tag. confirmed does not.
	quick, confirmed func(untagged v1.Hash) (v1.Hash, error)
}

func isAbsent(current v1.Hash, err error) bool { return err == nil && current == v1.Hash{} }

// lookUpTarget starts to look for a tag, in a goroutine of lookups.
func (pl planner) lookUpTarget(ctx context.Context, target store.Reader, tag string, lookups *sync.WaitGroup) targetLookup {
	fetcher, ok := target.(store.Fetcher)
	if !ok || tag == "" {
		current := func(digest v1.Hash) (v1.Hash, error) { return store.Current(ctx, target, cmp.Or(tag, digest.String())) }
		return targetLookup{current, current}
	}
	digestOf := func(desc v1.Descriptor, err error) (v1.Hash, error) {
		_, err = store.Exists(err)
		return desc.Digest, err
	}
	quick := sync.OnceValues(func() (v1.Hash, error) { return digestOf(fetcher.Peek(ctx, tag)) })
	confirmed := sync.OnceValues(func() (v1.Hash, error) {
		if !isAbsent(quick()) || (pl.prefetch && pl.session.CheckNew(ctx, target)) {
			return quick()
		}
		return digestOf(fetcher.Fetch(ctx, tag))
	})
	lookups.Go(func() { _, _ = confirmed() })
	return targetLookup{func(v1.Hash) (v1.Hash, error) { return quick() }, func(v1.Hash) (v1.Hash, error) { return confirmed() }}
}

// open opens the stores of a job. It contacts no registry.
func (pl planner) open(ctx context.Context, job task, p *plan) (err error) {
	if ctx.Err() != nil {
		return store.FromSource(context.Cause(ctx))
	}
	for _, ref := range job.sources {
		source, err := pl.opener.source(ctx, ref, "")
		if err != nil {
			return wrapError(SideSource, ref.withDefaultTag(), err)
		}
		p.sources = append(p.sources, source)
	}
	// The target takes what all the sources have in common.
	tagged, name := p.sources[0].ref, p.sources[0].name
	for _, source := range p.sources {
		if source.ref.tag != tagged.tag {
			tagged.tag = ""
		}
		if !source.name.SameRepository(name) {
			name = imagename.Name{}
		}
	}
	p.result.Target = job.Target.withTagOf(tagged)
	p.target, err = pl.opener.target(ctx, p.result.Target, name)
	return err
}

// resolve finds the digest of each source. It asks the target at the same time,
// so that a re-run takes one round trip.
func (pl planner) resolve(ctx context.Context, job task, p *plan, willRead bool, lookups *sync.WaitGroup) (targetLookup, error) {
	current := pl.lookUpTarget(ctx, p.target, p.result.Target.tag, lookups)
	var group errgroup.Group
	group.SetLimit(pl.parallelism)
	for _, source := range p.sources {
		group.Go(func() error { return source.wrapError(source.resolve(ctx, willRead)) })
	}
	if err := group.Wait(); err != nil {
		return current, err
	}
	p.result.Source = p.sources[0].pinned()
	if job.assemble != nil {
		for _, source := range p.sources {
			p.result.Sources = append(p.result.Sources, source.pinned())
		}
	}
	return current, nil
}
