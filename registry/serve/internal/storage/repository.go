package storage

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Kind says what a descriptor's record means. The values are part of the format.
type Kind string

// The kinds.
const (
	// Manifest is a manifest of a repository, with its Data.
	Manifest Kind = "manifest"
	// Listed is a blob that a manifest of a repository lists. A config may have
	// its Data, and an embedded foreign layer has its URLs.
	Listed Kind = "listed"
	// Confirmed is a blob that a repository, or a list of URLs, is known to have.
	Confirmed Kind = "confirmed"
)

// Tag is what an upstream last said about a tag.
type Tag struct {
	// Source is the upstream's digest, and Served the one that clients were given.
	Source  v1.Hash   `json:"source"`
	Served  v1.Hash   `json:"served"`
	Checked time.Time `json:"checked"`
	// MovedTo is set if the upstream has named another digest, whose image has not been read yet.
	MovedTo v1.Hash `json:"movedTo,omitzero"`
}

// Repository is the records of one repository, as far as a mirror may see them.
// What a mirror stores while it has a login, only a mirror with a login can read.
type Repository struct {
	storage *Storage
	host    string
	// owner is HOST/PATH, or the URLs of a foreign layer.
	owner string
	login bool
}

// Repository returns the records of HOST/PATH. login says that the mirror has a login for it.
func (s *Storage) Repository(host, path string, login bool) Repository {
	if login {
		s.noteLogin(host)
	}
	return Repository{storage: s, host: host, owner: host + "/" + path, login: login}
}

// ForURLs returns the records of a foreign layer's URLs, which all repositories share.
func (r Repository) ForURLs(urls string) Repository {
	r.owner = urls
	return r
}

func (r Repository) descriptorName(kind Kind, digest v1.Hash) string {
	return string(kind) + " " + r.owner + "@" + digest.String()
}

func (r Repository) tagName(tag string) string { return "tag " + r.owner + ":" + tag }

func (r Repository) originName(digest v1.Hash) string {
	return "origin " + r.owner + "@" + digest.String()
}

// Descriptor returns what Keep or Remember stored, or nil. Callers share its Data, and must not change it.
func (r Repository) Descriptor(kind Kind, digest v1.Hash) (*v1.Descriptor, error) {
	names := r.readableNames(r.descriptorName(kind, digest))
	var firstErr error
	for _, name := range names {
		kept, err := r.storage.readShared(r.storage.corrected, name)
		if kept.Descriptor != nil && r.maySee(kept) {
			return kept.Descriptor, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	for _, name := range names {
		if found := r.storage.recall(name); found.Descriptor != nil && r.maySee(found) {
			return found.Descriptor, nil
		}
	}
	return nil, firstErr
}

// Remember stores a descriptor until it is evicted. It does not replace one that has Data.
func (r Repository) Remember(kind Kind, desc v1.Descriptor) error {
	next := r.newRecord(r.descriptorName(kind, desc.Digest))
	old := r.storage.recall(next.Name)
	if old.Descriptor != nil && r.maySee(old) {
		if old.Descriptor.Data != nil || reflect.DeepEqual(*old.Descriptor, desc) {
			return nil
		}
	}
	next.Descriptor = &desc
	return r.storage.write(r.storage.records, next)
}

// Forget removes what Remember stored.
func (r Repository) Forget(kind Kind, digest v1.Hash) error {
	return r.remove(r.descriptorName(kind, digest))
}

// Keep stores a descriptor of a corrected image permanently. descs all have one digest.
// Images share blobs, so it merges their Data and URLs with those that are already stored.
func (r Repository) Keep(kind Kind, descs ...v1.Descriptor) error {
	next := r.newRecord(r.descriptorName(kind, descs[0].Digest))
	old, err := r.storage.corrected.read(next.Name)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	merged := *cmp.Or(old.Descriptor, &descs[0])
	for _, desc := range descs {
		if merged.Data == nil && len(desc.Data) > 0 {
			merged.Data = desc.Data
		}
		for _, url := range desc.URLs {
			if !slices.Contains(merged.URLs, url) {
				merged.URLs = append(slices.Clip(merged.URLs), url)
			}
		}
	}
	if reflect.DeepEqual(old.Descriptor, &merged) && r.maySee(old) {
		return nil
	}
	next.Descriptor = &merged
	return r.storage.write(r.storage.corrected, next)
}

// Lost reports whether the file that Keep wrote is gone. It does not read the file.
func (r Repository) Lost(kind Kind, digest v1.Hash) bool {
	name := r.ownName(r.descriptorName(kind, digest))
	_, err := os.Stat(r.storage.corrected.path(fileName(name)))
	return errors.Is(err, fs.ErrNotExist)
}

// SetOrigin records from which image a corrected manifest or config was made. The record may be evicted.
// A mirror without a login may read it too, because correcting the image again still needs access to that image.
func (r Repository) SetOrigin(digest, source v1.Hash) error {
	name := r.originName(digest)
	if r.storage.recall(name).Origin == source {
		return nil
	}
	return r.storage.write(r.storage.records, record{Name: name, Origin: source})
}

// Origin returns what SetOrigin stored, or the zero hash.
func (r Repository) Origin(digest v1.Hash) v1.Hash {
	return r.storage.recall(r.originName(digest)).Origin
}

// Tag returns what SetTag stored last, or nil.
func (r Repository) Tag(tag string) (latest *Tag) {
	for _, name := range r.readableNames(r.tagName(tag)) {
		found := r.storage.recall(name)
		if found.Tag != nil && r.maySee(found) && (latest == nil || found.Tag.Checked.After(latest.Checked)) {
			latest = found.Tag
		}
	}
	return latest
}

// SetTag stores a tag until it is evicted.
func (r Repository) SetTag(tag string, value Tag) error {
	next := r.newRecord(r.tagName(tag))
	next.Tag = &value
	return r.storage.write(r.storage.records, next)
}

// RemoveTag forgets a tag.
func (r Repository) RemoveTag(tag string) error { return r.remove(r.tagName(tag)) }

func (r Repository) remove(name string) (err error) {
	for _, name := range r.readableNames(name) {
		err = errors.Join(err, r.storage.remove(name))
	}
	return err
}
