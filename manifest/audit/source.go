package audit

import (
	"crypto/sha256"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/winmirror/winmirror/manifest"
)

// A cachedSource reads each part of an image once, for several checks and rewrites.
type cachedSource struct {
	source manifest.Source
	root   func() ([]byte, error)

	mu    sync.Mutex
	parts map[partKey]func() ([]byte, error)
}

type partKey struct {
	digest v1.Hash
	// confirmation is set for the answer to whether the registry still has the part.
	confirmation bool
}

func newCachedSource(source manifest.Source) *cachedSource {
	return &cachedSource{source: source, root: sync.OnceValues(source.Root), parts: map[partKey]func() ([]byte, error){}}
}

func (s *cachedSource) Root() ([]byte, error) { return s.root() }

func (s *cachedSource) Manifest(desc v1.Descriptor) ([]byte, error) {
	return s.once(partKey{digest: desc.Digest}, func() ([]byte, error) { return s.source.Manifest(desc) })
}

func (s *cachedSource) Config(desc v1.Descriptor) ([]byte, error) {
	return s.once(partKey{digest: desc.Digest}, func() ([]byte, error) { return s.source.Config(desc) })
}

// confirm checks that the registry still has a child, if the source may have read it from a cache. See [Reader].
func (s *cachedSource) confirm(child v1.Descriptor) error {
	cached, ok := s.source.(interface{ Confirm(v1.Descriptor) error })
	if !ok {
		return nil
	}
	_, err := s.once(partKey{child.Digest, true}, func() ([]byte, error) { return nil, cached.Confirm(child) })
	return err
}

func (s *cachedSource) once(key partKey, fetch func() ([]byte, error)) ([]byte, error) {
	s.mu.Lock()
	read := s.parts[key]
	if read == nil {
		read = sync.OnceValues(fetch)
		s.parts[key] = read
	}
	s.mu.Unlock()
	return read()
}

// A place is a repository, at its own registry or in the mirror.
type place struct {
	repository string
	inMirror   bool
}

// sharedSources lets the tags of a repository that name one image share their reads.
type sharedSources struct {
	recent *lru.Cache[sourceKey, *cachedSource]
}

type sourceKey struct {
	place
	root [sha256.Size]byte
}

// maxSharedSources bounds the memory. The tags of a repository are read one after another, so few are needed.
const maxSharedSources = 256

func newSharedSources() *sharedSources {
	recent, _ := lru.New[sourceKey, *cachedSource](maxSharedSources) // it only refuses a size below 1
	return &sharedSources{recent}
}

func (s *sharedSources) share(at place, source manifest.Source) *cachedSource {
	own := newCachedSource(source)
	root, err := own.Root()
	if err != nil {
		return own // the caller gets the same error from own.Root
	}
	if earlier, found, _ := s.recent.PeekOrAdd(sourceKey{at, sha256.Sum256(root)}, own); found {
		return earlier
	}
	return own
}
