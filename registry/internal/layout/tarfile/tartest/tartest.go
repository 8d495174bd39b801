// Package tartest makes tar archives for tests.
package tartest

import (
	"archive/tar"
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Archive returns a tar that has the links, and then the files in the order of their names.
func Archive(t testing.TB, files map[string]string, links ...*tar.Header) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, link := range links {
		must(t, w.WriteHeader(link))
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name]))}))
		_, err := io.WriteString(w, files[name])
		must(t, err)
	}
	must(t, w.Close())
	return archive.Bytes()
}

// File writes content to a temporary file, and returns its path.
func File(t testing.TB, content []byte) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "layout.tar")
	must(t, os.WriteFile(file, content, 0o600))
	return file
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
