package storage

import (
	"errors"
	"io/fs"
	"os"
)

// loginPrefix starts the name of each record that was fetched with a login.
// A mirror without a login never looks for such a name, and neither does an earlier release.
const loginPrefix = "login "

// ownName returns the name under which this mirror stores a record.
func (r Repository) ownName(name string) string {
	if r.login {
		return loginPrefix + name
	}
	return name
}

// readableNames returns the names under which this mirror looks for a record.
func (r Repository) readableNames(name string) []string {
	if r.login {
		return []string{r.ownName(name), name}
	}
	return []string{name}
}

func (r Repository) newRecord(name string) record {
	return record{Name: r.ownName(name), Anonymous: !r.login}
}

// maySee reports whether this mirror may use a record. The records of earlier releases do not say whether
// a login fetched them. They count as private once any mirror has used the folder with a login for their upstream.
func (r Repository) maySee(found record) bool {
	return r.login || found.Anonymous || !r.storage.hasMark(loginMark(r.host))
}

// A mark is a record in corrected/ that has only a name.
const anyLoginMark = "logged in"

func loginMark(host string) string { return "logged in to " + host }

func (s *Storage) noteLogin(host string) {
	for _, mark := range []string{anyLoginMark, loginMark(host)} {
		if !s.hasMark(mark) {
			_ = s.write(s.corrected, record{Name: mark}) // the next request tries again
		}
	}
}

// hasMark reports whether a mark exists. If the disk gives an error, it says yes, which keeps content private.
func (s *Storage) hasMark(name string) bool {
	_, err := os.Stat(s.corrected.path(fileName(name)))
	return !errors.Is(err, fs.ErrNotExist)
}

// MayHavePrivateBlobs reports whether any mirror has used the folder with a login.
func (s *Storage) MayHavePrivateBlobs() bool { return s.hasMark(anyLoginMark) }
