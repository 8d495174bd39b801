package registry

import (
	"context"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/referrers"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// An attachmentPlan has the attachments that come from one source.
type attachmentPlan struct {
	*referrers.Plan
	source *sourceImage
}

// planAttachments adds the uncorrected indexes to keep and, with Job.Referrers, what is attached.
func (pl planner) planAttachments(ctx context.Context, job task, p *plan, root *manifest.Node) error {
	// Client.Contents adds a digest to each reference into a catalog. So the user
	// has pinned an image there only if its reference has no tag.
	pinned := job.assemble == nil && root.New && job.Source.hasDigest() && (!job.Source.Local() || job.Source.tag == "")
	childrenKept := p.result.Plan.Dropped == 0 && p.result.Plan.Embedded == 0
	if pinned && childrenKept {
		p.warn("pods that pin %s get the uncorrected image; pin %s to give them the corrected one", job.Source.digest, p.result.Digest)
	} else if pinned {
		p.warn("the target does not get %s, because the rules change its children, so pods that pin it cannot pull it there; pin %s", job.Source.digest, p.result.Digest)
	}
	if !pinned && !job.Referrers {
		return nil
	}

	// The sources of one repository share their attachments.
	for i, source := range p.sources {
		if slices.ContainsFunc(p.sources[:i], source.sameRepository) {
			continue
		}
		var indexes []v1.Hash
		for _, other := range p.sources {
			if childrenKept && source.sameRepository(other) {
				indexes = append(indexes, other.root.Digest)
			}
		}
		if err := pl.planAttachmentsFrom(ctx, source, indexes, job, p, root); err != nil {
			return source.wrapOwnError(err)
		}
	}
	if job.Referrers {
		_, added := referrers.Subjects(root, nil)
		p.result.Unsigned = referrers.Unsigned(ctx, p.target, added, pl.parallelism)
	}
	return nil
}

func (s *sourceImage) sameRepository(other *sourceImage) bool {
	return s.Store.Location() == other.Store.Location() && s.name.SameRepository(other.name)
}

// planAttachmentsFrom plans for one repository, of which indexes are to be kept.
func (pl planner) planAttachmentsFrom(ctx context.Context, source *sourceImage, indexes []v1.Hash, job task, p *plan, root *manifest.Node) error {
	if lister, ok := source.Store.(store.CatalogReader); ok && job.Referrers {
		kept, err := lister.Originals(root)
		if err != nil {
			return store.FromSource(err)
		}
		indexes = append(indexes, kept...)
	}
	request := referrers.Request{
		From: source.Source, To: p.target, ImageTag: p.result.Target.tag, Parallelism: pl.parallelism,
		ReplaceSBOM: job.Overwrite && !pl.opts.NoClobber, Repair: pl.opts.Repair,
		IsComplete: func(ctx context.Context, digest v1.Hash) (bool, error) { return pl.isComplete(ctx, p.target, digest) },
	}
	originals, err := request.Originals(ctx, root, indexes)
	for _, original := range originals {
		if original.Missing {
			p.originals = append(p.originals, original.Node)
		}
	}
	if err != nil || !job.Referrers {
		return err
	}
	unchanged, _ := referrers.Subjects(root, originals)
	attachments, err := referrers.NewPlan(ctx, request, unchanged)
	if err != nil {
		return err
	}
	p.attachments = append(p.attachments, attachmentPlan{attachments, source})
	p.result.Referrers += attachments.Count
	p.result.Warnings = append(p.result.Warnings, attachments.Warnings...)
	return nil
}
