package storage

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/rogpeppe/go-internal/robustio"

	"github.com/winmirror/winmirror/registry/serve/internal/schema1"
)

var recordName = regexp.MustCompile(`^[0-9a-f]{64}$`)

// ErrDamaged is a record of a corrected image that cannot be used. Keep replaces it.
var ErrDamaged = errors.New("the file is damaged")

// A record is one file. It has at most one of a descriptor, a tag and an origin.
type record struct {
	Name       string         `json:"name"`
	Descriptor *v1.Descriptor `json:"descriptor,omitempty"`
	Tag        *Tag           `json:"tag,omitempty"`
	Origin     v1.Hash        `json:"origin,omitzero"`
	// Anonymous says that no login was used to fetch it.
	Anonymous bool `json:"anonymous,omitempty"`
}

func (r record) hasWrongData() bool {
	if r.Descriptor == nil || r.Descriptor.Data == nil {
		return false
	}
	return !schema1.Matches(r.Descriptor.Digest, r.Descriptor.Data)
}

func fileName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:])
}

// readShared reads a record, or returns the zero record if there is none.
// All readers of a large record share one copy.
func (s *Storage) readShared(a *area, name string) (record, error) {
	path := a.path(fileName(name))
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	}
	if err != nil || info.Size() < largeRecord {
		return a.read(name)
	}
	return s.shared.get(path, info.Size(), func() (record, error) { return a.read(name) })
}

// read reads a record from the disk. It returns the zero record if there is none.
func (a *area) read(name string) (record, error) {
	path := a.path(fileName(name))
	data, err := robustio.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	}
	if err != nil {
		return record{}, err
	}
	var r record
	if json.Unmarshal(data, &r) != nil || r.Name != name || r.hasWrongData() {
		return record{}, &fs.PathError{Op: "read", Path: path, Err: ErrDamaged}
	}
	return r, nil
}

// recall reads a record that may be evicted. One that cannot be read counts as missing.
func (s *Storage) recall(name string) record {
	r, _ := s.readShared(s.records, name)
	if r.Name != "" {
		s.records.touch(fileName(name))
	}
	return r
}

func (s *Storage) write(a *area, r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := s.setUpIfEmptied(); err != nil {
		return fmt.Errorf("storing the %s: %w", r.Name, err)
	}
	path := a.path(fileName(r.Name))
	old, statErr := os.Stat(path)
	durable := a == s.corrected // no upstream can give these records again
	if err := s.writeFile(path, data, durable); err != nil {
		return fmt.Errorf("storing the %s: %w", r.Name, err)
	}
	a.size.Add(int64(len(data)))
	if statErr == nil {
		a.size.Add(-old.Size())
	}
	return nil
}

func (s *Storage) remove(name string) error {
	// robustio tries again, because Windows refuses to remove a file while a reader has it open.
	return robustio.RemoveAll(s.records.path(fileName(name)))
}
