package layout

import (
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/internal/entries"
	"github.com/winmirror/winmirror/registry/internal/layout/docker"
	"github.com/winmirror/winmirror/registry/internal/ociindex"
	"github.com/winmirror/winmirror/registry/internal/store"
)

// A chooser returns the child that manifest.json is to name for an entry. children is not empty.
type chooser func(entry store.Entry, children []docker.Candidate) docker.Candidate

// dockerListOf returns the manifest.json for a layout. That format has no
// indexes, so it names one child of each image.
func dockerListOf(view view, entries []v1.Descriptor, choose chooser) ([]byte, error) {
	var list docker.ListWriter
	for _, desc := range entries {
		entry := entryOf(desc)
		if entry.Role != store.Image {
			continue
		}
		children, err := candidatesOf(view, desc)
		if err != nil {
			return nil, err
		}
		if len(children) == 0 {
			continue // an artifact, such as a chart
		}
		list.Add(entry.Name, choose(entry, children))
	}
	return list.Bytes()
}

// chooseChild prefers the child that this run asks for, then the one that the
// old archive named, and then a child of that one's platform and build.
func (a *archive) chooseChild(old view, before []v1.Descriptor) chooser {
	oldEntries := map[string]v1.Descriptor{}
	for _, desc := range before {
		oldEntries[ociindex.NameOf(desc)] = desc
	}
	return func(entry store.Entry, children []docker.Candidate) docker.Candidate {
		name := ociindex.NameOf(entry.Descriptor)
		wanted := a.wantedChild(name)
		if at := slices.IndexFunc(children, func(c docker.Candidate) bool { return c.Digest == wanted }); at >= 0 {
			return children[at]
		}
		oldEntry, existed := oldEntries[name]
		if !existed {
			return docker.DefaultChild(children)
		}
		oldChildren := children
		if oldEntry.Digest != entry.Descriptor.Digest {
			oldChildren, _ = candidatesOf(old, oldEntry) // without them there is no choice to keep
		}
		named, err := a.storedList().ChildOf(entryOf(oldEntry).Name, oldChildren)
		if err != nil {
			return docker.DefaultChild(children)
		}
		if oldEntry.Digest == entry.Descriptor.Digest {
			return named
		}
		// Prefer the Windows build of the earlier child. An earlier Linux child is not kept,
		// because it may have been chosen only while the image had no Windows child.
		return docker.DefaultChild(prefer(children, func(c docker.Candidate) bool {
			return named.Real.Build != 0 && c.Real.Build == named.Real.Build && c.Platform.Architecture == named.Platform.Architecture
		}))
	}
}

// candidatesOf returns the children under root that are whole, and that Docker's format can describe.
func candidatesOf(view view, root v1.Descriptor) (candidates []docker.Candidate, err error) {
	whole, _, err := view.children(root)
	for _, desc := range whole {
		if c, ok := docker.NewCandidate(view, desc); ok && !entries.IsAttestation(desc) {
			candidates = append(candidates, c)
		}
	}
	return candidates, err
}
