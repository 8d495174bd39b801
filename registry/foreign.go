package registry

import (
	"context"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/internal/tree"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// planForeignLayers chooses the foreign layers whose bytes go to the target, although the manifests keep their URLs.
//
// A target that holds foreign layers, such as an archive, gets them all. Any other
// gets those that the source holds, so that hosts and later loads find them there.
func (p *plan) planForeignLayers(ctx context.Context, job task, root *manifest.Node) {
	if job.SkipForeignLayers {
		return
	}
	takesAll := p.target.Traits().HoldsForeignLayers
	seen := map[v1.Hash]bool{}
	for _, node := range tree.Nodes(root) {
		for _, layer := range node.Foreign {
			from := p.sources[p.origins[layer.Digest]].Store
			if !seen[layer.Digest] && (takesAll || store.HoldsForeignLayer(ctx, from, layer.Digest)) {
				p.foreign = append(p.foreign, layer)
			}
			seen[layer.Digest] = true
		}
	}
	if takesAll {
		p.result.Plan.Warnings = slices.DeleteFunc(p.result.Plan.Warnings, func(warning manifest.Problem) bool {
			return warning.Cause == manifest.CauseForeignLayers
		})
	}
}

// hasForeignLayers reports whether the target has those of the plan.
func (pl planner) hasForeignLayers(ctx context.Context, p *plan) (bool, error) {
	if pl.trusts(p.target) {
		return true, nil
	}
	for _, layer := range p.foreign {
		if has, err := pl.session.Has(ctx, p.target, layer); !has {
			return false, err
		}
	}
	return true, nil
}
