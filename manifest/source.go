package manifest

import (
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// The limits of an image. Past one of them, functions fail with [ErrTooLarge].
const (
	// MaxManifestSize is the largest size of a manifest or an index, in bytes.
	MaxManifestSize = 4 << 20

	maxConfigSize = 16 << 20
	maxClonesSize = 256 << 20
	maxManifests  = 10_000
	maxNesting    = 8
)

// Errors about content, for [errors.Is].
var (
	// ErrTooLarge means that content exceeds a limit: a manifest of 4 MiB, a config
	// of 16 MiB, 10,000 manifests in an image, indexes nested 8 deep, or
	// 256 MiB of new manifests and configs for clones.
	ErrTooLarge = errors.New("too large")
	// ErrInvalid means that content is malformed, or does not match its digest or size.
	ErrInvalid = errors.New("invalid content")
	// ErrSchema1 means that an image is in Docker's retired schema 1 format,
	// which has no os.version.
	ErrSchema1 = errors.New("the image is in Docker's retired schema 1 format")
)

// Source provides the manifests and configs of one image. Its methods are
// called from several goroutines, and what they return is verified.
//
// [NewSource] makes one from a go-containerregistry index or image.
type Source interface {
	// Root returns the top manifest or index.
	Root() ([]byte, error)
	// Manifest returns a manifest or index that an index lists.
	Manifest(v1.Descriptor) ([]byte, error)
	// Config returns the config of a manifest that was returned before.
	Config(v1.Descriptor) ([]byte, error)
}

// Node is a manifest or index of a result, with all that must be stored
// before it. Nodes are shared and must not be modified.
type Node struct {
	// Descriptor has the media type, size and digest of Raw.
	Descriptor v1.Descriptor
	Raw        []byte
	// New is set where the source has no such manifest, so that no signature covers it.
	New bool
	// Children are the manifests that an index lists.
	Children []*Node
	// Blobs are the config and the layers, without those that stay foreign.
	// Data is set where the content is in memory, as a clone's config is. URLs
	// say where else to look when the source lacks the blob.
	Blobs []v1.Descriptor
	// Foreign are the layers that the manifest leaves at outside URLs.
	Foreign []v1.Descriptor
}
