package layout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile/tartest"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// flipBit damages the first place in a file that has this content.
func flipBit(t *testing.T, file, content string) {
	t.Helper()
	data := contentOf(t, file)
	data[bytes.Index(data, []byte(content))] ^= 1
	must(t, os.WriteFile(file, data, 0o600))
}

func stagedPath(file, content string) string {
	return filepath.Join(file+".winmirror-partial", layoutfs.BlobName(digestOf(content)))
}

// wantRefusal commits and closes l, and checks that the file stays as it was.
func wantRefusal(t *testing.T, l *Layout, file string, pieces ...string) {
	t.Helper()
	before := contentOf(t, file)
	err := l.Commit(t.Context())
	l.Close()
	if !errors.Is(err, ErrDamaged) || !bytes.Equal(contentOf(t, file), before) {
		t.Fatalf("got %v, or the archive changed", err)
	}
	for _, piece := range pieces {
		if !strings.Contains(err.Error(), piece) {
			t.Errorf("%q does not say %q", err, piece)
		}
	}
}

func TestPackingNamesEveryDamagedBlobAndItsImage(t *testing.T) {
	file := tartest.File(t, nil)
	open := archiveAt(t, file)
	open.commitImage(t, "a", "LAYER A")
	open.commitImage(t, "b", "LAYER B")
	flipBit(t, file, "LAYER A")
	flipBit(t, file, manifestOf("LAYER B"))
	l := open()
	putImage(t, l, "c", "new")
	wantRefusal(t, l, file, "in a, "+digestOf("LAYER A").String()+" is damaged", "in b, "+digestOf(manifestOf("LAYER B")).String()+" is damaged")
}

func TestDamagedImageCanBeReplaced(t *testing.T) {
	file := tartest.File(t, nil)
	open := archiveAt(t, file)
	open.commitImage(t, "tag", "OLD LAYER")
	flipBit(t, file, "OLD LAYER")
	open.commitImage(t, "tag", "new")
	open.wantImages(t, map[string]string{"tag": manifestOf("new")})
}

func TestRestoredBlobIsPackedThoughNoNameChanges(t *testing.T) {
	file := tartest.File(t, nil)
	open := archiveAt(t, file)
	open.commitImage(t, "tag", "THE LAYER")
	whole := contentOf(t, file)
	flipBit(t, file, "THE LAYER")
	l := open()
	defer l.Close()
	putBlob(t, l, "THE LAYER")
	if must(t, l.Commit(t.Context())); !bytes.Equal(contentOf(t, file), whole) {
		t.Error("the archive is not as it was first written")
	}
}

func TestBlobThatIsLostFromStagingKeepsTheOldArchive(t *testing.T) {
	for name, lose := range map[string]func(file string) error{
		"a layer":      func(file string) error { return os.Remove(stagedPath(file, "new")) },
		"the manifest": func(file string) error { return os.Remove(stagedPath(file, manifestOf("new"))) },
		"the folder":   func(file string) error { return os.RemoveAll(file + ".winmirror-partial") },
		"its bytes":    func(file string) error { return os.WriteFile(stagedPath(file, "new"), []byte("n"), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			file := tartest.File(t, nil)
			open := archiveAt(t, file)
			open.commitImage(t, "tag", "old")
			l := open()
			putImage(t, l, "tag", "new")
			must(t, lose(file))
			wantRefusal(t, l, file, "in tag, ")
		})
	}
}

func partialExport(t *testing.T) []byte {
	theirs := manifestOf("absent")
	return tartest.Archive(t, map[string]string{"index.json": indexOf("theirs", theirs), layoutfs.BlobName(digestOf(theirs)): theirs})
}

func TestPartialExportAndForeignLayersCanBePacked(t *testing.T) {
	foreign := fmt.Sprintf(`{"schemaVersion":2,"layers":[{"digest":"%s","size":7,"urls":["https://layers.test/x"]}]}`, digestOf("foreign"))
	open := archiveAt(t, tartest.File(t, partialExport(t)))
	l := open()
	putBlob(t, l, foreign)
	l.Name(named("ours", foreign), nil)
	must(t, l.Commit(t.Context()))
	l.Close()
	open.wantImages(t, map[string]string{"theirs": manifestOf("absent"), "ours": foreign})
}

func TestPartialExportDoesNotExcuseALostBlob(t *testing.T) {
	file := tartest.File(t, partialExport(t))
	l := archiveAt(t, file)()
	putImage(t, l, "ours", "absent")
	must(t, os.Remove(stagedPath(file, "absent")))
	wantRefusal(t, l, file, digestOf("absent").String()+" is missing")
}

func TestArchiveThatWasCutBetweenTwoFilesIsNotAPartialExport(t *testing.T) {
	export := partialExport(t)
	file := tartest.File(t, export[:len(export)-tarEnd])
	l := archiveAt(t, file)()
	putImage(t, l, "ours", "new")
	wantRefusal(t, l, file, "in theirs, ")
}

func TestLeftoverOfAnInterruptedRunCountsOnlyWhenItIsAskedForAndRight(t *testing.T) {
	file := tartest.File(t, partialExport(t))
	open := archiveAt(t, file)
	l := open()
	putBlob(t, l, "absent")
	putBlob(t, l, "rotten")
	l.Close()
	flipBit(t, stagedPath(file, "rotten"), "rotten")

	open.wantBlobs(t, false, "absent", "rotten")
	open.wantKept(t, "absent")
	l = open()
	defer l.Close()
	if l.ResumeBlob(t.Context(), digestOf("rotten")) {
		t.Error("the damaged leftover was taken")
	}
}

// Windows can neither remove nor replace an open file. Linux can, and then lists it as deleted.
func TestNoFileIsOpenWhenItIsReplacedOrRemoved(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this reads /proc")
	}
	for _, name := range archiveNames {
		dir := t.TempDir()
		open := archiveAt(t, filepath.Join(dir, name))
		open.commitImage(t, "old", "layer")
		l := open()
		putImage(t, l, "new", "layer", "other")
		must(t, l.Commit(t.Context()))
		descriptors, _ := filepath.Glob("/proc/self/fd/*")
		for _, descriptor := range descriptors {
			if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, dir) && !strings.HasSuffix(target, ".winmirror-lock") {
				t.Errorf("%s is open", target)
			}
		}
		l.Close()
	}
}

func TestTruncatedArchiveIsRepairedOverTwoRuns(t *testing.T) {
	path := Path{Archive, tartest.File(t, nil)}
	archiveAt(t, path.Name).commitImage(t, "r.test/a:1", "a")
	archiveAt(t, path.Name).commitImage(t, "r.test/b:1", "b")
	must(t, os.Truncate(path.Name, int64(bytes.Index(contentOf(t, path.Name), []byte("blobs/"))+100)))
	for i, name := range []string{"a", "b"} {
		s := setWith(t, Options{Repair: true})
		target := targetIn(t, s, path, "r.test/"+name)
		tagImage(t, target, "1", name)
		s.Commit(t.Context())
		if s.Close(); (target.CommitError() == nil) != (i == 1) {
			t.Errorf("run %d: got %v", i, target.CommitError())
		}
	}
	archiveAt(t, path.Name).wantBlobs(t, true, "a", "b")
}

func TestImageIsNotUnchangedIfTheCommitThatCompletesItFails(t *testing.T) {
	s := setWith(t, Options{})
	target := targetIn(t, s, Path{Archive, tartest.File(t, partialExport(t))}, "r.test/a")
	must(t, store.PutBytes(t.Context(), target, store.Describe([]byte("absent"))))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if s.Commit(ctx); !errors.Is(target.UnchangedError(digestOf(manifestOf("absent"))), context.Canceled) {
		t.Error("the image counts as complete")
	}
}
