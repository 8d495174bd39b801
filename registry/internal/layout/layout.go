// Package layout reads and writes OCI image layouts, as folders and as tar
// archives. Blobs land one by one, and names all at once when a writer
// commits, so a reader sees the old layout or the whole new one.
package layout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
)

// Errors for [errors.Is].
var (
	ErrInvalid = errors.New("not an OCI index")
	// ErrTaken is a name that another writer took after this one had looked.
	ErrTaken = errors.New("another writer has taken the name")
)

const (
	maxIndex = 256 << 20
	marker   = `{"imageLayoutVersion":"` + specs.ImageLayoutVersion + `"}`
)

// A medium is where a layout's files are. Names use forward slashes.
type medium interface {
	// open returns a file and its size, or an error that is [fs.ErrNotExist].
	open(name string) (io.ReadSeekCloser, int64, error)
	// put stores a file whole or not at all.
	put(ctx context.Context, name string, content io.Reader) error
	// commit replaces index.json by what update makes of the current one.
	commit(ctx context.Context, update func(*Index) error) error
	close()
}

// Layout is an open layout. Its methods may be called concurrently.
type Layout struct {
	medium medium
	// Exists says whether the layout was there when it was opened.
	Exists bool

	mu      sync.Mutex
	index   *Index // with the pending names
	pending []naming
}

type naming struct {
	desc      v1.Descriptor
	noClobber bool
}

// OpenFolder opens the layout in dir, which need not exist.
func OpenFolder(dir string) (*Layout, error) { return open(&folder{dir: dir}) }

// OpenArchive opens the layout in a tar file, which need not exist. With write
// set it waits for other writers and keeps them out until it is closed.
func OpenArchive(ctx context.Context, file string, write bool) (*Layout, error) {
	a, err := openArchive(ctx, file, write)
	if err != nil {
		return nil, err
	}
	return open(a)
}

func open(m medium) (*Layout, error) {
	index, exists, err := readIndex(m)
	if err != nil {
		m.close()
		return nil, err
	}
	return &Layout{medium: m, index: index, Exists: exists}, nil
}

func readIndex(m medium) (index *Index, exists bool, err error) {
	data, err := readFile(m, specs.ImageIndexFile, maxIndex)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, false, err
	}
	if index, err = ParseIndex(data); err != nil {
		return nil, false, fmt.Errorf("%s is %w", specs.ImageIndexFile, err)
	}
	return index, data != nil, nil
}

func readFile(m medium, name string, limit int64) ([]byte, error) {
	file, size, err := m.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", name, limit>>20)
	}
	return io.ReadAll(file)
}

func blobName(digest v1.Hash) string {
	return path.Join(specs.ImageBlobsDir, digest.Algorithm, digest.Hex)
}

// Entries returns the entries of index.json.
func (l *Layout) Entries() []v1.Descriptor {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.index.Entries()
}

// Find is [Index.Find] on index.json.
func (l *Layout) Find(like v1.Descriptor) []v1.Descriptor {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.index.Find(like)
}

// Blob opens a blob, unverified, and gives its size.
func (l *Layout) Blob(digest v1.Hash) (io.ReadSeekCloser, int64, error) {
	return l.medium.open(blobName(digest))
}

// PutBlob stores content, which fails to read to its end unless it is right.
func (l *Layout) PutBlob(ctx context.Context, digest v1.Hash, content io.Reader) error {
	return l.medium.put(ctx, blobName(digest), content)
}

// Name lists desc in index.json from the next commit on. With noClobber that
// commit fails if the name has come to stand for another digest.
func (l *Layout) Name(desc v1.Descriptor, noClobber bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.index.Put(desc)
	l.pending = append(l.pending, naming{desc, noClobber})
}

// Commit makes the new names visible, beside those that other writers added
// meanwhile. All that is left to do after it is to close the layout.
func (l *Layout) Commit(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) == 0 {
		return nil
	}
	// Images finish in any order, and the same input should give the same bytes.
	slices.SortStableFunc(l.pending, func(a, b naming) int {
		return cmp.Compare(keysOf(a.desc)[0].value, keysOf(b.desc)[0].value)
	})
	return l.medium.commit(ctx, func(index *Index) error {
		for _, n := range l.pending {
			if n.noClobber && slices.ContainsFunc(index.Find(n.desc), func(d v1.Descriptor) bool { return d.Digest != n.desc.Digest }) {
				return fmt.Errorf("%w %s", ErrTaken, keysOf(n.desc)[0].value)
			}
			index.Put(n.desc)
		}
		return nil
	})
}

// Close releases files and locks. It commits nothing.
func (l *Layout) Close() { l.medium.close() }
