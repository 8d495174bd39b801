package store

import (
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/imagename"
)

// Catalog is what a prefix and a path name, as in oci:DIR. It holds images of
// any registry and repository under their own names, and has a store for each repository.
type Catalog interface {
	// Entries returns all that the catalog lists.
	Entries(ctx context.Context) ([]Entry, error)
	// Find returns the one image that a name and a digest mean. Either or both may be zero.
	// Its error is an [ErrNotFound] if no image fits, and an [ErrAmbiguous] if several do.
	Find(ctx context.Context, name imagename.Name, digest v1.Hash) (Entry, error)
	// Source returns the store to read an image from. The name is from Entries or Find.
	Source(name imagename.Name) CatalogReader
	// Target returns the store that lists images under name. fullNames says that
	// the user gave that name, so that a tag alone does not identify an image.
	Target(ctx context.Context, name imagename.Name, fullNames bool) (Target, error)
}

// CatalogReader reads a repository of a [Catalog]. A catalog keeps uncorrected indexes beside
// their corrected images. A copy from it needs them, or it would lose their signatures.
type CatalogReader interface {
	Reader
	// Originals returns the kept indexes whose images are all in root.
	Originals(root *manifest.Node) ([]v1.Hash, error)
}

// Entry is a manifest that a [Catalog] lists.
type Entry struct {
	Descriptor v1.Descriptor
	Name       imagename.Name
	Role       Role
}
