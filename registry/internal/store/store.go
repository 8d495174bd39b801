// Package store defines a store: one repository of a registry, or one
// repository's part of a layout or archive. It has no implementation.
package store

import (
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
)

// Reader is a store that can be read. It does not verify the content. Missing
// content is an [ErrNotFound].
type Reader interface {
	Location() Location
	Traits() Traits
	// Resolve finds the manifest that a tag or digest names. The descriptor has
	// the digest, and has Data if the store had to read the manifest.
	Resolve(ctx context.Context, tagOrDigest string) (v1.Descriptor, error)
	// Stat returns the size of stored content, or [UnknownSize].
	Stat(ctx context.Context, kind Kind, digest v1.Hash) (int64, error)
	ReadManifest(ctx context.Context, digest v1.Hash) ([]byte, error)
	OpenBlob(ctx context.Context, desc v1.Descriptor, offset int64) (io.ReadCloser, error)
}

// Writer is a store that also takes content, by digest.
type Writer interface {
	Reader
	PutBlob(ctx context.Context, content *blob.Content) error
	PutManifest(ctx context.Context, node *manifest.Node) error
}

// Target is a store that also takes tags.
type Target interface {
	Writer
	// Tag stores a manifest and lists it. What the manifest needs is already stored.
	Tag(ctx context.Context, tagging Tagging) error
}

// Kind tells manifests from blobs, which registries keep under separate routes.
type Kind int

// The kinds of content.
const (
	Blob Kind = iota
	Manifest
)

// UnknownSize is the size of content that a store has but gives no size for.
const UnknownSize = -1

// Location identifies the content that a store has. Repositories with the same
// Host can mount each other's blobs. For a layout, Host is its path and
// Repository is empty, because all its images share one set of blobs.
type Location struct{ Host, Repository string }

// ReadManifest reads a manifest and verifies its digest.
func ReadManifest(ctx context.Context, from Reader, digest v1.Hash) (raw []byte, err error) {
	err = RetryCorrupt(func() error {
		if raw, err = from.ReadManifest(ctx, digest); err == nil && !blob.Matches(digest, raw) {
			return blob.Corrupt(digest)
		}
		return err
	})
	return raw, err
}

// ReadBlob reads a small blob and verifies it. The caller has bounded its size.
func ReadBlob(ctx context.Context, content *blob.Content) (data []byte, err error) {
	err = RetryCorrupt(func() error {
		data, err = content.ReadAll(ctx)
		return err
	})
	return data, err
}
