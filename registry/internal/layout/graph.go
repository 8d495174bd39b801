package layout

import (
	"encoding/json"
	"errors"
	"io/fs"
	"regexp"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/internal/tree"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
)

// A need is how images use a blob.
type need struct {
	size int64
	// layer is set if it is nothing but a layer, and foreign if it also has URLs wherever it is listed.
	layer, foreign bool
}

// A looseDescriptor has the fields that a walk needs. v1.Descriptor would
// refuse a whole manifest for one odd field or an unknown algorithm, and the
// blobs of that image would then look unused.
type looseDescriptor struct {
	Digest string
	Size   int64
	URLs   []string
}

// digestSyntax is from the image specification. No path matches it.
var digestSyntax = regexp.MustCompile(`^([a-z0-9]+(?:[+._-][a-z0-9]+)*):([a-zA-Z0-9=_-]+)$`)

// digest returns false unless the descriptor's digest is well-formed.
func (d looseDescriptor) digest() (v1.Hash, bool) {
	parts := digestSyntax.FindStringSubmatch(d.Digest)
	if parts == nil {
		return v1.Hash{}, false
	}
	return v1.Hash{Algorithm: parts[1], Hex: parts[2]}, true
}

// walk reads the roots and the manifests below them, each once.
// visit gets a manifest's bytes, and returns the children to read.
//
// It needs no whole image, because a layout may hold a part of one, or another
// tool's artifact. The bytes are nil for a manifest that is absent or too large.
func walk(in layoutfs.Reader, roots []v1.Hash, visit func(digest v1.Hash, raw []byte) []v1.Hash) error {
	itself := func(digest v1.Hash) v1.Hash { return digest }
	return tree.Walk(roots, itself, func(digest v1.Hash) ([]v1.Hash, error) {
		if !digestSyntax.MatchString(digest.String()) {
			return nil, nil
		}
		raw, err := layoutfs.ReadFile(in, layoutfs.BlobName(digest), manifest.MaxManifestSize)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, manifest.ErrTooLarge) {
			return nil, err
		}
		return visit(digest, raw), nil
	})
}

// needsOf returns the entries and every blob that they lead to. It passes over
// a manifest that is absent.
func needsOf(in layoutfs.Reader, entries ...v1.Descriptor) (map[v1.Hash]need, error) {
	needs := map[v1.Hash]need{}
	add := func(layer bool, descs ...looseDescriptor) (digests []v1.Hash) {
		for _, desc := range descs {
			digest, ok := desc.digest()
			if !ok {
				continue
			}
			n := need{size: desc.Size, layer: layer, foreign: layer && len(desc.URLs) > 0}
			if before, ok := needs[digest]; ok {
				n.layer = n.layer && before.layer
				n.foreign = n.foreign && before.foreign
			}
			needs[digest] = n
			digests = append(digests, digest)
		}
		return digests
	}
	var roots []v1.Hash
	for _, entry := range entries {
		roots = append(roots, add(false, looseDescriptor{Digest: entry.Digest.String(), Size: entry.Size})...)
	}
	err := walk(in, roots, func(_ v1.Hash, raw []byte) []v1.Hash {
		var doc struct {
			Manifests, Layers, Blobs []looseDescriptor
			Config                   looseDescriptor
		}
		_ = json.Unmarshal(raw, &doc) // fields of the wrong type are skipped, and the rest are still read
		add(false, doc.Config)
		add(true, slices.Concat(doc.Layers, doc.Blobs)...)
		return add(false, doc.Manifests...)
	})
	if err != nil {
		return nil, err
	}
	return needs, nil
}
