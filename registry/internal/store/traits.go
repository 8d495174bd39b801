package store

import (
	"context"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Traits are the facts about a store that decide how much work a caller does.
// The zero value is right for any store, at the price of more checks.
type Traits struct {
	// KeepsImagesWhole says that the store refuses a manifest whose parts it
	// lacks, and keeps those parts. An image that it lists is then checked only by a repair.
	KeepsImagesWhole bool
	// ReplacesContent says that a write replaces a damaged copy. A registry accepts content
	// that it believes it has, and keeps its own copy, so a repair must read it again.
	ReplacesContent bool
	// CheapToRead says that reading costs no network traffic. Content is then
	// hashed where otherwise only its size would be compared.
	CheapToRead bool
	// HoldsForeignLayers says that the store is used where the URLs of foreign layers
	// cannot be reached. It gets their bytes, and an image without them is incomplete.
	HoldsForeignLayers bool
}

// HoldsForeignLayer reports whether a store has a foreign layer, or leaves it out
// on purpose. It does not ask a store that need not hold such layers.
func HoldsForeignLayer(ctx context.Context, in Reader, layer v1.Hash) bool {
	if !in.Traits().HoldsForeignLayers {
		return false
	}
	_, err := in.Stat(ctx, Blob, layer)
	return !errors.Is(err, ErrNotFound)
}
