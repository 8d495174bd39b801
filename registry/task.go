package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
)

// A task takes one job from its plan to its tag.
type task struct {
	*run
	job    Job
	source *source
	target store
	result Result
}

func (r *run) mirror(ctx context.Context, job Job) Result {
	source := job.Source.withDefaultTag()
	t := &task{run: r, job: job, result: Result{Source: source, Target: job.Target.filledFrom(source)}}
	if err := t.do(ctx); err != nil {
		t.result.Status, t.result.Err, t.result.Replaced = Failed, err, v1.Hash{}
		if errors.As(err, new(*manifest.RefusedError)) {
			t.result.Status = Refused
		}
	}
	return t.result
}

func (t *task) atSource(err error) error {
	return blame(SideSource, t.job.Source.withDefaultTag(), err)
}

// atTarget blames the source all the same for what could not be read.
func (t *task) atTarget(err error) error {
	if isReadError(err) {
		return t.atSource(err)
	}
	return blame(SideTarget, t.result.Target, err)
}

func (t *task) do(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := t.job.Rewrite.Validate(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return t.atSource(context.Cause(ctx))
	}
	if t.source, err = t.openSource(ctx, t.job.Source); err != nil {
		return t.atSource(err)
	}
	t.result.Target = t.job.Target.filledFrom(t.source.ref)
	if err := t.openTarget(ctx); err != nil {
		return t.atTarget(err)
	}

	// Both sides are asked at once, so that a re-run is one round trip.
	tag := t.result.Target.tag
	tagged := sync.OnceValues(func() (v1.Hash, error) { return t.holds(ctx, tag) })
	current := func(digest v1.Hash) (v1.Hash, error) {
		if tag == "" {
			return t.holds(ctx, digest.String())
		}
		return tagged()
	}
	if tag != "" {
		go tagged() //nolint:errcheck // its result is read through current
	}
	digestsDecide := t.job.Rewrite.Verbatim() && !t.job.Referrers && !t.job.Target.hasDigest()
	if err := t.source.resolve(!digestsDecide); err != nil {
		return t.atSource(err)
	}
	t.result.Source = t.source.ref
	t.result.Source.digest = t.source.root.Digest
	if digest := t.source.root.Digest; digestsDecide {
		if held, _ := current(digest); held == digest {
			t.result.Digest, t.result.Status = digest, Unchanged
			return nil
		}
	}

	scout := newScout(route{t.source, t.target}, func() bool {
		if t.opts.Mode != Write || tag == "" {
			return false
		}
		held, err := tagged()
		return err == nil && held == v1.Hash{}
	})
	defer func() { cancel(); scout.wait() }()
	root, err := t.plan(scout)
	if err != nil {
		return err
	}
	held, err := current(root.Descriptor.Digest)
	if err != nil && t.opts.Mode == DryRun && ctx.Err() == nil {
		t.warn("the target could not be read, so it may be current or refuse the image: %v", err)
		t.result.Status = Planned
		return nil
	}
	if err != nil {
		return t.atTarget(err)
	}
	return t.atTarget(t.deliver(ctx, root, held))
}

func (t *task) openTarget(ctx context.Context) error {
	ref := t.result.Target
	if !ref.Local() {
		if ref.repository == "" {
			return errNoReference
		}
		t.target = t.remote(SideTarget, ref)
		return nil
	}
	store := &localStore{shelf: t.shelf(ref), name: t.source.name, noClobber: t.opts.NoClobber}
	if ref.repository != "" {
		store.name, store.fullNames = ref, true
	}
	t.target = store
	return store.open(ctx)
}

// holds returns the digest that the target has under a tag or digest, or zero.
func (t *task) holds(ctx context.Context, identifier string) (v1.Hash, error) {
	desc, err := t.target.resolve(ctx, identifier)
	if role(desc.Annotations[roleAnnotation]) == asOriginal {
		return v1.Hash{}, nil // it is not listed as an image
	}
	_, err = found(err)
	return desc.Digest, err
}

func (t *task) plan(source manifest.Source) (*manifest.Node, error) {
	root, plan, err := manifest.RewriteSource(source, t.job.Rewrite)
	if err != nil {
		return nil, t.atSource(err)
	}
	if !root.New && t.source.root.Digest != root.Descriptor.Digest {
		root.Descriptor.Digest, plan.Digest = t.source.root.Digest, t.source.root.Digest // no SHA-256
	}
	t.result.Plan, t.result.Digest = plan, plan.Digest
	if want := t.job.Target.digest; t.job.Target.hasDigest() && want != plan.Digest {
		return nil, t.atTarget(fmt.Errorf("the result is %s, not the digest that the target names", plan.Digest))
	}
	if t.result.Target.Local() && slices.ContainsFunc(plan.Warnings, func(p manifest.Problem) bool { return p.Cause == manifest.CauseForeignLayers }) {
		t.warn("%s is not self-contained: it cannot supply the foreign layers to a host without access to their URLs", t.result.Target.path)
	}
	if t.opts.Events.Planned != nil {
		t.opts.Events.Planned(t.result.Source, plan)
	}
	return root, nil
}

// deliver brings the target, which holds the digest held, up to root.
func (t *task) deliver(ctx context.Context, root *manifest.Node, held v1.Hash) error {
	if err := t.mayReplace(held); err != nil {
		return err
	}
	stale, losses := held != root.Descriptor.Digest, make(chan []string, 1)
	if stale && held != (v1.Hash{}) {
		t.result.Replaced = held
		go func() { losses <- t.losses(ctx, held, root) }()
	} else {
		losses <- nil
	}
	lacked, err := t.supply(ctx, root, stale)
	warnings := <-losses
	if err != nil {
		return err
	}
	t.result.Warnings = append(t.result.Warnings, warnings...)
	t.result.Status = map[Mode]Status{Write: Pushed, DryRun: Planned, Compare: Stale}[t.opts.Mode]
	if !stale && !lacked {
		t.result.Status = Unchanged
	}
	if !stale || t.opts.Mode != Write {
		return nil
	}

	tag := t.result.Target.tag
	if t.opts.NoClobber && tag != "" {
		// The transfer may have taken an hour, and registries have no conditional write.
		held, err := t.holds(ctx, tag)
		if err := cmp.Or(err, t.mayReplace(held)); err != nil {
			return err
		}
	}
	return t.target.publish(ctx, root, tag, asImage)
}

// supply stores all that must come before the tag, and reports whether the
// target lacked any attachment.
func (t *task) supply(ctx context.Context, root *manifest.Node, stale bool) (bool, error) {
	if stale && t.opts.Mode == Write {
		// Some registries want a subject before its referrers.
		if err := t.push(ctx, root, t.job.Referrers); err != nil {
			return false, err
		}
	}
	if !t.job.Referrers {
		return false, nil
	}
	return t.attach(ctx, root)
}

func (t *task) mayReplace(held v1.Hash) error {
	if t.opts.NoClobber && held != (v1.Hash{}) && held != t.result.Digest {
		return caused(CauseTagExists, fmt.Errorf("the tag exists and is %s, not %s", held, t.result.Digest))
	}
	return nil
}

// push stores all that node needs, and node too if itself is set.
func (t *task) push(ctx context.Context, node *manifest.Node, itself bool) error {
	route := route{t.source, t.target}
	if itself {
		_, err := t.scheduler.manifest(ctx, route, node)
		return err
	}
	_, err := t.scheduler.needs(ctx, route, node)
	return err
}

func (t *task) warn(format string, args ...any) {
	t.result.Warnings = append(t.result.Warnings, fmt.Sprintf(format, args...))
}
