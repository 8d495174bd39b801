package layout

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/registry/internal/layout/tarfile"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile/tartest"
)

func compressed(t testing.TB, c *tarfile.Compression, content []byte) []byte {
	var out bytes.Buffer
	must(t, c.Compress(&out, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}))
	return out.Bytes()
}

func TestArchiveIsCompressedAsItsNameSays(t *testing.T) {
	for name, want := range map[string]*tarfile.Compression{"a.tar": nil, "a": nil, "a.tar.gz": tarfile.Gzip, "A.TGZ": tarfile.Gzip, "a.tar.zst": tarfile.Zstd, "a.tzst": tarfile.Zstd} {
		file := filepath.Join(t.TempDir(), name)
		archiveAt(t, file).commitImage(t, "tag", "layer")
		if got := tarfile.CompressionOf(bytes.NewReader(contentOf(t, file))); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestPlainTarUnderACompressedNameIsReadAndThenCompressed(t *testing.T) {
	plain, file := tartest.File(t, nil), filepath.Join(t.TempDir(), "released.tar.gz")
	archiveAt(t, plain).commitImage(t, "old", "layer")
	must(t, os.Rename(plain, file))
	l := archiveAt(t, file)()
	if l.Close(); !l.files.isOutdated() {
		t.Error("the archive counts as current")
	}
	archiveAt(t, file).commitImage(t, "new", "other")
	archiveAt(t, file).wantImages(t, map[string]string{"old": manifestOf("layer"), "new": manifestOf("other")})
	if tarfile.CompressionOf(bytes.NewReader(contentOf(t, file))) != tarfile.Gzip {
		t.Error("the archive is not compressed")
	}
}

func TestEveryCutOfAnArchiveIsNoticed(t *testing.T) {
	for _, name := range archiveNames {
		file := filepath.Join(t.TempDir(), name)
		archiveAt(t, file).commitImage(t, "tag", strings.Repeat("a", 600), "b")
		whole := contentOf(t, file)
		for size := 1; size < len(whole); size += 1 + len(whole)/100 {
			must(t, os.WriteFile(file, whole[:size], 0o600))
			tarFiles := &tarfile.Opener{}
			a, err := openArchive(t.Context(), tarFiles, file, archiveOptions{})
			if err == nil { // a cut between two files
				if a.close(); a.Terminated {
					t.Errorf("%s seems whole with %d of %d bytes", name, size, len(whole))
				}
			} else if !strings.Contains(err.Error(), "truncated") {
				t.Errorf("%s with %d bytes: %v", name, size, err)
			}
			tarFiles.Close()
		}
	}
}

func TestWrongChecksumOfACompressedArchiveIsNoticed(t *testing.T) {
	for _, name := range archiveNames[1:] {
		file := filepath.Join(t.TempDir(), name)
		archiveAt(t, file).commitImage(t, "tag", "layer")
		content := contentOf(t, file)
		content[len(content)-1] ^= 1
		if _, err := openArchive(t.Context(), tarFilesFor(t), tartest.File(t, content), archiveOptions{}); !errors.Is(err, tarfile.ErrTruncated) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
