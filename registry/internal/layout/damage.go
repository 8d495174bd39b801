package layout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// A fault is what is wrong with a blob.
type fault string

const (
	noFault fault = ""
	missing fault = "missing"
	damaged fault = "damaged"
)

// ErrDamaged is an archive that was not written, because it would have had a missing or damaged blob.
var ErrDamaged = errors.New("the archive was left as it was")

// damageError is an [ErrDamaged] that knows the images.
type damageError struct {
	// faults describe the blobs of each affected entry.
	faults []string
	roots  map[v1.Hash]bool
}

func (e *damageError) Error() string {
	return fmt.Sprintf("%v, because %s", ErrDamaged, strings.Join(limited(e.faults), "; "))
}

func (e *damageError) Unwrap() error { return ErrDamaged }

// fullName prefers the name of the image's source, which tells what to copy again.
func fullName(e store.Entry) string {
	if e.Name.Repository != "" {
		return e.Name.String()
	}
	return labelOf(e)
}

// newDamageError finds the entries that need the faulty blobs.
func newDamageError(in layoutfs.Reader, entries []v1.Descriptor, faults map[v1.Hash]fault) error {
	e := &damageError{roots: map[v1.Hash]bool{}}
	digests := slices.SortedFunc(maps.Keys(faults), func(a, b v1.Hash) int { return cmp.Compare(a.Hex, b.Hex) })
	for _, desc := range entries {
		needs, err := needsOf(in, desc)
		if err != nil {
			return err
		}
		var blobs []string
		for _, digest := range digests {
			if _, ok := needs[digest]; ok {
				blobs = append(blobs, fmt.Sprintf("%s is %s", digest, faults[digest]))
			}
		}
		if len(blobs) > 0 {
			e.roots[desc.Digest] = true
			e.faults = append(e.faults, fmt.Sprintf("in %s, %s", fullName(entryOf(desc)), strings.Join(limited(blobs), ", ")))
		}
	}
	return e
}
