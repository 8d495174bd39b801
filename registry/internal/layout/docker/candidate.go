package docker

import (
	"cmp"
	"encoding/json"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/layout/layoutfs"
)

// Candidate is a child that manifest.json could name.
type Candidate struct {
	manifest.Child
	Digest v1.Hash
	image  Image
}

func (c Candidate) isRelabelled() bool { return c.Platform.OSVersion != c.Real.String() }

// DefaultChild returns the newest Windows child, else the first for amd64, else the first.
func DefaultChild(candidates []Candidate) Candidate {
	return slices.MinFunc(candidates, func(a, b Candidate) int {
		return cmp.Or(
			ordered.TrueFirst(a.Platform.OS == "windows", b.Platform.OS == "windows"),
			b.Real.Compare(a.Real),
			ordered.TrueFirst(!a.isRelabelled(), !b.isRelabelled()), // a clone has the same files, and Docker refuses a label above the host's build
			ordered.TrueFirst(a.Platform.Architecture == "amd64", b.Platform.Architecture == "amd64"),
		)
	})
}

// NewCandidate reads a manifest. It returns false for one that the format cannot describe, such as an artifact.
func NewCandidate(in layoutfs.Reader, desc v1.Descriptor) (Candidate, bool) {
	var (
		m      v1.Manifest
		config struct{ RootFS v1.RootFS }
	)
	source := fileSource{in, desc}
	inspected, err := manifest.Inspect(source)
	if err != nil || source.decode(desc, &m) != nil || !m.Config.MediaType.IsConfig() ||
		source.decode(m.Config, &config) != nil || len(config.RootFS.DiffIDs) != len(m.Layers) {
		return Candidate{}, false
	}
	c := Candidate{inspected[0], desc.Digest, Image{Config: layoutfs.BlobName(m.Config.Digest), Layers: []string{}, LayerSources: map[v1.Hash]v1.Descriptor{}}}
	for i, layer := range m.Layers {
		c.image.Layers = append(c.image.Layers, layoutfs.BlobName(layer.Digest))
		if len(layer.URLs) > 0 {
			c.image.LayerSources[config.RootFS.DiffIDs[i]] = layer
		}
	}
	return c, true
}

// fileSource is one image of a layout, as a [manifest.Source].
type fileSource struct {
	in   layoutfs.Reader
	root v1.Descriptor
}

func (s fileSource) Root() ([]byte, error) { return s.Manifest(s.root) }

func (s fileSource) Manifest(desc v1.Descriptor) ([]byte, error) { return s.Config(desc) }

func (s fileSource) Config(desc v1.Descriptor) ([]byte, error) {
	return layoutfs.ReadFile(s.in, layoutfs.BlobName(desc.Digest), maxConfig)
}

func (s fileSource) decode(desc v1.Descriptor, into any) error {
	raw, err := s.Config(desc)
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, into)
}
