package registry

import (
	"context"
	"errors"
	"fmt"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/internal/transfer"
)

// A plan is what one job has to write. Making it writes nothing.
type plan struct {
	// result has what is known so far, also after an error.
	result  Result
	sources []*sourceImage
	// origins has the position in sources of each blob. It is nil for one source.
	origins map[v1.Hash]int
	target  store.Target
	// targetErr is set if the target could not be read. The plan then assumes that it lacks the image.
	targetErr error

	// tagging has the image. Its Node is nil if the target has the whole image under its tag.
	tagging store.Tagging
	// guard is set if the image is written under a tag.
	guard *tagGuard
	// confirm is set if the target may have a damaged copy of the image, which a write may not replace.
	confirm bool
	// foreign are the foreign layers to copy with the image.
	foreign []v1.Descriptor
	// dockerChild is the child that a Docker archive is to name, or zero if any will do.
	dockerChild v1.Hash
	originals   []*manifest.Node
	attachments []attachmentPlan
}

func (p *plan) changes() bool {
	return p.tagging.Node != nil || len(p.originals) > 0 || p.result.Referrers > 0
}

func (p *plan) warn(format string, args ...any) {
	p.result.Warnings = append(p.result.Warnings, fmt.Sprintf(format, args...))
}

// A planner makes the plans of one call.
type planner struct {
	opener      *opener
	session     *transfer.Session
	opts        *Options
	parallelism int
	verdicts    *verdictLists
	// prefetch checks blobs at the target during planning, because the plan will be applied.
	prefetch bool
}

// plan fills in p. An error from reading the source has the mark of [store.FromSource].
func (pl planner) plan(ctx context.Context, job task, p *plan) error {
	var lookups sync.WaitGroup
	defer lookups.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	if err := pl.open(ctx, job, p); err != nil {
		return err
	}
	// Without rules, equal digests are enough, and no manifest is read from the source.
	// A repair may also have to restore the foreign layers that the source holds.
	restoresForeignLayers := pl.opts.Repair && p.sources[0].Store.Traits().HoldsForeignLayers
	digestsDecide := job.assemble == nil && job.Rewrite.Verbatim() && !job.Referrers && !job.Target.hasDigest() && !restoresForeignLayers
	current, err := pl.resolve(ctx, job, p, !digestsDecide, &lookups)
	if err != nil {
		return err
	}
	if digest := p.sources[0].root.Digest; digestsDecide {
		if found, _ := current.quick(digest); found == digest {
			if pl.needsNothing(ctx, p, digest) {
				p.result.Digest = digest
				return nil
			}
		}
	}

	images := make([]manifest.Source, len(p.sources))
	for i, source := range p.sources {
		if len(job.Rewrite.Platforms) > 0 {
			p.dropAbsentAttestations(ctx, source)
		}
		images[i] = pl.session.Prefetch(ctx, source.Image(ctx, source.root), p.target, &lookups, func() bool {
			return pl.prefetch && p.result.Target.tag != "" && isAbsent(current.quick(v1.Hash{}))
		})
	}
	root, err := pl.rewrite(ctx, job, p, images)
	if err != nil {
		return err
	}
	var found v1.Hash
	found, p.targetErr = current.confirmed(root.Descriptor.Digest)
	if err := pl.planImage(ctx, job, p, root, found); err != nil {
		return err
	}
	pl.announce(job, p)
	if p.targetErr == nil || errors.Is(p.targetErr, store.ErrLookupRefused) {
		if err := pl.planAttachments(ctx, job, p, root); err != nil {
			return err
		}
	}
	lookups.Wait() // applying the plan needs their answers
	return pl.planBlobs(ctx, p)
}

// buildResult returns the rewritten image, or the assembled index.
func (p *plan) buildResult(ctx context.Context, job task, images []manifest.Source) (*manifest.Node, *manifest.Plan, error) {
	if job.assemble != nil {
		opts := *job.assemble
		if opts.Names == nil {
			for _, source := range p.sources {
				opts.Names = append(opts.Names, source.ref.String())
			}
		}
		assembly, err := manifest.AssembleSources(images, opts)
		if failed := (*manifest.SourceError)(nil); errors.As(err, &failed) {
			source := p.sources[failed.Position]
			err = source.wrapError(source.explainMissing(ctx, failed.Err))
		}
		if err != nil {
			return nil, nil, err
		}
		p.origins = assembly.Origins
		return assembly.Root, assembly.Plan, nil
	}
	root, rewritten, err := manifest.RewriteSource(images[0], job.Rewrite)
	if digest := p.sources[0].root.Digest; err == nil && !root.New {
		root.Descriptor.Digest, rewritten.Digest = digest, digest // which may use another algorithm than SHA-256
	}
	return root, rewritten, err
}

func (pl planner) rewrite(ctx context.Context, job task, p *plan, images []manifest.Source) (*manifest.Node, error) {
	root, rewritten, err := p.buildResult(ctx, job, images)
	if err != nil {
		return nil, store.FromSource(err)
	}
	rewritten.Hosts = pl.verdicts.share(rewritten.Hosts)
	p.result.Plan, p.result.Digest = rewritten, rewritten.Digest
	if job.Target.hasDigest() && job.Target.digest != rewritten.Digest {
		return nil, fmt.Errorf("the result is %s, not the digest that the target names", rewritten.Digest)
	}
	p.planForeignLayers(ctx, job, root)
	return root, nil
}

// announce reports a plan that has been accepted.
func (pl planner) announce(job task, p *plan) {
	switch planned := pl.opts.Events.Planned; {
	case planned == nil:
	case job.assemble != nil:
		planned(p.result.Target, p.result.Plan)
	default:
		planned(p.result.Source, p.result.Plan)
	}
}

// isComplete reports whether a manifest that the target lists has all its
// parts there, apart from foreign layers.
func (pl planner) isComplete(ctx context.Context, target store.Reader, digest v1.Hash) (bool, error) {
	_, complete, err := pl.checkParts(ctx, target, digest)
	return complete, err
}

// needsNothing reports whether the target has all of an image, before the image has been read from the source.
func (pl planner) needsNothing(ctx context.Context, p *plan, digest v1.Hash) bool {
	report, complete, _ := pl.checkParts(ctx, p.target, digest) // after an error, planning asks again
	lacksForeignLayers := p.target.Traits().HoldsForeignLayers && len(report.Foreign) > 0
	return complete && !lacksForeignLayers && p.hasDockerListing(digest)
}

// trusts reports whether an image that the target lists counts as complete without a check.
func (pl planner) trusts(target store.Reader) bool {
	return !pl.opts.Repair && target.Traits().KeepsImagesWhole
}

// checkParts verifies an image at the target, unless the target is trusted.
func (pl planner) checkParts(ctx context.Context, target store.Reader, digest v1.Hash) (report transfer.Report, complete bool, err error) {
	if pl.trusts(target) {
		return report, true, nil
	}
	if isOutdated(target) {
		return report, false, nil
	}
	report, err = pl.session.Verify(ctx, target, digest)
	return report, err == nil && len(report.Faults) == 0, err
}

// planImage decides whether to write root. current is the digest that the target has under its name.
func (pl planner) planImage(ctx context.Context, job task, p *plan, root *manifest.Node, current v1.Hash) error {
	digest, tag := root.Descriptor.Digest, p.result.Target.tag
	if err := p.planDockerChild(ctx, job, root); err != nil {
		return err
	}
	if current == digest {
		var complete bool
		complete, p.targetErr = pl.isComplete(ctx, p.target, digest)
		if complete {
			complete, p.targetErr = pl.hasForeignLayers(ctx, p)
		}
		if complete && p.hasDockerListing(digest) {
			return nil
		}
	}
	mayKeepDamage := pl.opts.Repair && !p.target.Traits().ReplacesContent
	p.confirm = p.targetErr == nil && (current == digest || mayKeepDamage)
	p.tagging = store.Tagging{Tag: tag, Role: store.Image, Node: root, DockerChild: p.dockerChild}
	if err := pl.checkDiffIDs(ctx, job, p); err != nil {
		return err
	}
	if tag == "" {
		return nil // a write by digest replaces nothing
	}
	return pl.guardTag(ctx, job, p, current)
}
