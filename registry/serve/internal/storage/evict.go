package storage

import (
	"errors"
	"os"
	"slices"
)

// Records have limits of their own, so that a large blob does not evict the
// tags and manifests that a pull needs while the upstream is down.
const (
	maxRecords     = 100_000
	minRecordBytes = 64 << 20
	// Records may take the maximum size divided by recordShare, if that is more than minRecordBytes.
	recordShare = 20
)

// minFreed is the least that is evicted when the disk is full.
const minFreed = 1 << 20

var errNoRoom = errors.New("it does not fit in the storage's maximum size")

// Size returns the bytes in use, as far as this process knows.
func (s *Storage) Size() (size int64) {
	for _, a := range s.areas() {
		size += a.size.Load()
	}
	return size
}

// Tidy removes what killed processes left behind, and enforces the limits on
// what all processes have added. It should be called now and then.
func (s *Storage) Tidy() error {
	if err := s.setUpIfEmptied(); err != nil {
		return err
	}
	s.tidying.Lock()
	defer s.tidying.Unlock()
	if err := errors.Join(s.corrected.list(), s.records.list()); err != nil {
		return err
	}
	maxRecordBytes := max(minRecordBytes, s.maxSize/recordShare)
	s.records.evictWhile(func() bool {
		return len(s.records.files) > s.maxRecords || s.records.size.Load() > maxRecordBytes
	})
	s.corrected.files, s.records.files = nil, nil // they are large, and only Tidy uses them

	s.evicting.Lock()
	defer s.evicting.Unlock()
	if err := errors.Join(s.listIncoming(), s.blobs.list()); err != nil {
		return err
	}
	s.blobs.evictWhile(func() bool { return s.Size() > s.maxSize })
	return nil
}

// listIncoming lists the files that are being written, and removes those of processes that have ended.
func (s *Storage) listIncoming() error {
	err := s.incoming.list()
	s.incoming.files = slices.DeleteFunc(s.incoming.files, func(f file) bool {
		removed := s.isAbandoned(f) && os.Remove(s.incoming.path(f.name)) == nil
		if removed {
			s.incoming.size.Add(-f.size)
		}
		return removed
	})
	return err
}

// checkRoom returns errNoRoom unless evicting blobs would make room for size bytes,
// beside the files that any process is still writing. The caller holds s.evicting.
func (s *Storage) checkRoom(size int64) error {
	if err := s.listIncoming(); err != nil {
		return err
	}
	room := s.maxSize - s.corrected.size.Load() - s.records.size.Load()
	for _, f := range s.incoming.files {
		room -= f.finalSize()
	}
	if size > room {
		return errNoRoom
	}
	return nil
}

// makeRoom evicts blobs until size more bytes fit.
func (s *Storage) makeRoom(size int64) error {
	s.evicting.Lock()
	defer s.evicting.Unlock()
	// A complete blob moves from incoming to blobs. Listing in that order cannot miss one that moves meanwhile.
	if err := errors.Join(s.listIncoming(), s.blobs.listIfDue()); err != nil {
		return err
	}
	return s.evictBlobsWhile(func() bool { return !s.hasRoom(size) })
}

func (s *Storage) hasRoom(size int64) bool { return size <= s.maxSize-s.Size() }

func (s *Storage) evictBlobsWhile(more func() bool) error {
	s.blobs.evictWhile(more)
	if !more() {
		return nil
	}
	// The last listing is used up. A new one may show blobs that were added since.
	if err := s.blobs.list(); err != nil {
		return err
	}
	s.blobs.evictWhile(more)
	if more() {
		return errNoRoom
	}
	return nil
}

// retryIfFull calls write. If the disk is full, it evicts blobs and calls write once more.
// That happens on a disk that is smaller than the maximum size.
// size is the number of bytes of this write, and remaining is the number that the file still lacks.
func (s *Storage) retryIfFull(size, remaining int64, write func() error) error {
	err := write()
	if isFull(err) && s.free(size, remaining) {
		err = write()
	}
	return err
}

// free evicts at least size bytes of blobs. It evicts nothing, and returns
// false, if even evicting every blob would not make room for remaining bytes.
func (s *Storage) free(size, remaining int64) bool {
	s.evicting.Lock()
	defer s.evicting.Unlock()
	// The disk may still have room for a part of the write that failed.
	mayBeFree := min(size, minFreed)
	if s.blobs.listIfDue() != nil || s.blobs.size.Load()+mayBeFree <= remaining {
		return false
	}
	target := max(0, s.blobs.size.Load()-max(size, minFreed))
	_ = s.evictBlobsWhile(func() bool { return s.blobs.size.Load() > target }) // the next write shows whether it was enough
	return true
}
