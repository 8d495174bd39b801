package manifest

import (
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/internal/sourcekind"
)

// RewriteSource is [Rewrite] for callers that move content themselves: it
// returns the result as a tree of manifests and the blobs that each needs.
func RewriteSource(source Source, opts Options) (*Node, *Plan, error) {
	r, err := rewrite(source, opts)
	if err != nil {
		return nil, nil, err
	}
	// A rewrite of an earlier result may filter out a clone and make it again.
	// Such a clone is not new.
	inSource := map[v1.Hash]bool{}
	r.source.walk(func(e *entry) { inSource[e.desc.Digest] = true })
	root := exportTree(r.root, func(digest v1.Hash) bool { return !inSource[digest] })
	root.New = r.root.desc.Digest != r.source.desc.Digest
	return root, r.finalPlan(), nil
}

// A rewriter holds the state of one rewrite.
type rewriter struct {
	opts     Options
	source   *entry // the root as it was read
	root     *entry
	lastTree *childTree // tree reuses this, with the picks that it remembers, until root changes.
	plan     Plan
	refusals []Problem
	// droppedWindows is set if the platform filter removed a Windows child.
	droppedWindows bool
	// keptOldClone is set if an old clone was not renewed, because the options ask for its revision.
	keptOldClone bool
	// assembling keeps the index in the order of [Assemble], and refuses conflicts.
	assembling bool
	// soleImages has the config digest of each source of an assembly that holds only one image.
	soleImages map[v1.Hash]bool
}

func rewrite(source Source, opts Options) (*rewriter, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	r := &rewriter{opts: opts}
	needsConfigs := len(opts.Platforms) > 0 || opts.FillOSVersion || opts.CorrectLabels || opts.clones()
	l := &loader{source: source, withConfigs: needsConfigs}
	_, isSparse := source.(sourcekind.Sparse)
	wanted := func(e *entry) bool { return !isSparse || r.mayChange(e) }
	var err error
	if r.root, err = l.root(func(e *entry) bool { return r.mayKeep(e) && wanted(e) }); err != nil {
		return nil, err
	}
	r.source = r.root
	if err := r.filter(); err != nil {
		return nil, err
	}
	// The attestations that the filter kept have not been read yet.
	if err := l.load(r.root, rootDepth, wanted); err != nil {
		return nil, err
	}
	if err := r.run(); err != nil {
		return nil, err
	}
	r.warnAboutForeignLayers()
	return r, nil
}

// mayChange says, from the entry alone, whether its manifest can affect the result.
func (r *rewriter) mayChange(e *entry) bool {
	if e.isAttestation() {
		// An attestation is dropped with its image. If its entry does not name that image, its manifest does.
		dropsImages := len(r.opts.Platforms) > 0 || r.opts.EmbedForeignLayers
		return dropsImages && e.attests() == (v1.Hash{})
	}
	return e.mayBeWindows() || e.desc.MediaType.IsIndex()
}

// finalPlan returns a copy, because a pointer into r would keep every manifest
// and config in memory for as long as the caller keeps the plan.
func (r *rewriter) finalPlan() *Plan { return new(r.plan) }

// tree returns the children of the image as it is now.
func (r *rewriter) tree() *childTree {
	if r.lastTree == nil || r.lastTree.root.entry != r.root {
		r.lastTree = newChildTree(r.root)
	}
	return r.lastTree
}

// run applies the steps that follow loading and filtering.
func (r *rewriter) run() error {
	source := r.tree()
	if err := r.setLabels(source); err != nil {
		return err
	}
	if err := r.embed(); err != nil {
		return err
	}
	if err := r.rearrange(); err != nil {
		return err
	}
	if r.assembling {
		if err := r.replaceClones(); err != nil {
			return err
		}
		r.refuseConflicts(r.tree())
	}
	unrenewed := r.tree()
	if err := r.renewClones(); err != nil {
		return err
	}
	uncloned, err := r.clone()
	if err != nil {
		return err
	}
	if err := r.rearrange(); err != nil {
		return err
	}
	if len(r.plan.Renewed) > 0 {
		// A renewed clone must be as safe as a new one, so compare with the image before the renewal.
		uncloned = unrenewed
	}
	result := r.tree()
	if len(result.belowRoot()) > maxManifests {
		return errTooMany
	}
	r.checkSafety(source, uncloned, result)
	r.checkHosts(source, result)
	r.plan.Digest = r.root.desc.Digest
	if len(r.refusals) > 0 {
		return &RefusedError{Problems: r.refusals}
	}
	return nil
}

// refuseUnless records a refusal, or only a warning if allowed is set.
func (r *rewriter) refuseUnless(allowed bool, cause Cause, format string, args ...any) {
	list := &r.refusals
	if allowed {
		list = &r.plan.Warnings
	}
	if problem := (Problem{cause, fmt.Sprintf(format, args...)}); !slices.Contains(*list, problem) {
		*list = append(*list, problem)
	}
}

func (r *rewriter) warn(cause Cause, format string, args ...any) {
	r.refuseUnless(true, cause, format, args...)
}
