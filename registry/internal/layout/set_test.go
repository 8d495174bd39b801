package layout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile/tartest"
	"github.com/winmirror/winmirror/registry/internal/store"
)

func setWith(t *testing.T, opts Options) *Set {
	opts.Concurrency, opts.TarFiles = 2, tarFilesFor(t)
	t.TempDir() // so its removal comes after Close: Windows removes no open file
	s := NewSet(opts)
	t.Cleanup(s.Close)
	return s
}

func nameOf(t *testing.T, text string) imagename.Name {
	name, _, err := imagename.ParseInLayout(text)
	must(t, err)
	return name
}

// targetIn opens a repository of a layout as a sync does.
func targetIn(t *testing.T, s *Set, path Path, repository string) *Store {
	t.Helper()
	s.OpenForWriting(t.Context(), []Path{path})
	target, err := s.Catalog(path).Target(t.Context(), nameOf(t, repository), true)
	must(t, err)
	return target.(*Store)
}

func nodeOf(raw string) *manifest.Node {
	desc := named("", raw)
	desc.Annotations = nil
	return &manifest.Node{Descriptor: desc, Raw: []byte(raw)}
}

// tagImage stores an image with these layers, and returns its digest.
func tagImage(t *testing.T, target *Store, tag string, layers ...string) v1.Hash {
	t.Helper()
	for _, layer := range layers {
		must(t, store.PutBytes(t.Context(), target, store.Describe([]byte(layer))))
	}
	must(t, target.Tag(t.Context(), store.Tagging{Tag: tag, Role: store.Image, Node: nodeOf(manifestOf(layers...))}))
	return digestOf(manifestOf(layers...))
}

// listed returns the role and name of each entry.
func listed(t *testing.T, path Path) (list []string) {
	t.Helper()
	s := setWith(t, Options{})
	defer s.Close()
	entries, err := s.Catalog(path).Entries(t.Context())
	must(t, err)
	for _, entry := range entries {
		list = append(list, string(entry.Role)+" "+entry.Name.String())
	}
	return list
}

func wantListed(t *testing.T, path Path, want ...string) {
	t.Helper()
	if got := listed(t, path); !slices.Equal(got, want) {
		t.Errorf("the layout lists %q, want %q", got, want)
	}
}

func TestOneLayoutHasOneCatalogHoweverItsPathIsSpelled(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	spellings := []string{"./new/../new/a.tar", filepath.Join(dir, "new", "a.tar"), "link/new/a.tar"}
	if runtime.GOOS == "windows" { // there a link needs a privilege, and case does not matter
		spellings[2] = `NEW\A.tar`
	} else {
		must(t, os.Symlink(dir, "link"))
	}
	s := setWith(t, Options{})
	first := s.Catalog(Path{Archive, "new/a.tar"})
	for _, spelling := range spellings {
		if s.Catalog(Path{Archive, spelling}) != first {
			t.Errorf("%s has another catalog", spelling)
		}
	}
	if s.Catalog(Path{Archive, "new/b.tar"}) == first {
		t.Error("two files have one catalog")
	}
}

func TestWriterHoldsNoLaterArchiveWhileItWaitsForAnEarlierOne(t *testing.T) {
	dir := t.TempDir()
	a, b := Path{Archive, filepath.Join(dir, "a.tar")}, Path{Archive, filepath.Join(dir, "b.tar")}
	synctest.Test(t, func(t *testing.T) {
		first, second := setWith(t, Options{}), setWith(t, Options{})
		first.OpenForWriting(t.Context(), []Path{a})
		var opening sync.WaitGroup
		opening.Go(func() { second.OpenForWriting(t.Context(), []Path{b, a}) })
		synctest.Wait()
		if got := namesIn(t, dir); !slices.Equal(got, []string{"a.tar.winmirror-lock"}) {
			t.Errorf("the locks are %v", got)
		}
		first.Close()
		opening.Wait()
		_, err := second.Catalog(b).Target(t.Context(), imagename.Name{}, false)
		must(t, err)
	})
}

func TestInterruptKeepsTheFinishedImagesOfAFolderButPacksNoArchive(t *testing.T) {
	folder, archive := Path{Folder, t.TempDir()}, Path{Archive, filepath.Join(t.TempDir(), "a.tar")}
	s := setWith(t, Options{})
	inFolder, inArchive := targetIn(t, s, folder, "r.test/a"), targetIn(t, s, archive, "r.test/a")
	tagImage(t, inFolder, "1", "layer")
	tagImage(t, inArchive, "1", "layer")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s.Commit(ctx)
	if inFolder.CommitError() != nil || !errors.Is(inArchive.CommitError(), context.Canceled) {
		t.Errorf("got %v and %v", inFolder.CommitError(), inArchive.CommitError())
	}
	wantListed(t, folder, "image r.test/a:1")
}

func TestWrongPrefixNamesTheRightOne(t *testing.T) {
	for path, want := range map[Path]string{
		{Archive, t.TempDir()}:         "that is a folder: write oci: for a layout",
		{Folder, tartest.File(t, nil)}: "that is a file: write oci-archive: for an archive",
	} {
		if _, err := setWith(t, Options{}).Catalog(path).Entries(t.Context()); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOnlyATargetUnderRepairOpensATruncatedArchive(t *testing.T) {
	path := Path{Archive, tartest.File(t, nil)}
	archiveAt(t, path.Name).commitImage(t, "tag", "layer")
	must(t, os.Truncate(path.Name, int64(len(contentOf(t, path.Name))-tarEnd-511)))

	if _, err := setWith(t, Options{Repair: true}).Catalog(path).Entries(t.Context()); !errors.Is(err, tarfile.ErrTruncated) {
		t.Errorf("as a source: got %v", err)
	}
	if _, err := setWith(t, Options{}).Catalog(path).Target(t.Context(), imagename.Name{}, false); !errors.Is(err, tarfile.ErrTruncated) {
		t.Errorf("without Repair: got %v", err)
	}
	if target, err := setWith(t, Options{Repair: true}).Catalog(path).Target(t.Context(), imagename.Name{}, false); err != nil || !target.(*Store).Outdated() {
		t.Errorf("with Repair: got %v, or the archive counts as current", err)
	}
}
