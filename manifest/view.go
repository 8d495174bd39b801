package manifest

import (
	"bytes"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// view returns an entry of a result as a go-containerregistry value. For an unchanged
// manifest, it returns the caller's own value. For a changed one, it returns a view
// of the exact bytes. Package mutate cannot be used, because it drops unknown fields.
func (s *artifactStore) view(e *entry) (Artifact, error) {
	n := e.node
	if !n.isNew() {
		return lookUp(s, s.artifacts, n.desc.Digest)
	}
	if n.isIndex() {
		index := &indexView{rawView{n}, s, map[v1.Hash]*entry{}}
		for _, child := range n.entries {
			index.entries[child.desc.Digest] = child
		}
		return index, nil
	}
	origin, err := lookUp(s, s.artifacts, n.origin)
	image, ok := origin.(v1.Image)
	if err != nil || !ok {
		return nil, notInImage(n.origin)
	}
	return &imageView{rawView{n}, image, e.config, slices.Collect(n.layers.all())}, nil
}

func (s *artifactStore) indexView(root *entry) (v1.ImageIndex, error) {
	result, err := s.view(root)
	if err != nil {
		return nil, err
	}
	index, ok := result.(v1.ImageIndex)
	if !ok {
		return nil, fmt.Errorf("%w: the index holds an image manifest", ErrInvalid)
	}
	return index, nil
}

type rawView struct{ node *node }

func (v rawView) MediaType() (types.MediaType, error) { return v.node.desc.MediaType, nil }
func (v rawView) Digest() (v1.Hash, error)            { return v.node.desc.Digest, nil }
func (v rawView) Size() (int64, error)                { return v.node.desc.Size, nil }
func (v rawView) RawManifest() ([]byte, error)        { return bytes.Clone(v.node.raw), nil }

type indexView struct {
	rawView
	source  *artifactStore
	entries map[v1.Hash]*entry
}

func (v *indexView) IndexManifest() (*v1.IndexManifest, error) {
	return v1.ParseIndexManifest(bytes.NewReader(v.node.raw))
}

func (v *indexView) Image(digest v1.Hash) (v1.Image, error) { return viewOf[v1.Image](v, digest) }

func (v *indexView) ImageIndex(digest v1.Hash) (v1.ImageIndex, error) {
	return viewOf[v1.ImageIndex](v, digest)
}

// Layer is how go-containerregistry reaches an entry that is not a manifest.
func (v *indexView) Layer(digest v1.Hash) (v1.Layer, error) {
	parent, err := lookUp(v.source, v.source.parents, digest)
	layers, ok := parent.(interface {
		Layer(v1.Hash) (v1.Layer, error)
	})
	if err != nil || !ok {
		return nil, notInImage(digest)
	}
	return layers.Layer(digest)
}

func viewOf[T Artifact](index *indexView, digest v1.Hash) (T, error) {
	var none T
	e := index.entries[digest]
	if e == nil || e.node == nil {
		return none, notInImage(digest)
	}
	artifact, err := index.source.view(e)
	if err != nil {
		return none, err
	}
	if typed, ok := artifact.(T); ok {
		return typed, nil
	}
	return none, notInImage(digest)
}

// An imageView is a clone or an embedded image. Its layers come from origin.
type imageView struct {
	rawView
	origin v1.Image
	config *config // nil if the config is unchanged and was not read
	layers []v1.Descriptor
}

func (v *imageView) Manifest() (*v1.Manifest, error)     { return partial.Manifest(v) }
func (v *imageView) ConfigName() (v1.Hash, error)        { return v.node.config.Digest, nil }
func (v *imageView) ConfigFile() (*v1.ConfigFile, error) { return partial.ConfigFile(v) }

func (v *imageView) RawConfigFile() ([]byte, error) {
	if v.config == nil {
		return v.origin.RawConfigFile()
	}
	return bytes.Clone(v.config.raw), nil
}

func (v *imageView) Layers() ([]v1.Layer, error) {
	layers := make([]v1.Layer, v.node.layers.count)
	for i, desc := range v.layers {
		var err error
		if layers[i], err = v.layer(desc); err != nil {
			return nil, err
		}
	}
	return layers, nil
}

func (v *imageView) LayerByDigest(digest v1.Hash) (v1.Layer, error) {
	if digest == v.node.config.Digest {
		return partial.ConfigLayer(v)
	}
	for _, desc := range v.layers {
		if desc.Digest == digest {
			return v.layer(desc)
		}
	}
	return nil, notInImage(digest)
}

func (v *imageView) LayerByDiffID(diffID v1.Hash) (v1.Layer, error) {
	digest, err := partial.DiffIDToBlob(v, diffID)
	if err != nil {
		return nil, err
	}
	return v.LayerByDigest(digest)
}

func (v *imageView) layer(desc v1.Descriptor) (v1.Layer, error) {
	layer, err := v.origin.LayerByDigest(desc.Digest)
	if err != nil {
		return nil, err
	}
	if mediaType, err := layer.MediaType(); err != nil || mediaType == desc.MediaType {
		return layer, err // The layer is not wrapped, so that remote.Write can still mount it.
	}
	return retypedLayer{layer, desc.MediaType}, nil
}

// A retypedLayer is an embedded layer with its new media type. go-containerregistry
// reads the media type to decide whether to upload a layer.
type retypedLayer struct {
	v1.Layer
	mediaType types.MediaType
}

func (l retypedLayer) MediaType() (types.MediaType, error) { return l.mediaType, nil }
