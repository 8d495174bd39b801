package layout

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile/tartest"
)

func TestSameImagesGiveTheSameArchiveAndNothingBesideIt(t *testing.T) {
	var archives [][]byte
	for _, order := range [][]string{{"a", "b", "c"}, {"c", "a", "b"}} {
		dir := t.TempDir()
		l := archiveAt(t, filepath.Join(dir, "out.tar"))()
		for _, name := range order {
			putImage(t, l, name, "base", name)
		}
		must(t, l.Commit(t.Context()))
		l.Close()
		if got := namesIn(t, dir); !slices.Equal(got, []string{"out.tar"}) {
			t.Errorf("the folder has %v", got)
		}
		archives = append(archives, contentOf(t, filepath.Join(dir, "out.tar")))
	}
	if !bytes.Equal(archives[0], archives[1]) {
		t.Error("the archives differ")
	}
}

func TestArchiveDropsWhatOnlyAReplacedImageNeeded(t *testing.T) {
	open := archiveAt(t, filepath.Join(t.TempDir(), "out.tar"))
	open.commitImage(t, "moved", "shared", "old")
	open.commitImage(t, "kept", "shared")
	open.commitImage(t, "moved", "new")
	open.wantBlobs(t, true, "shared", "new")
	open.wantBlobs(t, false, "old", manifestOf("shared", "old"))
}

func TestArchiveKeepsTheLayersOfAManifestWithOddFields(t *testing.T) {
	for _, odd := range []string{`"config":{"digest":"blake3:abc"}`, `"config":{"digest":"../../x"}`, `"config":{"annotations":{"n":1}}`, `"blobs":7`} {
		theirs := "{" + odd + "," + manifestOf("shared")[1:]
		open := archiveAt(t, tartest.File(t, tartest.Archive(t, map[string]string{
			"index.json": indexOf("theirs", theirs), layoutfs.BlobName(digestOf(theirs)): theirs, layoutfs.BlobName(digestOf("shared")): "shared",
		})))
		open.commitImage(t, "ours", "shared")
		open.commitImage(t, "ours", "new")
		open.wantBlobs(t, true, "shared")
	}
}

func TestArchiveOfDockerSaveKeepsEveryFile(t *testing.T) {
	old := manifestOf("old")
	file := tartest.File(t, tartest.Archive(t, map[string]string{
		"./index.json": indexOf("tag", old), "./manifest.json": "[docker]", "./" + layoutfs.BlobName(digestOf(old)): old, "./" + layoutfs.BlobName(digestOf("old")): "old",
	}))
	archiveAt(t, file).commitImage(t, "tag", "new")
	archiveAt(t, file).wantBlobs(t, true, "old", "new")
	if !bytes.Contains(contentOf(t, file), []byte("[docker]")) {
		t.Error("manifest.json is gone")
	}
}

func TestSymbolicLinkInAnArchiveIsReadAndSurvives(t *testing.T) {
	theirs := manifestOf("layer")
	open := archiveAt(t, tartest.File(t, tartest.Archive(t,
		map[string]string{"index.json": indexOf("theirs", theirs), layoutfs.BlobName(digestOf(theirs)): theirs, "id/layer.tar": "layer"},
		&tar.Header{Typeflag: tar.TypeSymlink, Name: layoutfs.BlobName(digestOf("layer")), Linkname: "../../id/layer.tar"})))
	open.wantBlobs(t, true, "layer")
	open.commitImage(t, "ours", "new")
	open.wantBlobs(t, true, "layer")
}

func TestInterruptedPackingLeavesTheOldArchive(t *testing.T) {
	file := tartest.File(t, nil) // as mktemp leaves it
	open := archiveAt(t, file)
	open.commitImage(t, "tag", "old")
	before := contentOf(t, file)

	l := open()
	putImage(t, l, "tag", "new")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := l.Commit(ctx)
	l.Close()
	if !errors.Is(err, context.Canceled) || !bytes.Equal(contentOf(t, file), before) {
		t.Errorf("got %v, or the archive changed", err)
	}
	open.wantKept(t, "new")
}

func TestArchiveLeavesTheCallersOwnLockFileAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "out.tar")
	theirs := flock.New(file + ".lock")
	must(t, theirs.Lock())
	defer theirs.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	l, err := openArchiveLayout(ctx, tarFilesFor(t), file, archiveOptions{write: true})
	must(t, err)
	l.Close()
	_, err = os.Stat(theirs.Path())
	must(t, err)
}

func TestOtherFilesAreNoArchives(t *testing.T) {
	for name, content := range map[string][]byte{
		"text":               []byte("my notes"),
		"other tar":          tartest.Archive(t, map[string]string{"notes.txt": "mine"}),
		"zeros":              make([]byte, 4096),
		"compressed text":    compressed(t, tarfile.Gzip, []byte("my notes")),
		"compressed nothing": compressed(t, tarfile.Gzip, nil),
	} {
		file := tartest.File(t, content)
		if _, err := openArchiveLayout(t.Context(), tarFilesFor(t), file, archiveOptions{write: true, salvage: true}); !errors.Is(err, tarfile.ErrNotArchive) || len(namesIn(t, filepath.Dir(file))) != 1 {
			t.Errorf("%s: got %v, and the folder has %v", name, err, namesIn(t, filepath.Dir(file)))
		}
	}
}
