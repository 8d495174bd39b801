package storage

import (
	"os"
	"regexp"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/rogpeppe/go-internal/robustio"
)

var blobName = regexp.MustCompile(`^sha\d+-[0-9a-f]{64,}$`)

// nameOf returns the file name of a blob. It has no colon, because Windows allows none.
// The name is safe in a path, because parsing a v1.Hash has checked its characters.
func nameOf(digest v1.Hash) string { return digest.Algorithm + "-" + digest.Hex }

// OpenBlob opens a stored blob. It returns nil if no blob of that digest and size
// can be read. written is zero unless the file was written to since its last use.
func (s *Storage) OpenBlob(desc v1.Descriptor) (_ *os.File, written time.Time) {
	f, err := os.Open(s.blobs.path(nameOf(desc.Digest)))
	if err != nil {
		return nil, written
	}
	info, err := f.Stat()
	if err != nil || info.Size() != desc.Size {
		f.Close()
		return nil, written
	}
	// UseBlob sets a time in whole milliseconds. Any finer time is from a write.
	if modified := info.ModTime(); !modified.Equal(modified.Truncate(touchPrecision)) {
		written = modified
	}
	return f, written
}

// UseBlob marks a blob as used. That replaces the file's modification time, so no process
// can see an earlier write any more. The caller must therefore have verified the blob.
func (s *Storage) UseBlob(desc v1.Descriptor) { s.blobs.touch(nameOf(desc.Digest)) }

// HasBlob reports whether a blob of that digest and size is stored.
func (s *Storage) HasBlob(desc v1.Descriptor) bool {
	info, err := os.Stat(s.blobs.path(nameOf(desc.Digest)))
	return err == nil && info.Size() == desc.Size
}

// RemoveBlob removes a blob that is damaged.
func (s *Storage) RemoveBlob(desc v1.Descriptor) {
	if os.Remove(s.blobs.path(nameOf(desc.Digest))) == nil {
		s.blobs.size.Add(-desc.Size)
	}
}

// relistAfter is how many bytes of a blob are written before the folder is listed
// again, to see what other processes have written meanwhile.
const relistAfter = 16 << 20

// NewBlob is a blob that is being written. It can be read meanwhile, and after Commit.
type NewBlob struct {
	storage *Storage
	desc    v1.Descriptor
	written int64
	// relistAt is the size at which the folder is next listed.
	relistAt int64
	temp     string // empty after Commit
	file     *os.File
}

// CreateBlob claims the space for a blob. It evicts nothing, because the download may
// fail: the stored blobs are needed most while the upstream is down.
func (s *Storage) CreateBlob(desc v1.Descriptor) (*NewBlob, error) {
	if err := s.setUpIfEmptied(); err != nil {
		return nil, err
	}
	s.evicting.Lock()
	defer s.evicting.Unlock()
	if err := s.checkRoom(desc.Size); err != nil {
		return nil, err
	}
	f, err := s.createTemp(desc.Size)
	if err != nil {
		return nil, err
	}
	return &NewBlob{storage: s, desc: desc, temp: f.Name(), file: f}, nil
}

// Write appends p, and evicts only as many blobs as p needs. Only one goroutine may write.
func (b *NewBlob) Write(p []byte) (int, error) {
	s := b.storage
	size := int64(len(p))
	if b.written >= b.relistAt || !s.hasRoom(size) {
		if err := s.makeRoom(size); err != nil {
			return 0, err
		}
		b.relistAt = b.written + relistAfter
	}
	err := s.retryIfFull(size, b.desc.Size-b.written, func() error {
		_, err := s.writeAt(b.file, p, b.written)
		return err
	})
	if err != nil {
		return 0, err
	}
	b.written += size
	s.incoming.size.Add(size)
	return len(p), nil
}

// ReadAt reads what has been written.
func (b *NewBlob) ReadAt(p []byte, offset int64) (int, error) { return b.file.ReadAt(p, offset) }

// Commit stores the blob, which the caller has verified. It does not wait for
// the disk, so a process must verify the blobs that it did not write itself.
func (b *NewBlob) Commit() error {
	s := b.storage
	name := nameOf(b.desc.Digest)
	// A listing during the rename would count the blob twice, or not at all.
	s.evicting.Lock()
	defer s.evicting.Unlock()
	if err := robustio.Rename(b.temp, s.blobs.path(name)); err != nil {
		return err
	}
	b.temp = ""
	s.blobs.touch(name)
	s.blobs.size.Add(b.desc.Size)
	// The blob has left incoming. If this listing fails, the blob is counted there too until the next one.
	_ = s.listIncoming()
	// Downloads at the same time may each have counted on the same free space.
	_ = s.evictBlobsWhile(func() bool { return !s.hasRoom(0) }) // if this fails, Tidy tries again
	return nil
}

// Close removes the blob unless it was committed.
func (b *NewBlob) Close() error {
	err := b.file.Close()
	if b.temp != "" && os.Remove(b.temp) == nil {
		b.storage.incoming.size.Add(-b.written)
	}
	return err
}
