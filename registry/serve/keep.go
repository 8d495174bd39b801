package serve

import (
	"context"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/winmirror/winmirror/internal/tree"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/serve/internal/storage"
)

// Up to maxWrites files of one image wait for the disk at once. Writing a file takes
// several times its size in memory, so together they have at most maxWriteBytes.
const (
	maxWrites     = 16
	maxWriteBytes = 1 << 20
)

// A keptFile is the record of one manifest or blob of a corrected image.
type keptFile struct {
	kind   storage.Kind
	digest v1.Hash
}

func withData(node *manifest.Node) v1.Descriptor {
	return v1.Descriptor{MediaType: node.Descriptor.MediaType, Digest: node.Descriptor.Digest, Size: int64(len(node.Raw)), Data: node.Raw}
}

// keep stores a corrected image permanently. source is the upstream's digest that it was made from.
// It writes each manifest that was read, and for each blob either the content or where to fetch it.
// It returns the files that the upstream cannot replace.
func keep(to storage.Repository, source v1.Hash, root *manifest.Node) ([]keptFile, error) {
	parts := imageParts{mentions: map[keptFile][]v1.Descriptor{}, onlyHere: map[keptFile]bool{}}
	for _, node := range tree.Nodes(root) {
		parts.add(node)
	}
	top := keptFile{storage.Manifest, root.Descriptor.Digest}
	write := func(file keptFile) error {
		if parts.onlyHere[file] {
			// The origin lets a request by digest make a lost file again. If this fails, a pull of the tag still does.
			_ = to.SetOrigin(file.digest, source)
		}
		return to.Keep(file.kind, parts.mentions[file]...)
	}

	var writes errgroup.Group
	memory := semaphore.NewWeighted(maxWriteBytes)
	for file, mentions := range parts.mentions {
		if file == top {
			continue
		}
		// A small file counts as a full share, which bounds the number of writes. A very large one is written alone.
		size := max(int64(len(mentions[0].Data)), maxWriteBytes/maxWrites)
		size = min(size, maxWriteBytes)
		_ = memory.Acquire(context.Background(), size) // it fails only if the context ends
		writes.Go(func() error {
			defer memory.Release(size)
			return write(file)
		})
	}
	if err := writes.Wait(); err != nil {
		return nil, err
	}
	// The top manifest comes last, so that no replica finds it without its parts.
	return slices.Collect(maps.Keys(parts.onlyHere)), write(top)
}

// imageParts has the manifests and blobs of a corrected image.
type imageParts struct {
	// mentions has every descriptor that names a file. They may differ in their URLs.
	mentions map[keptFile][]v1.Descriptor
	// onlyHere marks the files that the upstream cannot replace.
	onlyHere map[keptFile]bool
}

func (parts imageParts) add(node *manifest.Node) {
	file := keptFile{storage.Manifest, node.Descriptor.Digest}
	parts.mentions[file] = []v1.Descriptor{withData(node)}
	if node.New {
		parts.onlyHere[file] = true
	}
	for _, b := range node.Blobs {
		if b.MediaType.IsImage() || b.MediaType.IsSchema1() {
			// This is a child for another operating system. It is fetched when a client asks for it.
			continue
		}
		file := keptFile{storage.Listed, b.Digest}
		mention := v1.Descriptor{MediaType: b.MediaType, Digest: b.Digest, Size: b.Size, Data: b.Data, URLs: b.URLs}
		parts.mentions[file] = append(parts.mentions[file], mention)
		if node.New && (b.Data != nil || len(b.URLs) > 0) {
			parts.onlyHere[file] = true
		}
	}
}
