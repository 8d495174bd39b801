package kubefile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A folderWalk finds the YAML and JSON files below a folder. It follows links, and skips hidden folders such as .git.
type folderWalk struct {
	files  []string
	unread []error
	// visited has the real paths, so that a link to a parent folder causes no endless walk, and a linked file is read once.
	visited map[string]bool
}

func objectFilesIn(folder string) (files []string, unread []error) {
	walk := &folderWalk{visited: map[string]bool{}}
	walk.folder(folder)
	return walk.files, walk.unread
}

func (w *folderWalk) isNew(path string) bool {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path, _ = filepath.Abs(real)
	}
	visited := w.visited[path]
	w.visited[path] = true
	return !visited
}

func (w *folderWalk) folder(folder string) {
	if !w.isNew(folder) {
		return
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		w.unread = append(w.unread, err)
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		hasObjects := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
		hidden := strings.HasPrefix(entry.Name(), ".")
		info, err := os.Stat(path)
		switch {
		case err != nil:
			// A link that leads nowhere may stand for a folder of manifests.
			if !hidden && (hasObjects || filepath.Ext(path) == "") {
				w.unread = append(w.unread, err)
			}
		case info.IsDir():
			if !hidden {
				w.folder(path)
			}
		case !hasObjects:
			continue
		case !info.Mode().IsRegular(): // reading a pipe might never end
			w.unread = append(w.unread, fmt.Errorf("%s is not a regular file", path))
		case w.isNew(path):
			w.files = append(w.files, path)
		}
	}
}
