package storage

import (
	"context"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/winmirror/winmirror/registry/internal/flight"
)

const (
	// largeRecord is the size of a file from which its readers share one copy.
	largeRecord = 16 << 10
	// maxSharedBytes has room for the largest config, which is 16 MiB before it is encoded.
	maxSharedBytes = 32 << 20
)

// sharedRecords has the large records that were read last. Without it, each
// client of a large config or manifest would have a copy of its own in memory.
type sharedRecords struct {
	reading flight.Locks[sharedKey]

	mu      sync.Mutex
	records *simplelru.LRU[sharedKey, record]
	bytes   int64
}

// A sharedKey identifies a record's content without reading it. The path fixes the Data, because a
// record's name has its digest. Every other change to a record makes the file larger.
type sharedKey struct {
	path string
	size int64
}

func newSharedRecords() *sharedRecords {
	s := &sharedRecords{}
	evicted := func(key sharedKey, _ record) { s.bytes -= key.size }
	s.records, _ = simplelru.NewLRU(maxSharedBytes/largeRecord, evicted) // it only refuses a size below 1
	return s
}

// get returns the record in a file, and calls read if it is not in memory. Other callers for that file wait for the call.
func (s *sharedRecords) get(path string, size int64, read func() (record, error)) (record, error) {
	key := sharedKey{path, size}
	unlock, _ := s.reading.Lock(context.Background(), key) // it fails only if the context ends
	defer unlock()
	if found, ok := s.find(key); ok {
		return found, nil
	}
	found, err := read()
	if found.Descriptor != nil {
		s.add(key, found)
	}
	return found, err
}

func (s *sharedRecords) find(key sharedKey) (record, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.records.Get(key)
}

func (s *sharedRecords) add(key sharedKey, r record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records.Add(key, r)
	s.bytes += key.size
	for s.bytes > maxSharedBytes {
		s.records.RemoveOldest()
	}
}
