// Package referrers copies what is attached to an image: referrers, and the
// signatures, attestations and SBOMs under cosign's tags. An attachment follows
// only the digest that it names, so a corrected manifest gets none.
package referrers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/errmark"
	"github.com/winmirror/winmirror/registry/internal/source"
	"github.com/winmirror/winmirror/registry/internal/store"
)

const maxAttachments = 10_000

// Request says where attachments come from and go to.
type Request struct {
	From *source.Source
	To   store.Target
	// ImageTag is the image's own tag at the target. No list may be written under it.
	ImageTag string
	// ReplaceSBOM lets the source's SBOM replace another one under cosign's tag at the target.
	ReplaceSBOM bool
	// Repair replaces a list at the target that is damaged.
	Repair bool
	// IsComplete reports whether a manifest that the target lists has all its parts there.
	IsComplete func(context.Context, v1.Hash) (bool, error)
	// Parallelism bounds the goroutines at each level of the work.
	Parallelism int
}

// Plan has the attachments that a target lacks.
type Plan struct {
	// Count is the number of attachments to write.
	Count int
	// Warnings are about attachments that are invalid or left out, and lists that are damaged.
	Warnings []string
	// Unknown is set if a look-up was refused. What it would have found is left
	// out. A refusal by the target comes before one by the source.
	Unknown error

	request Request
	// rounds puts each attachment after its subject, which some registries require.
	rounds [][]write
}

// A write is one step of a plan.
type write func(context.Context, *writer) error

// NewPlan finds what is attached to the subjects, and what is attached to that. It writes nothing.
func NewPlan(ctx context.Context, request Request, subjects []v1.Hash) (*Plan, error) {
	p := &planner{Request: request, plan: Plan{request: request}, seen: map[v1.Hash]bool{}}
	for _, subject := range subjects {
		p.addSubject(subject)
	}
	for len(p.next) > 0 {
		if len(p.seen) > len(subjects)+maxAttachments {
			return nil, store.FromSource(fmt.Errorf("%w: more than %d manifests are attached to the image", manifest.ErrTooLarge, maxAttachments))
		}
		round := p.next
		p.next, p.plan.rounds = nil, append(p.plan.rounds, nil)
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(p.Parallelism)
		for _, subject := range round {
			group.Go(func() error { return p.unlessUnknown(p.planReferrers(ctx, subject)) })
			for _, suffix := range []string{signatureSuffix, attestationSuffix, sbomSuffix} {
				group.Go(func() error { return p.unlessUnknown(p.planCosignTag(ctx, store.FallbackTag(subject)+suffix)) })
			}
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	slices.Sort(p.plan.Warnings)
	return &p.plan, nil
}

type planner struct {
	Request

	mu   sync.Mutex
	plan Plan
	seen map[v1.Hash]bool
	next []v1.Hash // the subjects of the next round
}

func (p *planner) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

func (p *planner) addSubject(digest v1.Hash) {
	p.locked(func() {
		if !p.seen[digest] {
			p.seen[digest] = true
			p.next = append(p.next, digest)
		}
	})
}

// addWrite adds a step that stores count attachments.
func (p *planner) addWrite(count int, w write) {
	p.locked(func() {
		round := &p.plan.rounds[len(p.plan.rounds)-1]
		*round, p.plan.Count = append(*round, w), p.plan.Count+count
	})
}

func (p *planner) warn(format string, args ...any) {
	p.locked(func() { p.plan.Warnings = append(p.plan.Warnings, fmt.Sprintf(format, args...)) })
}

// unlessRepaired warns of a damaged list that will be replaced, and returns any other error.
func (p *planner) unlessRepaired(tag string, err error) error {
	if !p.repairs(err) {
		return err
	}
	p.warn("the list under the tag %s is damaged at the target, and is replaced; entries that only the target had are lost", tag)
	return nil
}

func (r Request) repairs(err error) bool { return r.Repair && errors.Is(err, blob.ErrCorrupt) }

// unlessUnknown records a refused look-up, and returns any other error.
func (p *planner) unlessUnknown(err error) error {
	if !errors.Is(err, store.ErrLookupRefused) {
		return err
	}
	p.locked(func() {
		if p.plan.Unknown == nil || store.IsFromSource(p.plan.Unknown) {
			p.plan.Unknown = err
		}
	})
	return nil
}

// readListed returns the manifest that a tag pointed to, or nil if there is no
// tag or the store has lost the manifest. One that keeps images whole may only be late with it.
func readListed(ctx context.Context, from store.Reader, digest v1.Hash) ([]byte, error) {
	if digest == (v1.Hash{}) {
		return nil, nil
	}
	raw, err := store.ReadManifest(ctx, from, digest)
	switch {
	case !errors.Is(err, store.ErrNotFound):
		return raw, err
	case !from.Traits().KeepsImagesWhole:
		return nil, nil
	}
	missing := fmt.Errorf("a tag points to the list %s, which is missing; a repair replaces such a list at the target", digest)
	return nil, errmark.As(store.ErrLookupRefused, errmark.As(blob.ErrCorrupt, missing))
}
