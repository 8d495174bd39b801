package manifest

import (
	"cmp"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/winmirror/winmirror/platform"
)

// Child describes a manifest or index within an image.
type Child struct {
	// Path has the child's position in each index on the way to it, counted
	// from 0. It is empty for the image's top manifest or index.
	Path []int
	// Descriptor is the child's entry.
	Descriptor v1.Descriptor
	// Platform is the entry's platform, or that of its config if the entry has none.
	Platform specs.Platform
	// Real is the Windows version that the child was made for: the one that a
	// clone recorded, else its config's, else its entry's. If the config's
	// history names a base image of another build, it is that version instead.
	// It is zero for other systems, and where the version is not known.
	Real platform.Version
	// Patched is the day, in UTC, on which Microsoft made the child's Windows
	// base image. It is zero where the config's history does not say.
	Patched time.Time
	// Clone is set where the child is a copy of another child under a different label.
	Clone bool
	// Attestation is set for a BuildKit attestation (unknown/unknown).
	Attestation bool
	// Layers and ForeignLayers count an image's layers, and those of them that
	// are stored at outside URLs. LayerSize is the compressed size of them all.
	Layers, ForeignLayers int
	LayerSize             int64
	// Absent is set where the child's manifest or config could not be read.
	Absent bool
}

// Inspect lists an image: its top manifest or index first, then each entry,
// with those of a nested index right after it.
//
// A source may have only some children of its index, as an export from containerd has.
// Inspect then still returns the whole list, and marks the missing children as Absent.
// It also returns the error of the first missing child.
func Inspect(source Source) ([]Child, error) {
	l := &loader{source: source, withConfigs: true, partial: true}
	root, err := l.root(func(*entry) bool { return true })
	if err != nil {
		return nil, err
	}
	var children []Child
	for _, c := range newChildTree(root).all {
		children = append(children, c.export())
		err = cmp.Or(err, c.absent)
	}
	return children, err
}

func (c *child) export() Child {
	out := Child{
		Path:        c.path,
		Descriptor:  c.descriptor(),
		Platform:    c.platform(),
		Real:        c.real,
		Clone:       c.isClone,
		Attestation: c.isAttestation(),
		Absent:      c.absent != nil,
	}
	if c.isWindows() {
		out.Patched = c.config.patched
	}
	if c.node != nil && c.node.layers != nil {
		out.Layers = c.node.layers.count
		out.ForeignLayers = c.node.layers.foreign
		out.LayerSize = c.node.layers.size
	}
	return out
}
