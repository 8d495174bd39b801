package registry

import (
	"slices"

	"github.com/winmirror/winmirror/registry/internal/layout"
)

// This file has what is true only of OCI layouts and their archives.

// layoutPath returns where r's layout is, and false if r is in another kind of store.
func (r Reference) layoutPath() (layout.Path, bool) {
	kind := layout.Kind(r.kind)
	return layout.Path{Kind: kind, Name: r.path}, slices.Contains(layout.Kinds(), kind)
}

// layoutPaths returns the layouts among refs.
func layoutPaths(refs []Reference) (paths []layout.Path) {
	for _, ref := range refs {
		if path, ok := ref.layoutPath(); ok {
			paths = append(paths, path)
		}
	}
	return paths
}

// earlierLayouts returns the paths of Options.Since. One that is no layout fails when it is opened.
func earlierLayouts(since []Mirror) (paths []layout.Path) {
	for _, mirror := range since {
		path, _ := mirror.base.layoutPath()
		paths = append(paths, path)
	}
	return paths
}
