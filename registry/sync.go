package registry

import (
	"context"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/internal/transfer"
)

// Copy mirrors one image. The error is the result's.
func (c *Client) Copy(ctx context.Context, job Job) (Result, error) {
	return c.runOne(ctx, copyTask(job))
}

// Assemble joins images into one index, corrects it, and writes it with all
// that it needs. The error is the result's.
func (c *Client) Assemble(ctx context.Context, job IndexJob) (Result, error) {
	if len(job.Sources) == 0 {
		job.Sources = []Reference{{}} // which fails as an empty source does
	}
	first := Job{
		Source: job.Sources[0], Target: job.Target, Rewrite: job.Options.Options,
		Referrers: job.Referrers, Overwrite: job.Overwrite, SkipForeignLayers: job.SkipForeignLayers,
	}
	return c.runOne(ctx, task{first, job.Sources, &job.Options})
}

func (c *Client) runOne(ctx context.Context, t task) (Result, error) {
	results, _ := c.run(ctx, []task{t}, nil) // one task has no conflict
	return results[0], results[0].Err
}

// Sync mirrors many images at once, so that what they share moves once. It
// returns a result for each job, in order. One image's failure stops no other
// and is in its result.
//
// The only error is a [*ConflictError], before anything is written.
func (c *Client) Sync(ctx context.Context, jobs []Job) ([]Result, error) {
	tasks := make([]task, len(jobs))
	for i, job := range jobs {
		tasks[i] = copyTask(job)
	}
	return c.run(ctx, tasks, c.opts.Events.Finished)
}

// A task is a Job or an IndexJob.
type task struct {
	Job
	sources []Reference
	// assemble is nil for a Job.
	assemble *manifest.AssembleOptions
}

func copyTask(job Job) task { return task{Job: job, sources: []Reference{job.Source}} }

func (c *Client) run(ctx context.Context, jobs []task, finished func(Result)) ([]Result, error) {
	var sources, targets []Reference
	for _, job := range jobs {
		sources, targets = append(sources, job.sources...), append(targets, job.Target)
	}
	c.warnOfSharedLogin(SideSource, sources)
	c.warnOfSharedLogin(SideTarget, targets)

	o := c.newOpener()
	defer o.close()
	writes := c.opts.Mode == Write
	o.prepare(ctx, sources, targets, writes)
	repeats, err := findRepeats(ctx, o, jobs)
	if err != nil {
		return nil, err
	}

	session := c.transfers.NewSession(o.cache, c.hashing())
	planner := planner{opener: o, session: session, opts: &c.opts, parallelism: c.parallelism(), verdicts: &verdictLists{}, prefetch: writes}
	results := make([]Result, len(jobs))
	committers := make([]store.Committer, len(jobs))
	registries := func(i int) [2]string { return [2]string{jobs[i].Source.Registry(), jobs[i].Target.Registry()} }
	forEach(len(jobs), c.parallelism(), registries, func(i int) {
		if _, repeated := repeats[i]; repeated {
			return
		}
		var target store.Target
		results[i], target = c.mirror(ctx, planner, jobs[i])
		if committer, ok := target.(store.Committer); ok {
			committers[i] = committer
		}
		if finished != nil {
			finished(results[i])
		}
	})

	o.commit(ctx)
	uncommitted := map[Reference]error{}
	for i, result := range results {
		results[i] = result.afterCommit(committers[i])
		if result.Status == Pushed && results[i].Err != nil {
			uncommitted[o.canonical(result.Target)] = results[i].Err
		}
	}
	// A job may have found its image under a tag that another job had not committed yet.
	for i, result := range results {
		if result.Status == Unchanged {
			results[i] = result.withError(uncommitted[o.canonical(result.Target)])
		}
	}
	for i, first := range repeats {
		results[i] = results[first]
		results[i].Repeat = true
	}
	return results, nil
}

// afterCommit returns the result of a job once the stores have been committed.
// target is nil for a store that needs no commit.
func (r Result) afterCommit(target store.Committer) Result {
	var err error
	switch {
	case target == nil:
	case r.Status == Pushed:
		err = target.CommitError()
	case r.Status == Unchanged:
		err = target.UnchangedError(r.Digest)
	}
	return r.withError(wrapError(SideTarget, r.Target, err))
}

// isOutdated reports whether a target must be written again, although it may have the image.
func isOutdated(target store.Reader) bool {
	committer, ok := target.(store.Committer)
	return ok && committer.Outdated()
}

// mirror takes one job through its steps, and returns its result and its target.
func (c *Client) mirror(ctx context.Context, planner planner, job task) (Result, store.Target) {
	source := job.Source.withDefaultTag()
	p := &plan{result: Result{Source: source, Target: job.Target.withTagOf(source)}}
	if err := job.Rewrite.Validate(); err != nil {
		return p.result.withError(err), nil
	}
	err := planner.plan(ctx, job, p)
	if err == nil {
		p.result.Status, err = c.finish(ctx, p, planner.session)
	}
	if store.IsFromSource(err) {
		at := 0
		if failed := (*transfer.BlobError)(nil); errors.As(err, &failed) {
			at = p.origins[failed.Digest]
		}
		err = store.Unmark(err)
		if at < len(p.sources) && !errors.As(err, new(*Error)) {
			err = p.sources[at].explainMissing(ctx, err)
		}
		err = wrapError(SideSource, job.sources[at].withDefaultTag(), err)
	}
	return p.result.withError(wrapError(SideTarget, p.result.Target, err)), p.target
}

func (c *Client) hashing() transfer.Hashing {
	if c.opts.Repair {
		return transfer.HashCheap
	}
	return transfer.HashNone
}

// finish does with a plan what the mode asks for. It also decides what a
// failed look-up means: a dry run warns, and a comparison fails. A write continues
// only if the registry refused to answer, and the job may replace whatever is there.
func (c *Client) finish(ctx context.Context, p *plan, session *transfer.Session) (Status, error) {
	mode := c.opts.Mode
	for _, attachments := range p.attachments {
		// If the target refused, the source has an attachment that may be missing there.
		if err := attachments.Unknown; err != nil && (mode == Compare || (!store.IsFromSource(err) && !p.changes())) {
			return "", attachments.source.wrapOwnError(err)
		} else if err != nil {
			p.warn("some signatures or other attachments may be left out, because a look-up was refused: %v", err)
		}
	}
	switch err := p.targetErr; {
	case err == nil:
	case mode == DryRun && ctx.Err() == nil:
		p.warn("the target could not be read, so it may be current or refuse the image: %v", err)
	case mode != Write || !errors.Is(err, store.ErrLookupRefused):
		return "", err
	case p.guard == nil || !p.guard.mustReadTag():
		p.warn("the target could not be read, so the image was written whether or not it was current: %v", err)
	case !p.guard.noClobber && p.guard.inPlace == v1.Hash{}:
		return "", unreadableTag(err)
	default:
		return "", err
	}
	switch {
	case !p.changes():
		return Unchanged, nil
	case mode == Compare:
		return Stale, nil
	case mode != Write:
		return Planned, nil
	}
	if err := p.apply(ctx, session, &c.tagLocks); err != nil || !p.confirm {
		return Pushed, err
	}
	return Pushed, session.Confirm(ctx, p.target, p.result.Digest)
}

// withError returns the result of a job that ended with err, which may be nil.
func (r Result) withError(err error) Result {
	if err != nil {
		r.Status, r.Err, r.Replaced = Failed, err, v1.Hash{}
		if errors.As(err, new(*manifest.RefusedError)) {
			r.Status, r.Plan = Refused, nil
		}
	}
	return r
}
