package layout

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/winmirror/winmirror/registry/internal/layout/docker"
	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile"
	"github.com/winmirror/winmirror/registry/internal/ociindex"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// contents says what goes into a new archive.
type contents struct {
	from    layoutfs.Reader
	entries []v1.Descriptor
	// lists are the files that describe the images. They come first.
	lists tarfile.Members
	// items are read from the old archive and from staging.
	items []item
}

// An item is a file of a new archive.
type item struct {
	name string
	// digest is set for a blob that an image needs. It is checked as it is packed.
	digest   v1.Hash
	required bool
}

// newContents returns what index needs, and every member of the old archive but
// the blobs that only a replaced image needed. before is the old index.
func (a *archive) newContents(before, index *ociindex.Index) (*contents, error) {
	leftOut, err := readLeftOut(index)
	if err != nil {
		return nil, err
	}
	c := &contents{from: a, entries: index.Entries()}
	if c.lists, err = newLists(index); err != nil {
		return nil, err
	}
	if a.writesDockerList() {
		oldLeftOut, _ := readLeftOut(before) // it was read when the archive was opened
		raw, err := dockerListOf(view{a, leftOut}, c.entries, a.chooseChild(view{a.Members, oldLeftOut}, before.Entries()))
		if err != nil {
			return nil, err
		}
		c.lists[docker.ListFile] = tarfile.InMemory(raw)
	}
	needs, err := needsOf(a, c.entries...)
	if err != nil {
		return nil, err
	}
	oldNeeds, err := needsOf(a.Members, before.Entries()...)
	if err != nil {
		return nil, err
	}

	items := map[string]item{}
	for name := range a.Members {
		if !c.lists.Has(name) {
			items[name] = item{name: name}
		}
	}
	// A list of "docker save" that stays as it is may still name those blobs.
	if _, keepsDockerList := items[docker.ListFile]; !keepsDockerList {
		for digest := range oldNeeds {
			delete(items, layoutfs.BlobName(digest))
		}
	}
	for digest, need := range needs {
		name := layoutfs.BlobName(digest)
		// Other tools export an index with only some of its children.
		_, neededBefore := oldNeeds[digest]
		neverThere := neededBefore && a.Terminated && !a.Members.Has(name)
		_, recorded := leftOut[digest]
		mayLack := need.foreign || recorded || neverThere
		items[name] = item{name, digest, a.staging.has(name) || !mayLack}
	}
	for _, name := range slices.Sorted(maps.Keys(items)) {
		c.items = append(c.items, items[name])
	}
	return c, nil
}

func newLists(index *ociindex.Index) (tarfile.Members, error) {
	if err := index.WriteAs(hideNames); err != nil {
		return nil, err
	}
	raw, err := encodeIndex(index)
	return tarfile.Members{specs.ImageLayoutFile: tarfile.InMemory([]byte(marker)), specs.ImageIndexFile: tarfile.InMemory(raw)}, err
}

// followsIndex reports whether the old archive's manifest.json is to be written
// again from its images, although the archive was not named as a Docker archive.
// That holds for a list that winmirror wrote and, in a repair, for one that is wrong.
func (a *archive) followsIndex() bool {
	stored, err := layoutfs.ReadFile(a.Members, docker.ListFile, docker.MaxListSize)
	if err != nil {
		return false
	}
	index, _, err := readIndex(a.Members)
	if err != nil {
		return false
	}
	leftOut, _ := readLeftOut(index) // it was read when the archive was opened
	wrong := false
	ours, err := dockerListOf(view{a.Members, leftOut}, index.Entries(), func(entry store.Entry, children []docker.Candidate) docker.Candidate {
		named, err := a.storedList().ChildOf(entry.Name, children)
		if err != nil {
			// Where Docker 25.0.0 wrote the two lists, it is index.json that is wrong.
			listed, _ := a.storedList().Named(entry.Name)
			indexIsWrong := docker.HasOtherLayers(a.Members, entry.Descriptor, listed)
			wrong = wrong || !errors.Is(err, docker.ErrNotListed) && !indexIsWrong
			return docker.DefaultChild(children)
		}
		return named
	})
	return err == nil && (bytes.Equal(stored, ours) || wrong && a.salvage)
}
