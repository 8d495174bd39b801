package registry

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/winmirror/winmirror/internal/tree"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/source"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// asSource returns the result of a plan before it is written. An error from reading a config is marked as the source's.
func (p *plan) asSource(ctx context.Context, root *manifest.Node) manifest.Source {
	return tree.Source(root, func(config v1.Descriptor) ([]byte, error) {
		from := p.sources[p.origins[config.Digest]]
		raw, err := from.Image(ctx, from.root).Config(config)
		return raw, store.FromSource(store.Unmark(err))
	})
}

// checkDiffIDs refuses a result that no runtime could unpack.
func (pl planner) checkDiffIDs(ctx context.Context, job task, p *plan) error {
	root := p.tagging.Node
	image, nodes := p.asSource(ctx, root), tree.Nodes(root)
	mismatches := make([]string, len(nodes))
	var group errgroup.Group
	group.SetLimit(pl.parallelism)
	for i, node := range nodes {
		group.Go(func() (err error) {
			mismatches[i], err = source.DiffIDMismatch(node, image.Config)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	// A clone repeats the mismatch of its original, so the first is enough.
	at := slices.IndexFunc(mismatches, func(mismatch string) bool { return mismatch != "" })
	if at < 0 {
		return nil
	}
	message := fmt.Sprintf("no runtime can unpack the manifest %s: %s", nodes[at].Descriptor.Digest, mismatches[at])
	if job.Rewrite.Force {
		p.warn("%s", message)
		return nil
	}
	return refusal(manifest.CauseDiffIDs, message)
}

func refusal(cause manifest.Cause, message string) error {
	return &manifest.RefusedError{Problems: []manifest.Problem{{Cause: cause, Message: message}}}
}
