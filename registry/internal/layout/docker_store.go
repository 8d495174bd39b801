package layout

import (
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry/internal/imagename"
	"github.com/winmirror/winmirror/registry/internal/layout/docker"
	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// WritesDockerList implements [store.DockerLister].
func (s *Store) WritesDockerList() bool {
	a, ok := s.catalog.layout.files.(*archive)
	return ok && a.writesDockerList()
}

// DockerChild implements [store.DockerLister].
func (s *Store) DockerChild(tag string, root v1.Hash) (v1.Hash, error) {
	a, ok := s.catalog.layout.files.(*archive)
	if !ok || a.file == nil {
		return v1.Hash{}, nil
	}
	if !a.file.Members.Has(layoutfs.BlobName(root)) && a.Members.Has(layoutfs.BlobName(root)) {
		return root, nil // the image was made from its entry in manifest.json
	}
	name := s.name.WithTag(tag)
	if !s.catalog.listsImage(name, root) {
		return s.partOfDockerImage(a, root), nil
	}
	children, err := candidatesOf(view{a.Members, s.catalog.layout.leftOut}, v1.Descriptor{Digest: root})
	if err != nil || len(children) == 0 {
		return v1.Hash{}, err
	}
	child, err := a.storedList().ChildOf(name, children)
	// An OCI archive need not have the file, and containerd lists only the images for its own platform there.
	if !a.docker && (errors.Is(err, docker.ErrNoList) || errors.Is(err, docker.ErrNotListed)) {
		return v1.Hash{}, nil
	}
	return child.Digest, err
}

// partOfDockerImage is DockerChild for what manifest.json need not list, such as a child that was named by its digest.
func (s *Store) partOfDockerImage(a *archive, root v1.Hash) v1.Hash {
	children, _ := candidatesOf(view{a.Members, s.catalog.layout.leftOut}, v1.Descriptor{Digest: root}) // without them nothing is named
	child, _ := a.storedList().ChildOf(imagename.Name{}, children)
	return child.Digest
}

// listsImage reports whether index.json had this image under this name when the layout was opened.
func (c *Catalog) listsImage(name imagename.Name, digest v1.Hash) bool {
	return slices.ContainsFunc(c.byName[name], func(entry store.Entry) bool { return entry.Role == store.Image && entry.Descriptor.Digest == digest })
}
