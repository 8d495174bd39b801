package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/errmark"
	"github.com/winmirror/winmirror/registry/internal/source"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// This file decides whether a job may move the target's tag.

// freshLookup is how long the answer that a registry has no such tag is used
// without asking again. Asking costs two round trips, which a short copy would notice.
const freshLookup = 10 * time.Second

// A tagGuard protects what a tag has from one job.
type tagGuard struct {
	job  task
	plan *plan
	root *manifest.Node

	noClobber bool
	// inPlace is the digest that was read, if the tag itself is a source.
	inPlace v1.Hash
	// planned is the digest that the tag had during planning, or zero.
	planned   v1.Hash
	plannedAt time.Time
}

// guardTag refuses the job if it may not move the tag from current. The
// transfer may take an hour, so the guard looks again before the tag is written.
func (pl planner) guardTag(ctx context.Context, job task, p *plan, current v1.Hash) error {
	g := &tagGuard{job: job, plan: p, root: p.tagging.Node, noClobber: pl.opts.NoClobber, planned: current, plannedAt: time.Now()}
	for _, source := range p.sources {
		// In a catalog, one reference may find one image and write another, so only the
		// digests count there. They also cover one registry under two names.
		if (!source.ref.Local() && source.ref == p.result.Target) || source.root.Digest == current {
			g.inPlace = source.root.Digest
		}
	}
	p.guard = g
	if err := g.checkMove(current); err != nil || !g.moves(current) {
		return err
	}
	p.result.Replaced = current
	if pl.opts.Mode == Compare {
		return nil // the target is stale, whatever a write would do
	}
	if err := g.checkOtherNames(); err != nil {
		return err
	}
	warnings, err := g.checkLosses(ctx, current)
	for _, warning := range warnings {
		p.warn("%s", warning.Message)
	}
	return err
}

func (g *tagGuard) moves(current v1.Hash) bool {
	return current != v1.Hash{} && current != g.root.Descriptor.Digest
}

// mustReadTag reports whether the job may write only after it has seen what the tag has.
func (g *tagGuard) mustReadTag() bool {
	return g.noClobber || g.inPlace != v1.Hash{} || !g.job.Overwrite
}

// protect returns tagging with a last look at the tag, unless that is needless.
func (g *tagGuard) protect(tagging store.Tagging) store.Tagging {
	_, writesLater := g.plan.target.(store.Committer)
	justFoundAbsent := g.planned == v1.Hash{} && !writesLater && time.Since(g.plannedAt) < freshLookup
	if g.noClobber || (g.mustReadTag() && !justFoundAbsent) {
		tagging.Update = g.lookAgain
	}
	return tagging
}

func (g *tagGuard) lookAgain(ctx context.Context, current v1.Hash) (*manifest.Node, error) {
	err := g.checkMove(current)
	if err == nil && g.moves(current) && current != g.planned {
		_, err = g.checkLosses(ctx, current)
	}
	if err != nil {
		return nil, err
	}
	return g.root, nil
}

// checkMove fails under NoClobber, and where an image that is corrected in place has been replaced.
func (g *tagGuard) checkMove(current v1.Hash) error {
	switch {
	case !g.moves(current):
	case g.noClobber:
		return errmark.As(store.ErrTagExists, fmt.Errorf("the tag exists and is %s, not %s", current, g.root.Descriptor.Digest))
	case g.inPlace != v1.Hash{} && current != g.inPlace:
		return fmt.Errorf("%w from %s to %s while the image was being corrected", errTagMoved, g.inPlace, current)
	}
	return nil
}

// checkOtherNames protects an image of another repository in a layout, which
// has the same tag by chance. A user who types that tag means to move it.
func (g *tagGuard) checkOtherNames() error {
	sharer, ok := g.plan.target.(store.TagSharer)
	if !ok {
		return nil
	}
	for _, name := range sharer.Replaces(g.plan.result.Target.tag) {
		if !g.job.Overwrite && g.job.Target.tag == "" {
			message := fmt.Sprintf("%s has %s under the same tag; give the target another tag or a full name, as a sync does", g.job.Target.path, name)
			return refusal(manifest.CauseLoss, message)
		}
		g.plan.warn("this replaces %s, which had that tag", name)
	}
	return nil
}

// checkLosses compares the image current of the target with the result.
func (g *tagGuard) checkLosses(ctx context.Context, current v1.Hash) ([]manifest.Problem, error) {
	previous := &previousImage{Source: (&source.Source{Store: g.plan.target}).Image(ctx, v1.Descriptor{Digest: current})}
	warnings, err := manifest.Replacement{
		Previous: previous, Result: g.plan.asSource(ctx, g.root), Options: g.job.Rewrite,
		Unrelated: g.job.assemble != nil && !g.plan.hasSource(current),
	}.Check()

	refused, isRefusal := errors.AsType[*manifest.RefusedError](err)
	switch {
	case store.IsFromSource(err):
		return nil, err
	case isRefusal && g.job.Overwrite:
		return append(warnings, manifest.Problem{Cause: manifest.CauseLoss, Message: "overwriting, although " + refused.Error()}), nil
	case isRefusal:
		return nil, err
	case previous.unknown != nil && !g.job.Overwrite:
		return nil, unreadableTag(previous.unknown)
	}
	return warnings, nil // any other error means that the previous image is broken, so nothing that works is lost
}

func unreadableTag(err error) error {
	if errors.Is(err, store.ErrLookupRefused) {
		return fmt.Errorf("%w, so the write might remove clones from it: %w", errTagUnreadable, err)
	}
	return err
}

// hasSource reports whether a manifest is a source of the job, or a child of one.
func (p *plan) hasSource(digest v1.Hash) bool {
	_, found := p.origins[digest]
	return found || slices.ContainsFunc(p.sources, func(s *sourceImage) bool { return s.root.Digest == digest })
}

// A previousImage is the image under the target's tag. It tells content that
// is lost or damaged from content that could not be read this time.
type previousImage struct {
	manifest.Source

	once    sync.Once
	unknown error
}

func (i *previousImage) Root() ([]byte, error) { return i.record(i.Source.Root()) }

func (i *previousImage) Manifest(desc v1.Descriptor) ([]byte, error) {
	return i.record(i.Source.Manifest(desc))
}

func (i *previousImage) Config(desc v1.Descriptor) ([]byte, error) {
	return i.record(i.Source.Config(desc))
}

func (i *previousImage) record(content []byte, err error) ([]byte, error) {
	err = store.Unmark(err) // a blob's stream blames the source, and this is the target
	broken := []error{store.ErrNotFound, blob.ErrCorrupt, manifest.ErrSchema1, manifest.ErrTooLarge}
	if err != nil && !slices.ContainsFunc(broken, func(kind error) bool { return errors.Is(err, kind) }) {
		i.once.Do(func() { i.unknown = err })
	}
	return content, err
}
