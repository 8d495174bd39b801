package tarfile

import (
	"archive/tar"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile/tartest"
)

func TestCompressedArchiveIsDecompressedOnceUntilItChanges(t *testing.T) {
	file, temp := filepath.Join(t.TempDir(), "a.tar.zst"), t.TempDir()
	write := func(name string) {
		must(t, os.WriteFile(file, compressed(t, Zstd, tartest.Archive(t, map[string]string{name: name})), 0o600))
	}
	write("first")
	t.Setenv("TMPDIR", temp)
	t.Setenv("TMP", temp)
	tarFiles := &Opener{}
	open := func() *File {
		opened, err := tarFiles.Open(t.Context(), file)
		must(t, err)
		return opened
	}
	first := open()
	first.Release()
	if again := open(); again != first {
		t.Error("it was decompressed again")
	}

	write("a second one, of another size")
	changed := open()
	tarFiles.Close()
	for opened, name := range map[*File]string{first: "first", changed: "a second one, of another size"} {
		if _, err := layoutfs.ReadFile(opened.Members, name, 100); err != nil {
			t.Errorf("%s, while a reader is left: %v", name, err)
		}
		opened.Release()
		if _, err := opened.file.Stat(); err == nil {
			t.Errorf("%s: the copy is still open", name)
		}
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestZstdWindowPastTheLimitIsRefused(t *testing.T) {
	frame, err := (&zstd.Header{WindowSize: 2 * maxWindow}).AppendTo(nil)
	must(t, err)
	if _, err := tarFilesFor(t).Open(t.Context(), tartest.File(t, append(frame, 1, 0, 0))); !errors.Is(err, manifest.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestDecompressingEndsWithItsContextOrWithoutATemporaryFolder(t *testing.T) {
	file := tartest.File(t, compressed(t, Gzip, tartest.Archive(t, map[string]string{"index.json": "{}"})))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := tarFilesFor(t).Open(ctx, file); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want the cancellation", err)
	}
	t.Setenv("TMPDIR", file+"-missing")
	t.Setenv("TMP", file+"-missing")
	if _, err := tarFilesFor(t).Open(t.Context(), file); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v, want an error about TMPDIR", err)
	}
}

func FuzzScan(f *testing.F) {
	plain := tartest.Archive(f, map[string]string{"index.json": "{}", "../blobs/x": "x"}, &tar.Header{Typeflag: tar.TypeSymlink, Name: "l", Linkname: "../blobs/x"})
	for _, c := range []*Compression{nil, Gzip, Zstd} {
		f.Add(compressed(f, c, plain))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		opened, err := tarFilesFor(t).Open(t.Context(), tartest.File(t, data))
		if err != nil {
			if !errors.Is(err, ErrNotArchive) && !errors.Is(err, ErrTruncated) && !errors.Is(err, manifest.ErrTooLarge) {
				t.Errorf("got %v, which has no cause", err)
			}
			return
		}
		defer opened.Release()
		info, err := opened.file.Stat()
		must(t, err)
		for name, m := range opened.Members {
			if strings.HasPrefix(name, "/") || slices.Contains(strings.Split(name, "/"), "..") || m.size < 0 || m.offset > info.Size() {
				t.Errorf("%q at %+v lies outside the archive", name, m)
			}
		}
	})
}

func TestArchiveInSeveralFramesIsRead(t *testing.T) {
	plain := tartest.Archive(t, map[string]string{"index.json": "{}"})
	for start, c := range map[string]*Compression{"": Gzip, "\x50\x2a\x4d\x18\x00\x00\x00\x00": Zstd} {
		opened, err := tarFilesFor(t).Open(t.Context(), tartest.File(t, slices.Concat([]byte(start), compressed(t, c, plain[:100]), compressed(t, c, plain[100:]))))
		must(t, err)
		if opened.Release(); opened.Broken != nil || !opened.Members.Has("index.json") {
			t.Errorf("%s: got %+v", c.extensions, opened.Listing)
		}
	}
}
