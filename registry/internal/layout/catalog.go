package layout

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/semaphore"

	"github.com/winmirror/winmirror/registry/internal/errmark"
	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/layout/docker"
	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile"
	"github.com/winmirror/winmirror/registry/internal/ociindex"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// Catalog is a layout for the length of one call. It finds images by name.
type Catalog struct {
	// Path is absolute, with its links resolved.
	Path    Path
	set     *Set
	writers *semaphore.Weighted

	opening            sync.Once
	openErr, commitErr error
	layout             *Layout
	// entries and byName have index.json as it was when the layout was opened.
	entries []store.Entry
	byName  map[imagename.Name][]store.Entry // by full name, and by tag alone

	readingSince sync.Once
	earlier      *earlierLayers
	earlierErr   error

	referrers func() (map[v1.Hash][]v1.Descriptor, error) // by subject
	originals func() map[imagename.Name]*originals        // by repository
	// derived has indexes that are in no file, by digest. Only a source has them.
	derived sync.Map
	// tagging is held while an entry is looked up and then added.
	tagging sync.Mutex
}

func newCatalog(path Path, set *Set) *Catalog {
	c := &Catalog{Path: path, set: set, writers: semaphore.NewWeighted(int64(set.opts.Concurrency)), byName: map[imagename.Name][]store.Entry{}}
	c.referrers, c.originals = sync.OnceValues(c.findReferrers), sync.OnceValue(c.findOriginals)
	return c
}

// A purpose is why a layout is opened.
type purpose int

const (
	reading purpose = iota
	// planning is for a target that is not written.
	planning
	writing
)

// open opens the layout on its first call, and returns that result ever after.
func (c *Catalog) open(ctx context.Context, purpose purpose) error {
	c.opening.Do(func() {
		switch info, err := os.Stat(c.Path.Name); {
		case err == nil && info.IsDir() && c.Path.Kind != Folder:
			c.openErr = fmt.Errorf("that is a folder: write %s for a layout", Folder)
		case err == nil && !info.IsDir() && c.Path.Kind == Folder:
			c.openErr = fmt.Errorf("that is a file: write %s for an archive", Archive)
		case c.Path.Kind == Folder:
			c.layout, c.openErr = openFolder(c.Path.Name)
		default:
			c.layout, c.openErr = openArchiveLayout(ctx, c.set.opts.TarFiles, c.Path.Name, archiveOptions{
				write: purpose == writing, salvage: purpose != reading && c.set.opts.Repair, docker: c.Path.Kind == DockerArchive,
			})
		}
		if c.openErr == nil {
			c.openErr = c.listEntries()
		}
	})
	return c.openErr
}

func (c *Catalog) listEntries() error {
	descs := c.layout.Entries()
	joined, err := platformsAsImage(c.layout.index, c.layout.files)
	if joined != nil {
		descs = append(slices.DeleteFunc(descs, isUnnamedPlatform), c.addDerived(joined))
	}
	for _, desc := range descs {
		entry := entryOf(desc)
		c.entries = append(c.entries, entry)
		// The short name may be a tag of its own or, from Hauler, a name without its registry.
		short, _, _ := imagename.ParseInLayout(desc.Annotations[ociindex.RefName])
		for name := range map[imagename.Name]bool{entry.Name: true, {Tag: entry.Name.Tag}: true, cmp.Or(short, entry.Name): true} {
			c.byName[name] = append(c.byName[name], entry)
		}
	}
	return err
}

// addDerived makes an index readable that is in no file.
func (c *Catalog) addDerived(index []byte) v1.Descriptor {
	desc := describeIndex(index)
	c.derived.Store(layoutfs.BlobName(desc.Digest), index)
	return desc
}

// view returns the files of an open catalog, and the derived indexes.
func (c *Catalog) view() view { return view{withDerived{c}, c.layout.leftOut} }

type withDerived struct{ *Catalog }

func (w withDerived) Open(name string) (io.ReadSeekCloser, int64, error) {
	found, _ := w.derived.Load(name)
	if index, ok := found.([]byte); ok {
		return tarfile.Members{name: tarfile.InMemory(index)}.Open(name)
	}
	return w.layout.files.Open(name)
}

func (c *Catalog) openExisting(ctx context.Context) error {
	if err := c.open(ctx, reading); err != nil {
		return err
	}
	if !c.layout.Exists {
		return fmt.Errorf("%w: there is no OCI layout or archive at that path", store.ErrNotFound)
	}
	return nil
}

func entryOf(desc v1.Descriptor) store.Entry {
	entry := store.Entry{Descriptor: desc}
	for _, annotation := range []string{ociindex.ImageName, ociindex.RefName} {
		if name, _, err := imagename.ParseInLayout(desc.Annotations[annotation]); err == nil {
			entry.Name = cmp.Or(entry.Name, name)
		}
	}
	entry.Role = cmp.Or(store.Role(desc.Annotations[store.RoleAnnotation]), impliedRole(entry.Name.Tag, desc.Digest))
	return entry
}

// impliedRole is the role of an entry that records none, as in the layouts of other tools.
func impliedRole(tag string, digest v1.Hash) store.Role {
	if store.IsAttachmentTag(tag) && tag != store.FallbackTag(digest) {
		return store.Attachment
	}
	return store.Image
}

// Entries implements [store.Catalog]. The layout must exist. A nameless
// referrer, as oras writes them, has the role of an attachment.
func (c *Catalog) Entries(ctx context.Context) ([]store.Entry, error) {
	if err := c.openExisting(ctx); err != nil {
		return nil, err
	}
	bySubject, err := c.referrers()
	if err != nil {
		return nil, err
	}
	attached := map[v1.Hash]bool{}
	for _, referrers := range bySubject {
		for _, desc := range referrers {
			attached[desc.Digest] = true
		}
	}
	entries := slices.Clone(c.entries)
	for i, entry := range entries {
		if entry.Name == (imagename.Name{}) && attached[entry.Descriptor.Digest] {
			entries[i].Role = store.Attachment
		}
	}
	return entries, nil
}

// Find implements [store.Catalog].
func (c *Catalog) Find(ctx context.Context, name imagename.Name, digest v1.Hash) (store.Entry, error) {
	if err := c.openExisting(ctx); err != nil {
		return store.Entry{}, err
	}
	if digest != (v1.Hash{}) {
		if name.Repository == "" {
			if at := slices.IndexFunc(c.entries, func(e store.Entry) bool { return e.Descriptor.Digest == digest }); at >= 0 {
				name = c.entries[at].Name.WithTag(name.Tag)
			}
		}
		return store.Entry{Descriptor: v1.Descriptor{Digest: digest}, Name: name}, nil
	}
	found := c.byName[name]
	if name.Tag == "" {
		found = slices.DeleteFunc(slices.Clone(c.entries), func(e store.Entry) bool {
			return e.Role != store.Image || (name.Repository != "" && !e.Name.SameRepository(name))
		})
		found = prefer(found, func(e store.Entry) bool { return e.Name.Tag != "" })
		found = prefer(found, func(e store.Entry) bool { return e.Name.Tag == imagename.DefaultTag && inOneRepository(found) })
	}
	found = prefer(found, func(e store.Entry) bool {
		return e.Descriptor.Annotations[ociindex.RefName] == name.String() && name.Tag != ""
	})
	found = prefer(found, func(e store.Entry) bool { return e.Name == name && name.Repository != "" && name.Tag != "" })
	switch {
	case len(found) == 0:
		return store.Entry{}, fmt.Errorf("%w: it holds %s", store.ErrNotFound, namesOf(c.entries))
	case slices.ContainsFunc(found, func(e store.Entry) bool { return e.Descriptor.Digest != found[0].Descriptor.Digest }):
		return store.Entry{}, errmark.As(store.ErrAmbiguous, fmt.Errorf("the name is ambiguous: it could be any of %s", namesOf(found)))
	}
	return found[0], nil
}

func inOneRepository(entries []store.Entry) bool {
	return !slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Name.Repository != entries[0].Name.Repository })
}

// prefer returns the entries that match, or all of them if none does.
func prefer[T store.Entry | docker.Candidate](entries []T, match func(T) bool) []T {
	if matching := slices.DeleteFunc(slices.Clone(entries), func(e T) bool { return !match(e) }); len(matching) > 0 {
		return matching
	}
	return entries
}

// label names an entry in a message.
func labelOf(e store.Entry) string {
	return cmp.Or(e.Descriptor.Annotations[ociindex.RefName], e.Name.String(), "@"+e.Descriptor.Digest.String())
}

func namesOf(entries []store.Entry) string {
	var names []string
	for _, e := range entries {
		if e.Role == store.Image {
			names = append(names, labelOf(e))
		}
	}
	return cmp.Or(strings.Join(limited(names), ", "), "no image")
}

// limited shortens a list for a message.
func limited(items []string) []string {
	const limit = 10
	if len(items) > limit {
		return append(items[:limit:limit], fmt.Sprintf("and %d more", len(items)-limit))
	}
	return items
}
