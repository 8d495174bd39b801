package layout

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/layout/tarfile"
	"github.com/winmirror/winmirror/registry/internal/ociindex"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tarEnd is the length of the zeros that close a tar.
const tarEnd = 1024

var archiveNames = []string{"layout.tar", "layout.tar.gz", "layout.tar.zst"}

// An opener opens the same layout for writing each time it is called.
type opener func() *Layout

func opened(t *testing.T, l *Layout, err error) *Layout {
	t.Helper()
	must(t, err)
	return l
}

func folderAt(t *testing.T, dir string) opener {
	return func() *Layout {
		l, err := openFolder(dir)
		return opened(t, l, err)
	}
}

func archiveAt(t *testing.T, file string) opener {
	return func() *Layout {
		l, err := openArchiveLayout(t.Context(), tarFilesFor(t), file, archiveOptions{write: true})
		return opened(t, l, err)
	}
}

func tarFilesFor(t *testing.T) *tarfile.Opener {
	tarFiles := &tarfile.Opener{}
	t.Cleanup(tarFiles.Close)
	return tarFiles
}

func onFolderAndArchive(t *testing.T, test func(*testing.T, opener)) {
	t.Run("folder", func(t *testing.T) { test(t, folderAt(t, filepath.Join(t.TempDir(), "new", "layout"))) })
	for _, name := range archiveNames {
		t.Run(name, func(t *testing.T) { test(t, archiveAt(t, filepath.Join(t.TempDir(), "new", name))) })
	}
}

func digestOf(content string) v1.Hash {
	digest, _, _ := v1.SHA256(strings.NewReader(content))
	return digest
}

func putBlob(t *testing.T, l *Layout, content string) {
	t.Helper()
	must(t, l.PutBlob(t.Context(), digestOf(content), strings.NewReader(content)))
}

func manifestOf(layers ...string) string {
	var list []string
	for _, layer := range layers {
		list = append(list, fmt.Sprintf(`{"digest":"%s","size":%d}`, digestOf(layer), len(layer)))
	}
	return `{"schemaVersion":2,"layers":[` + strings.Join(list, ",") + `]}`
}

func named(name, manifest string) v1.Descriptor {
	return v1.Descriptor{MediaType: types.OCIManifestSchema1, Digest: digestOf(manifest), Size: int64(len(manifest)), Annotations: map[string]string{ociindex.RefName: name}}
}

// putImage stores an image and names it, but does not commit.
func putImage(t *testing.T, l *Layout, name string, layers ...string) {
	t.Helper()
	for _, content := range append(layers, manifestOf(layers...)) {
		putBlob(t, l, content)
	}
	l.Name(named(name, manifestOf(layers...)), nil)
}

func (open opener) commitImage(t *testing.T, name string, layers ...string) {
	t.Helper()
	l := open()
	defer l.Close()
	putImage(t, l, name, layers...)
	must(t, l.Commit(t.Context()))
}

func (open opener) wantImages(t *testing.T, want map[string]string) {
	t.Helper()
	l := open()
	defer l.Close()
	got := map[string]string{}
	for _, desc := range l.Entries() {
		raw, err := layoutfs.ReadFile(l.files, layoutfs.BlobName(desc.Digest), maxIndex)
		must(t, err)
		got[desc.Annotations[ociindex.RefName]] += string(raw)
	}
	if !maps.Equal(got, want) {
		t.Errorf("the layout has %v, want %v", got, want)
	}
}

func (open opener) wantBlobs(t *testing.T, want bool, contents ...string) {
	t.Helper()
	l := open()
	defer l.Close()
	for _, content := range contents {
		got, err := layoutfs.ReadFile(l.files, layoutfs.BlobName(digestOf(content)), maxIndex)
		if (err == nil) != want || (want && string(got) != content) {
			t.Errorf("blob %q: got %q and %v; it should be there: %t", content, got, err, want)
		}
	}
}

// wantKept checks that a writer needs not fetch these blobs again.
func (open opener) wantKept(t *testing.T, contents ...string) {
	t.Helper()
	l := open()
	defer l.Close()
	for _, content := range contents {
		l.ResumeBlob(t.Context(), digestOf(content))
		if got, err := layoutfs.ReadFile(l.files, layoutfs.BlobName(digestOf(content)), maxIndex); err != nil || string(got) != content {
			t.Errorf("blob %q: got %q and %v", content, got, err)
		}
	}
}

func namesIn(t *testing.T, dir string) []string {
	entries, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func contentOf(t *testing.T, file string) []byte {
	content, err := os.ReadFile(file)
	must(t, err)
	return content
}

func indexOf(name, manifest string) string {
	return fmt.Sprintf(`{"schemaVersion":2,"manifests":[{"digest":"%s","size":%d,"annotations":{%q:%q}}]}`, digestOf(manifest), len(manifest), ociindex.RefName, name)
}
