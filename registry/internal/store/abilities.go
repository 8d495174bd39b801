package store

import (
	"context"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/imagename"
)

// The interfaces in this file are optional. A caller asks a store for the one
// that it needs, and does without it if the store lacks it.

// Fetcher can do the parts of Resolve separately, to save round trips.
type Fetcher interface {
	// Peek is Resolve, but its [ErrNotFound] may be wrong. Fetch confirms that.
	Peek(ctx context.Context, tagOrDigest string) (v1.Descriptor, error)
	// Fetch is Resolve with Data set, if the data matches the digest.
	Fetch(ctx context.Context, tagOrDigest string) (v1.Descriptor, error)
}

// Mounter can take a blob from another repository of the same host.
type Mounter interface {
	// MountBlob uploads the content if the mount is refused.
	MountBlob(ctx context.Context, content *blob.Content, fromRepository string) error
}

// NewChecker can tell that its repository does not exist yet.
type NewChecker interface {
	// IsNew is false if the store cannot tell.
	IsNew(ctx context.Context) bool
}

// ReferrerLister can list the manifests that name a subject.
type ReferrerLister interface {
	// Referrers sets complete unless there may be more under the fallback tag.
	Referrers(ctx context.Context, subject v1.Hash) (found []v1.Descriptor, complete bool, err error)
}

// Committer is a target whose tags are written all at once, when the call ends.
type Committer interface {
	// Outdated reports whether the store must be written again, although it may have every image.
	Outdated() bool
	// CommitError returns why the tags that the store was given were not written, or nil.
	CommitError() error
	// UnchangedError is CommitError for an image that seemed complete and was not
	// given to the store. The commit may have found a fault in that image.
	UnchangedError(image v1.Hash) error
}

// TagSharer is a target in which the images of different repositories compete for one tag.
type TagSharer interface {
	// Replaces names the images of other repositories that writing a tag would replace.
	Replaces(tag string) []imagename.Name
}

// DockerLister may have Docker's manifest.json, which names one child of each image.
type DockerLister interface {
	// WritesDockerList reports whether writing a tag also writes that file.
	WritesDockerList() bool
	// DockerChild returns the child that the file names for the image root, which
	// has this tag or none. The error says what is wrong with the file. Both
	// are zero where there is nothing to name: in a folder, or for an artifact.
	DockerChild(tag string, root v1.Hash) (v1.Hash, error)
}

// Export may hold only some children of an index. containerd and Docker export
// only the platforms that were pulled.
type Export interface {
	// Partial says which children of root are there. It returns nil if all of them are, or none.
	Partial(ctx context.Context, root v1.Hash) *Partial
	// WithoutAbsentAttestations returns an index without the attestations that the
	// store lacks, and whether there were any. The store can then read that index.
	WithoutAbsentAttestations(ctx context.Context, root v1.Hash) (v1.Hash, bool)
}

// Partial is the part of an index that an [Export] holds.
type Partial struct {
	// Children are the images that are there with all their blobs.
	Children []v1.Hash
	// Select has the Platforms that take just those children. It has none if no filters can do that.
	Select manifest.Options
}

// Increment may lack layers on purpose, because an earlier store holds them.
type Increment interface {
	// LeftOut returns nil unless the layer was left out and no other source of the call holds it.
	LeftOut(ctx context.Context, digest v1.Hash) *LeftOutError
}
