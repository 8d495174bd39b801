package storage

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/winmirror/winmirror/registry/internal/disk"
)

// The files of earlier releases have no size in their names.
var incomingName = regexp.MustCompile(`^[A-Z2-7]{26,}\.(?:lock|(?:(\d+)\.)?[A-Z2-7]{26,})$`)

// finalSize returns the size that an incoming file will have when it is complete.
func (f file) finalSize() int64 {
	claimed, _ := strconv.ParseInt(incomingName.FindStringSubmatch(f.name)[1], 10, 64)
	return max(claimed, f.size)
}

const (
	// newLockAge is how long a lock file may exist before its owner has locked it.
	newLockAge = time.Minute
	// abandonedAge is the age at which a file counts as abandoned, on a file system that has no locks.
	abandonedAge = 24 * time.Hour
)

// register takes the lock that tells other processes that this one is running.
func (s *Storage) register() error {
	if !isMissing(s.lock.Path()) {
		return nil
	}
	_ = s.lock.Close() // it may hold a file that was deleted
	if err := os.WriteFile(s.lock.Path(), nil, fileMode); err != nil && !isFull(err) {
		return err
	}
	_ = s.lock.Lock() // on a file system without locks, other processes use abandonedAge
	return nil
}

func (s *Storage) lockOf(owner string) *flock.Flock {
	return flock.New(s.incoming.path(owner+".lock"), flock.SetFlag(os.O_RDWR))
}

// isAbandoned reports whether the process that wrote an incoming file has ended.
func (s *Storage) isAbandoned(f file) bool {
	owner, suffix, _ := strings.Cut(f.name, ".")
	isNewLock := suffix == "lock" && time.Since(f.used) < newLockAge
	if owner == s.owner || isNewLock {
		return false
	}
	lock := s.lockOf(owner)
	defer lock.Close()
	free, err := lock.TryLock()
	switch {
	case err == nil:
		return free
	case errors.Is(err, fs.ErrNotExist):
		return true
	}
	// The file system may have no locks, so only the file's age can tell.
	return time.Since(f.used) > abandonedAge
}

// createTemp opens the file through a Root, because only then does Windows let it be renamed while it is open.
func (s *Storage) createTemp(size int64) (*os.File, error) {
	root, err := os.OpenRoot(s.incoming.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	name := fmt.Sprintf("%s.%d.%s", s.owner, size, rand.Text())
	return root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, fileMode)
}

// writeFile gives path this content, or leaves it as it was. If durable is set,
// the content survives a loss of power.
func (s *Storage) writeFile(path string, data []byte, durable bool) error {
	size := int64(len(data))
	return s.retryIfFull(size, size, func() error {
		temp, err := s.createTemp(size)
		if err != nil {
			return err
		}
		err = disk.Replace(temp, path, func() error {
			if _, err := s.writeAt(temp, data, 0); err != nil || !durable {
				return err
			}
			return temp.Sync()
		})
		if err == nil && durable {
			syncDir(filepath.Dir(path))
		}
		return err
	})
}

// syncDir makes a rename durable. Windows and some network file systems cannot do it.
func syncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
}

// isFull reports whether err means that the disk or the user's quota is full.
func isFull(err error) bool {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return true
	}
	// These are ERROR_HANDLE_DISK_FULL and ERROR_DISK_FULL. The numbers mean something else on other systems.
	const handleDiskFull, diskFull = syscall.Errno(39), syscall.Errno(112)
	return runtime.GOOS == "windows" && (errors.Is(err, diskFull) || errors.Is(err, handleDiskFull))
}
