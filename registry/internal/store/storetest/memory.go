// Package storetest has the conformance suite for stores, a store in memory, and small images.
package storetest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// Host is a registry in memory. It records each call as "METHOD repository identifier".
type Host struct {
	Name string
	// Before, if set, runs before each call, and may block or fail it.
	Before func(ctx context.Context, call string) error

	mu      sync.Mutex
	content map[string][]byte // by repository and digest
	tags    map[string]v1.Hash
	calls   []string
}

// NewHost returns an empty host.
func NewHost(name string) *Host {
	return &Host{Name: name, content: map[string][]byte{}, tags: map[string]v1.Hash{}}
}

// Calls returns the calls that start with prefix.
func (h *Host) Calls(prefix string) (calls []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, call := range h.calls {
		if strings.HasPrefix(call, prefix) {
			calls = append(calls, call)
		}
	}
	return calls
}

// Repository returns one of the host's stores.
func (h *Host) Repository(name string) *Store { return &Store{h, name} }

// Store is a [store.Target], a [store.Mounter] and a [store.NewChecker]. Like a
// registry, it refuses a manifest whose parts it lacks.
type Store struct {
	host *Host
	name string
}

// Set replaces the content under a digest, without any check. nil deletes it.
func (s *Store) Set(digest v1.Hash, data []byte) {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	s.host.content[s.name+" "+digest.String()] = data
}

// Get returns the content under a digest, or nil.
func (s *Store) Get(digest v1.Hash) []byte {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	return s.host.content[s.name+" "+digest.String()]
}

// Seed stores an image from [Image] or [Index], and tags it unless tag is "".
func (s *Store) Seed(tag string, node *manifest.Node) *manifest.Node {
	for _, desc := range node.Blobs {
		s.Set(desc.Digest, []byte(desc.Annotations[contentAnnotation]))
	}
	for _, child := range node.Children {
		s.Seed("", child)
	}
	s.setManifest(tag, node)
	return node
}

func (s *Store) setManifest(tag string, node *manifest.Node) {
	s.Set(node.Descriptor.Digest, node.Raw)
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	s.host.tags[s.name+" "+tag] = node.Descriptor.Digest
}

func (s *Store) record(ctx context.Context, method, identifier string) error {
	call := method + " " + s.name + " " + identifier
	s.host.mu.Lock()
	s.host.calls = append(s.host.calls, call)
	s.host.mu.Unlock()
	if s.host.Before != nil {
		return s.host.Before(ctx, call)
	}
	return nil
}

func (s *Store) read(ctx context.Context, method string, digest v1.Hash) ([]byte, error) {
	if err := s.record(ctx, method, digest.String()); err != nil {
		return nil, err
	}
	if data := s.Get(digest); data != nil {
		return data, nil
	}
	return nil, fmt.Errorf("%w: %s", store.ErrNotFound, digest)
}

// Location implements [store.Reader].
func (s *Store) Location() store.Location {
	return store.Location{Host: s.host.Name, Repository: s.name}
}

// Traits implements [store.Reader]. They are those of a registry.
func (s *Store) Traits() store.Traits { return store.Traits{KeepsImagesWhole: true} }

// Resolve implements [store.Reader].
func (s *Store) Resolve(ctx context.Context, tagOrDigest string) (v1.Descriptor, error) {
	if err := s.record(ctx, "Resolve", tagOrDigest); err != nil {
		return v1.Descriptor{}, err
	}
	digest, err := v1.NewHash(tagOrDigest)
	if err != nil {
		s.host.mu.Lock()
		digest = s.host.tags[s.name+" "+tagOrDigest]
		s.host.mu.Unlock()
	}
	if s.Get(digest) == nil {
		return v1.Descriptor{}, store.ErrNotFound
	}
	return v1.Descriptor{Digest: digest}, nil
}

// Stat implements [store.Reader].
func (s *Store) Stat(ctx context.Context, _ store.Kind, digest v1.Hash) (int64, error) {
	data, err := s.read(ctx, "Stat", digest)
	return int64(len(data)), err
}

// ReadManifest implements [store.Reader].
func (s *Store) ReadManifest(ctx context.Context, digest v1.Hash) ([]byte, error) {
	return s.read(ctx, "ReadManifest", digest)
}

// OpenBlob implements [store.Reader].
func (s *Store) OpenBlob(ctx context.Context, desc v1.Descriptor, offset int64) (io.ReadCloser, error) {
	data, err := s.read(ctx, "OpenBlob", desc.Digest)
	if err == nil && int64(len(data)) != desc.Size {
		err = blob.Corrupt(desc.Digest)
	}
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(data[offset:])), nil
}

// PutBlob implements [store.Writer].
func (s *Store) PutBlob(ctx context.Context, content *blob.Content) error {
	if err := s.record(ctx, "PutBlob", content.Descriptor.Digest.String()); err != nil {
		return err
	}
	data, err := content.ReadAll(ctx)
	if err == nil {
		s.Set(content.Descriptor.Digest, data)
	}
	return err
}

// MountBlob implements [store.Mounter].
func (s *Store) MountBlob(ctx context.Context, content *blob.Content, from string) error {
	digest := content.Descriptor.Digest
	data := s.host.Repository(from).Get(digest)
	if data == nil {
		return s.PutBlob(ctx, content)
	}
	s.Set(digest, data)
	return s.record(ctx, "MountBlob", digest.String())
}

// IsNew implements [store.NewChecker].
func (s *Store) IsNew(ctx context.Context) bool {
	return s.record(ctx, "IsNew", "") == nil && len(s.host.Calls("PutManifest "+s.name+" ")) == 0
}

// PutManifest implements [store.Writer].
func (s *Store) PutManifest(ctx context.Context, node *manifest.Node) error {
	return s.Tag(ctx, store.Tagging{Node: node})
}

// Tag implements [store.Target].
func (s *Store) Tag(ctx context.Context, tagging store.Tagging) error {
	node, err := tagging.NodeFor(ctx, s)
	if node == nil || err != nil {
		return err
	}
	if err := s.record(ctx, "PutManifest", node.Descriptor.Digest.String()); err != nil {
		return err
	}
	var doc struct {
		Config            *v1.Descriptor
		Layers, Manifests []v1.Descriptor
	}
	if err := json.Unmarshal(node.Raw, &doc); err != nil {
		return err
	}
	parts := append(doc.Layers, doc.Manifests...) //nolint:gocritic // doc is not used again
	if doc.Config != nil {
		parts = append(parts, *doc.Config)
	}
	for _, part := range parts {
		if s.Get(part.Digest) == nil {
			return fmt.Errorf("%w: %s", store.ErrBlobUnknown, part.Digest)
		}
	}
	s.setManifest(tagging.Tag, node)
	return nil
}

// contentAnnotation holds the content of a blob in a [manifest.Node], for Seed. It is not in the manifest.
const contentAnnotation = "content"

// Digest returns the digest of a text.
func Digest(content string) v1.Hash { return store.Describe([]byte(content)).Digest }

// Image returns an image with these layers, and a config of its own.
func Image(layers ...string) *manifest.Node { return Artifact(nil, "", layers...) }

// Artifact is Image with an artifact type and a subject, which may be empty and nil.
func Artifact(subject *manifest.Node, artifactType string, layers ...string) *manifest.Node {
	m := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, ArtifactType: artifactType}
	if subject != nil {
		m.Subject = &subject.Descriptor
	}
	var blobs []v1.Descriptor
	for i, content := range append([]string{fmt.Sprintf(`{"layers":%q}`, Digest(fmt.Sprint(layers)))}, layers...) {
		desc := v1.Descriptor{MediaType: types.OCILayer, Digest: Digest(content), Size: int64(len(content))}
		if i == 0 {
			desc.MediaType = types.OCIConfigJSON
			m.Config = desc
		} else {
			m.Layers = append(m.Layers, desc)
		}
		desc.Annotations = map[string]string{contentAnnotation: content}
		blobs = append(blobs, desc)
	}
	raw, _ := json.Marshal(m) // a manifest always encodes
	return &manifest.Node{Descriptor: describe(m.MediaType, raw), Raw: raw, Blobs: blobs}
}

// Index returns an index of the children.
func Index(children ...*manifest.Node) *manifest.Node {
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	for _, child := range children {
		index.Manifests = append(index.Manifests, child.Descriptor)
	}
	raw, _ := json.Marshal(index) // an index always encodes
	return &manifest.Node{Descriptor: describe(index.MediaType, raw), Raw: raw, Children: children}
}

func describe(mediaType types.MediaType, raw []byte) v1.Descriptor {
	return v1.Descriptor{MediaType: mediaType, Digest: Digest(string(raw)), Size: int64(len(raw))}
}
