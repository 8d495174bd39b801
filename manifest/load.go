package manifest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"
)

const (
	// maxReads limits the concurrent reads for one index, and the sources that an assembly reads at once.
	maxReads = 64
	// rootDepth is the depth of an image's top manifest or index. Its entries are one level deeper.
	rootDepth = 1
)

// A loader reads the requested parts of an image. It reads each digest once.
type loader struct {
	source Source
	// withConfigs also reads the config of each child that may be for Windows.
	withConfigs bool
	// partial marks a child that cannot be read as absent, and continues.
	partial bool

	nodes   memo[v1.Hash, *node]
	configs memo[v1.Hash, *config]
	// listed counts the entries of all the indexes so far, for the limit maxManifests.
	listed atomic.Int64
	// parsing lets only one document be parsed at a time, because parsing needs many times its size in memory.
	parsing sync.Mutex
}

// root reads the top manifest, and the entries below it for which want is true.
func (l *loader) root(want func(*entry) bool) (*entry, error) {
	raw, err := l.source.Root()
	if err != nil {
		return nil, err
	}
	n, err := parseNode(raw, "")
	if err != nil {
		return nil, err
	}
	root, err := rootEntry(n)
	if err != nil {
		return nil, err
	}
	l.listed.Add(int64(len(n.entries)))
	return root, l.load(root, rootDepth, want)
}

// load reads e, which is at the given depth, and the wanted entries below it.
func (l *loader) load(e *entry, depth int, want func(*entry) bool) error {
	if e.node == nil {
		if err := l.loadManifest(e); err != nil || e.node == nil {
			return err
		}
	}
	if !e.node.isIndex() {
		return l.loadConfig(e)
	}
	if depth > maxNesting {
		return fmt.Errorf("%w: indexes are nested more than %d deep", ErrTooLarge, maxNesting)
	}
	return l.loadEach(e.node.entries, depth+1, want)
}

// loadEach loads the wanted entries, which are all at one depth, concurrently.
func (l *loader) loadEach(entries []*entry, depth int, want func(*entry) bool) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(maxReads)
	for _, child := range entries {
		if failed.Err() == nil && want(child) {
			group.Go(func() error {
				err := l.load(child, depth, want)
				if l.partial && err != nil && !errors.Is(err, ErrTooLarge) && !errors.Is(err, ErrInvalid) {
					child.absent = err
					return nil
				}
				return err
			})
		}
	}
	return group.Wait()
}

func (l *loader) loadManifest(e *entry) error {
	switch mediaType := e.desc.MediaType; {
	case mediaType.IsSchema1():
		return fmt.Errorf("child %s: %w", e.desc.Digest, ErrSchema1)
	case !mediaType.IsImage() && !mediaType.IsIndex():
		return nil // The entry is not a manifest. The index of a build cache, for example, lists layers.
	case e.desc.Size > MaxManifestSize:
		return tooLarge("child "+e.desc.Digest.String(), e.desc.Size, MaxManifestSize)
	}
	shared, err := l.nodes.get(e.desc.Digest, func() (*node, error) {
		raw, err := read(e.desc, l.source.Manifest)
		if err != nil {
			return nil, err
		}
		l.parsing.Lock()
		defer l.parsing.Unlock()
		n, err := parseNode(raw, e.desc.MediaType)
		if err != nil {
			return nil, fmt.Errorf("child %s: %w", e.desc.Digest, err)
		}
		n.desc.Digest = e.desc.Digest // parseNode used SHA-256, but the entry may use another algorithm.
		return n, nil
	})
	if err != nil {
		return err
	}
	// The manifest may have been verified against another entry's descriptor.
	if shared.desc.Size != e.desc.Size {
		return mismatch(e.desc)
	}
	if shared.isIndex() != e.desc.MediaType.IsIndex() {
		return wrongMediaType(e.desc.MediaType, shared.desc.MediaType)
	}
	// An index counts each time that it is listed, because a few small indexes
	// that list each other many times form a huge tree.
	if l.listed.Add(int64(len(shared.entries))) > maxManifests {
		return errTooMany
	}
	e.node = shared.copy()
	return nil
}

func (l *loader) loadConfig(e *entry) error {
	desc := e.node.config
	if !l.withConfigs || e.config != nil || !e.mayBeWindows() || !desc.MediaType.IsConfig() {
		return nil
	}
	var err error
	e.config, err = l.configs.get(desc.Digest, func() (*config, error) {
		raw, err := read(desc, l.source.Config)
		if err != nil {
			return nil, err
		}
		l.parsing.Lock()
		defer l.parsing.Unlock()
		return parseConfig(raw)
	})
	// The config may have been verified against another manifest's descriptor.
	if err == nil && int64(len(e.config.raw)) != desc.Size {
		return mismatch(desc)
	}
	return err
}

func read(desc v1.Descriptor, fetch func(v1.Descriptor) ([]byte, error)) ([]byte, error) {
	raw, err := fetch(desc)
	if err != nil {
		return nil, err
	}
	return raw, verify(desc, raw)
}

// A memo computes one value for each key, once.
type memo[K comparable, T any] struct {
	mu     sync.Mutex
	values map[K]func() (T, error)
}

func (m *memo[K, T]) get(key K, compute func() (T, error)) (T, error) {
	m.mu.Lock()
	value, ok := m.values[key]
	if !ok {
		if m.values == nil {
			m.values = map[K]func() (T, error){}
		}
		value = sync.OnceValues(compute)
		m.values[key] = value
	}
	m.mu.Unlock()
	return value()
}
