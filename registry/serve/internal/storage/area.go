package storage

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"time"
)

// An area is one subfolder. It knows what its last listing found, because other
// processes add and remove files too. A lock of Storage guards all but size.
type area struct {
	dir string
	// names matches our files. Others are neither counted nor removed.
	names *regexp.Regexp
	// size is that of the last listing, with this process's changes since.
	size atomic.Int64

	files    []file // least recently used first
	nextList time.Time
}

type file struct {
	name string
	size int64
	used time.Time
}

func newArea(root, name string, names *regexp.Regexp) *area {
	return &area{dir: filepath.Join(root, name), names: names}
}

func (a *area) path(name string) string { return filepath.Join(a.dir, name) }

// touchPrecision is the precision of the time that touch sets. A write sets a
// finer time, so any process can see which of the two happened last.
const touchPrecision = time.Millisecond

// touch marks a file as used.
func (a *area) touch(name string) {
	_ = os.Chtimes(a.path(name), time.Time{}, time.Now().Truncate(touchPrecision))
}

func (a *area) list() error {
	started := time.Now()
	entries, err := os.ReadDir(a.dir)
	if err != nil {
		return err
	}
	var size int64
	a.files = nil
	for _, entry := range entries {
		// On Windows, the entry's own size is out of date while the file is being written.
		info, err := os.Lstat(a.path(entry.Name()))
		if err == nil && info.Mode().IsRegular() && a.names.MatchString(entry.Name()) {
			a.files = append(a.files, file{entry.Name(), info.Size(), info.ModTime()})
			size += info.Size()
		}
	}
	slices.SortFunc(a.files, func(x, y file) int { return x.used.Compare(y.used) })
	a.size.Store(size)
	// A large folder is listed less often, so that listing takes at most a tenth of the time.
	a.nextList = time.Time{}
	if len(a.files) > 100 {
		a.nextList = time.Now().Add(9 * time.Since(started))
	}
	return nil
}

func (a *area) listIfDue() error {
	if time.Now().Before(a.nextList) {
		return nil
	}
	return a.list()
}

// evictWhile removes the least recently used files for as long as more is true.
// It skips those that were used since the listing, and those that are open on Windows.
func (a *area) evictWhile(more func() bool) {
	for ; len(a.files) > 0 && more(); a.files = a.files[1:] {
		f := a.files[0]
		info, err := os.Stat(a.path(f.name))
		isGone := os.IsNotExist(err)
		if err == nil && !info.ModTime().After(f.used) {
			isGone = os.Remove(a.path(f.name)) == nil
		}
		if isGone {
			a.size.Add(-f.size)
		}
	}
}
