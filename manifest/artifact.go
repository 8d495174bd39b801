package manifest

import (
	"errors"
	"fmt"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Artifact is a [v1.ImageIndex] or a [v1.Image]. remote.Push writes either.
type Artifact interface {
	MediaType() (types.MediaType, error)
	Digest() (v1.Hash, error)
	Size() (int64, error)
	RawManifest() ([]byte, error)
}

// Rewrite returns the corrected index, ready for remote.WriteIndex, and the
// plan that led to it. With nothing to change it returns index itself.
//
// The error is a [*RefusedError] where nothing matched or the relabel is unsafe.
func Rewrite(index v1.ImageIndex, opts Options) (v1.ImageIndex, *Plan, error) {
	store := newArtifactStore()
	r, err := rewrite(artifactSource{store, index}, opts)
	if err != nil {
		return nil, nil, err
	}
	result, err := store.indexView(r.root)
	if err != nil {
		return nil, nil, err
	}
	return result, r.finalPlan(), nil
}

// RewriteImage is [Rewrite] for a single manifest. The result is a
// [v1.ImageIndex] if Options.Map cloned the image, and a [v1.Image] otherwise.
func RewriteImage(image v1.Image, opts Options) (Artifact, *Plan, error) {
	store := newArtifactStore()
	r, err := rewrite(artifactSource{store, image}, opts)
	if err != nil {
		return nil, nil, err
	}
	result, err := store.view(r.root)
	if err != nil {
		return nil, nil, err
	}
	return result, r.finalPlan(), nil
}

// NewSource reads a [v1.ImageIndex] or a [v1.Image].
func NewSource(top Artifact) Source { return artifactSource{newArtifactStore(), top} }

type artifactSource struct {
	*artifactStore
	top Artifact
}

// An artifactStore remembers where each digest is listed, because
// go-containerregistry gives access to content only through its parent.
type artifactStore struct {
	mu        sync.Mutex
	artifacts map[v1.Hash]Artifact      // by their own digest
	parents   map[v1.Hash]v1.ImageIndex // by the digest of an entry
	owners    map[v1.Hash]v1.Image      // by the digest of a config
}

func newArtifactStore() *artifactStore {
	return &artifactStore{artifacts: map[v1.Hash]Artifact{}, parents: map[v1.Hash]v1.ImageIndex{}, owners: map[v1.Hash]v1.Image{}}
}

func (s artifactSource) Root() ([]byte, error) {
	if s.top == nil { // Root may run in one of our goroutines, where the caller cannot recover from a panic
		return nil, errors.New("the image or index is nil")
	}
	raw, err := s.top.RawManifest()
	if err != nil {
		return nil, err
	}
	s.remember(s.top, describe("", raw).Digest, raw)
	return raw, nil
}

func (s *artifactStore) Manifest(desc v1.Descriptor) ([]byte, error) {
	parent, err := lookUp(s, s.parents, desc.Digest)
	if err != nil {
		return nil, err
	}
	var child Artifact
	if desc.MediaType.IsIndex() {
		child, err = parent.ImageIndex(desc.Digest)
	} else {
		child, err = parent.Image(desc.Digest)
	}
	if err != nil {
		return nil, err
	}
	raw, err := child.RawManifest()
	if err != nil {
		return nil, err
	}
	s.remember(child, desc.Digest, raw)
	return raw, nil
}

func (s *artifactStore) Config(desc v1.Descriptor) ([]byte, error) {
	owner, err := lookUp(s, s.owners, desc.Digest)
	if err != nil {
		return nil, err
	}
	return owner.RawConfigFile()
}

func (s *artifactStore) remember(artifact Artifact, digest v1.Hash, raw []byte) {
	n, err := parseNode(raw, "")
	if err != nil {
		return // The loader parses raw next, and reports the error.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.artifacts[digest] = artifact
	switch artifact := artifact.(type) {
	case v1.ImageIndex:
		for _, e := range n.entries {
			s.parents[e.desc.Digest] = artifact
		}
	case v1.Image:
		s.owners[n.config.Digest] = artifact
	}
}

func lookUp[T Artifact](s *artifactStore, in map[v1.Hash]T, digest v1.Hash) (T, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := in[digest]
	if !ok {
		return found, notInImage(digest)
	}
	return found, nil
}

func notInImage(digest v1.Hash) error { return fmt.Errorf("%s is not part of the image", digest) }
