// Package storage is the folder of a pull-through mirror. Any number of
// processes may use one folder at once, and each may be killed at any moment:
// a file is written under another name, and renamed when it is complete.
//
//	winmirror-storage.json      the version of this format
//	corrected/HASH              the descriptors of corrected images, never removed
//	records/HASH                tags, and descriptors that an upstream can give again
//	blobs/ALGORITHM-HEX         verified blobs
//	incoming/OWNER.lock         locked for as long as a process uses the folder
//	incoming/OWNER.SIZE.RANDOM  a file which that process is writing, and its final size
//
// HASH is the SHA-256 of a record's name, so no name from a client becomes a
// path. The modification time of a file is the time of its last use.
package storage

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"
	"github.com/rogpeppe/go-internal/robustio"
)

const (
	version     = 1
	versionFile = "winmirror-storage.json"
)

// Other users get no access, because images may be private. The group does, because
// replicas may run as different users. The umask may narrow these modes.
const (
	dirMode  = 0o770
	fileMode = 0o660
)

// Storage is one process's use of a folder.
type Storage struct {
	dir     string
	maxSize int64
	owner   string
	shared  *sharedRecords

	// settingUp guards lock and closed.
	settingUp sync.Mutex
	lock      *flock.Flock
	closed    bool

	corrected, records, blobs, incoming *area
	// tidying guards corrected and records. Listing them may take long, and must not delay a download.
	tidying sync.Mutex
	// evicting guards blobs and incoming.
	evicting   sync.Mutex
	maxRecords int

	// writeAt is replaced by tests, to simulate a full disk.
	writeAt func(*os.File, []byte, int64) (int, error)
}

// Open uses dir, which it creates if necessary, and keeps it to maxSize bytes.
func Open(dir string, maxSize int64) (*Storage, error) {
	s := &Storage{
		dir:        dir,
		maxSize:    maxSize,
		owner:      rand.Text(),
		shared:     newSharedRecords(),
		maxRecords: maxRecords,
		writeAt:    (*os.File).WriteAt,
		corrected:  newArea(dir, "corrected", recordName),
		records:    newArea(dir, "records", recordName),
		blobs:      newArea(dir, "blobs", blobName),
		incoming:   newArea(dir, "incoming", incomingName),
	}
	s.lock = s.lockOf(s.owner)
	// Tidy also sets the folder up.
	if err := s.Tidy(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// setUpIfEmptied makes the parts of the folder that are missing: at the start,
// and after someone has deleted files while the mirror runs.
func (s *Storage) setUpIfEmptied() error {
	s.settingUp.Lock()
	defer s.settingUp.Unlock()
	if s.closed {
		return &fs.PathError{Op: "write", Path: s.dir, Err: fs.ErrClosed}
	}
	versionPath := filepath.Join(s.dir, versionFile)
	parts := []string{versionPath, s.lock.Path(), s.corrected.dir, s.records.dir, s.blobs.dir}
	if !slices.ContainsFunc(parts, isMissing) {
		return nil
	}

	isNew, err := s.checkVersion()
	if err != nil {
		return err
	}
	for _, a := range s.areas() {
		if isMissing(a.dir) {
			a.size.Store(0)
		}
		if err := os.MkdirAll(a.dir, dirMode); err != nil {
			return err
		}
	}
	if err := s.register(); err != nil {
		return err
	}
	if !isNew {
		return nil
	}
	return s.writeFile(versionPath, fmt.Appendf(nil, "{\"version\": %d}\n", version), true)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}

// probeSize is the size of the file that CheckWritable writes. Some file systems keep
// a smaller file inside its folder's entry, which would succeed on a full disk.
const probeSize = 8 << 10

// CheckWritable returns an error unless corrected images and tags can be stored.
func (s *Storage) CheckWritable() error {
	if err := s.setUpIfEmptied(); err != nil {
		return err
	}
	for _, a := range []*area{s.corrected, s.records} {
		path := a.path("probe")
		if err := s.writeFile(path, make([]byte, probeSize), false); err != nil {
			return err
		}
		_ = os.Remove(path) // another check may have been faster
	}
	return nil
}

func (s *Storage) areas() []*area { return []*area{s.corrected, s.records, s.blobs, s.incoming} }

func (s *Storage) checkVersion() (isNew bool, err error) {
	path := filepath.Join(s.dir, versionFile)
	data, err := robustio.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	var doc struct{ Version int }
	switch {
	case json.Unmarshal(data, &doc) != nil || doc.Version < 1:
		return false, fmt.Errorf("%s is damaged: it states no version; delete that file alone, unless a newer winmirror has used the folder", path)
	case doc.Version > version:
		return false, fmt.Errorf("%s has format version %d, and this release reads only version %d; use a newer winmirror", s.dir, doc.Version, version)
	}
	return false, nil
}

// Close ends this process's use of the folder. Blobs that are open stay readable.
func (s *Storage) Close() {
	s.settingUp.Lock()
	defer s.settingUp.Unlock()
	s.closed = true
	_ = s.lock.Close()
	_ = os.Remove(s.lock.Path()) // if this fails, another process removes the file later
}
