package registry

import (
	"context"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
)

// A store is one repository: of a registry, or within a layout or archive.
// What it reads is not yet verified. What is missing is an errNotFound.
type store interface {
	place() place

	// resolve finds the manifest that a tag or digest names. The descriptor
	// has its digest, its Data where finding it meant reading it, and the
	// annotations of a layout's entry.
	resolve(ctx context.Context, identifier string) (v1.Descriptor, error)
	// fetch is resolve for a caller that will read the manifest next.
	fetch(ctx context.Context, identifier string) (v1.Descriptor, error)
	readManifest(ctx context.Context, digest v1.Hash) ([]byte, error)
	readBlob(ctx context.Context, desc v1.Descriptor, offset int64) (io.ReadCloser, error)
	// referrers lists the manifests whose subject is digest. Without indexed,
	// there may be more under the fallback tag.
	referrers(ctx context.Context, digest v1.Hash) (found []v1.Descriptor, indexed bool, err error)

	hasManifest(ctx context.Context, desc v1.Descriptor) (bool, error)
	hasBlob(ctx context.Context, desc v1.Descriptor) (bool, error)
	// putBlob mounts from another repository of the same site, if one is given and it can.
	putBlob(ctx context.Context, content *blob.Content, mountFrom string) error
	putManifest(ctx context.Context, node *manifest.Node) error
	// displaced names the images of other repositories that writing a tag would replace.
	displaced(tag string) []string
	// publish is putManifest for the top of an image, under a tag unless that is "".
	publish(ctx context.Context, node *manifest.Node, tag string, as role) error
}

// readVerified is readManifest with the digest checked.
func readVerified(ctx context.Context, s store, digest v1.Hash) ([]byte, error) {
	raw, err := s.readManifest(ctx, digest)
	if err == nil && !blob.Matches(digest, raw) {
		return nil, blob.Corrupt(digest)
	}
	return raw, err
}

// A place says which stores share content. Those of one site can mount from
// each other. A layout has one set of blobs, and so no repository.
type place struct{ site, repository string }

// A role is why a manifest is listed in a layout. Registries keep no such record.
type role string

const (
	asImage role = "image"
	// asAttachment is a signature or a list of referrers.
	asAttachment role = "attachment"
	// asOriginal is the source's own index, kept for the signatures that name it.
	asOriginal role = "original"
)
