package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/internal/tree"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/internal/transfer"
)

// blobs returns the distinct blobs of the image and of its originals.
func (p *plan) blobs() (blobs []v1.Descriptor) {
	seen := map[v1.Hash]bool{}
	add := func(more []v1.Descriptor) {
		for _, desc := range more {
			if !seen[desc.Digest] {
				seen[desc.Digest] = true
				blobs = append(blobs, desc)
			}
		}
	}
	for _, node := range tree.Nodes(append([]*manifest.Node{p.tagging.Node}, p.originals...)...) {
		add(node.Blobs)
	}
	if p.tagging.Node != nil {
		add(p.foreign)
	}
	return blobs
}

// planBlobs finds the layers that a source has left out and, for a dry run, the blobs that would move.
func (pl planner) planBlobs(ctx context.Context, p *plan) error {
	dryRun := pl.opts.Mode == DryRun
	if !dryRun && !slices.ContainsFunc(p.sources, (*sourceImage).isIncrement) {
		return nil
	}
	// A target that is down is not asked again.
	canAsk := p.targetErr == nil || errors.Is(p.targetErr, store.ErrLookupRefused)
	blobs := p.blobs()
	for _, desc := range blobs {
		source := p.sources[p.origins[desc.Digest]]
		increment, ok := source.Store.(store.Increment)
		if !ok || !canAsk {
			continue
		}
		if leftOut := increment.LeftOut(ctx, desc.Digest); leftOut != nil {
			holder, err := pl.findLeftOut(ctx, p, source, desc, leftOut)
			if err != nil {
				return err
			}
			source.SetHolder(desc.Digest, holder)
		}
	}
	if dryRun {
		p.result.Blobs = pl.session.ToSend(ctx, transfer.Route{From: p, To: p.target}, blobs, canAsk)
	}
	return nil
}

func (s *sourceImage) isIncrement() bool {
	_, ok := s.Store.(store.Increment)
	return ok
}

// findLeftOut returns the target, or another repository of its registry, where an earlier load put a layer.
func (pl planner) findLeftOut(ctx context.Context, p *plan, source *sourceImage, layer v1.Descriptor, leftOut *store.LeftOutError) (store.Reader, error) {
	repositories := likelyHolders(p.target.Location().Repository, source.name, leftOut)
	targetRegistry := p.result.Target.Registry()
	var failure error
	for _, repository := range repositories {
		var place store.Reader = p.target
		if targetRegistry != "" {
			place = pl.opener.holder(targetRegistry, repository)
		}
		has, err := pl.session.Has(ctx, place, layer)
		if has {
			return place, nil
		}
		failure = cmp.Or(failure, err) // some registries deny access to a repository that does not exist
	}
	switch where := strings.Join(repositories, ", "); {
	case failure != nil && causeOf(SideTarget, failure) != CauseDenied:
		return nil, fmt.Errorf("looking for the layer %s, which %s holds: %w", layer.Digest, leftOut.From, failure)
	case failure != nil:
		return nil, fmt.Errorf("%w, and it is in none of the repositories %s, or may not be read there (%s)", leftOut, where, failure.Error())
	case targetRegistry == "":
		return nil, fmt.Errorf("%w, and the target does not have it", leftOut)
	default:
		return nil, fmt.Errorf("%w, and the registry does not have it in %s", leftOut, where)
	}
}

// likelyHolders returns target, and the repositories where the same mirror has the earlier images.
func likelyHolders(target string, source imagename.Name, leftOut *store.LeftOutError) []string {
	repositories := []string{target}
	add := func(prefix, earlier string) {
		if repository := path.Join(prefix, earlier); !slices.Contains(repositories, repository) {
			repositories = append(repositories, repository)
		}
	}
	ownRegistry := pathOfRegistry(source.Host)
	for _, prefix := range mirrorPrefixes(target, source.Repository) {
		// A mirror with {registry} has the earlier image under the prefix of its own registry.
		if ownRegistry != "" && strings.Contains(prefix, ownRegistry) {
			for _, name := range leftOut.Names {
				host, earlier, _ := strings.Cut(name, "/")
				add(strings.ReplaceAll(prefix, ownRegistry, pathOfRegistry(host)), earlier)
			}
		}
		for _, earlier := range leftOut.Repositories {
			add(prefix, earlier)
		}
	}
	return repositories
}

// mirrorPrefixes returns the prefix under which a sync gives source the name
// target. For an image that was renamed, it returns all that target could be under.
func mirrorPrefixes(target, source string) (prefixes []string) {
	if prefix, ok := strings.CutSuffix("/"+target, "/"+source); ok && source != "" {
		return []string{strings.TrimPrefix(prefix, "/")}
	}
	for target != "" && target != "." {
		target = path.Dir(target)
		prefixes = append(prefixes, target)
	}
	return prefixes
}

// countLeftOut counts layers by the earlier layout that holds them.
func (s *sourceImage) countLeftOut(ctx context.Context, layers []v1.Hash) map[string]int {
	if len(layers) == 0 {
		return nil
	}
	counts := map[string]int{}
	for _, digest := range layers {
		if _, err := s.Store.Stat(ctx, store.Blob, digest); store.AsLeftOut(err) != nil {
			counts[store.AsLeftOut(err).From]++
		}
	}
	return counts
}
