// Package syncfile reads and writes the file of "sync -f".
package syncfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/textfile"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/yamlfile"
	"github.com/winmirror/winmirror/registry"
)

// File is what "sync -f" reads.
type File struct {
	// To is zero where the file names no mirror.
	To         registry.Mirror
	Defaults   input.Rules
	Registries map[string]Registry
	// Images is nil if the file has no list of images, and empty for "images: []".
	Images []input.Image
}

// Registry returns the connection settings of an entry of "registries". The
// password and the certificates are read only when it is called, because one file
// serves both sides of an air gap and neither side has the other's secrets.
type Registry func(withLogin bool) (registry.Connection, error)

type reader struct {
	*yamlfile.Document
	files *input.Files
	out   File
}

// Read reads a sync file. Relative paths in it start from its folder.
func Read(f *input.Files, path string) (File, error) {
	d, pairs, err := yamlfile.ReadVersioned(f.Reader, path, "a sync file")
	if errors.Is(err, yamlfile.ErrPlainText) {
		err = fmt.Errorf("%w; a list of images, one a line, goes to --images", err)
	}
	if err != nil {
		return File{}, err
	}
	r := &reader{d, f, File{Defaults: input.Rules{}, Registries: map[string]Registry{}}}
	err = r.ReadPairs(pairs, "a sync file", yamlfile.Fields{
		"version":    func(*yaml.Node) error { return nil },
		"to":         r.Text("to", r.readTo),
		"defaults":   func(node *yaml.Node) error { return r.Read(node, "defaults", r.ruleFields(r.out.Defaults)) },
		"registries": r.readRegistries,
		"images":     r.readImages,
	})
	return r.out, err
}

func (r *reader) path(path string) string {
	// On Windows, filepath.IsAbs is false for \certs\ca.pem and D:ca.pem, but neither is relative to this folder.
	if path == "" || path == textfile.Stdin || r.File == textfile.Stdin || os.IsPathSeparator(path[0]) || filepath.VolumeName(path) != "" {
		return path
	}
	return filepath.Join(filepath.Dir(r.File), path)
}

func (r *reader) reference(into *registry.Reference) func(string) error {
	return func(text string) error {
		if err := input.CheckArchivePrefix(text, r.path); err != nil {
			return err
		}
		ref, err := registry.ParseReference(text)
		*into = ref.WithPath(r.path(ref.Path()))
		return err
	}
}

func (r *reader) readTo(text string) error {
	to, err := input.ParseTo(text)
	if err != nil || !to.Local() {
		r.out.To = to
		return err
	}
	// The path is joined after parsing, because the name of the file's folder may contain a colon.
	layout, err := registry.ParseReference(text)
	r.out.To = layout.WithPath(r.path(layout.Path())).Mirror()
	return err
}

func (r *reader) ruleFields(into input.Rules) yamlfile.Fields {
	known := yamlfile.Fields{}
	for _, key := range input.RuleKeys {
		add := func(value string) error {
			if key.Name == "nodes" {
				value = r.path(value)
			}
			into[key.Name] = append(into[key.Name], value)
			return key.Check(value)
		}
		known[key.Name] = func(node *yaml.Node) error {
			into[key.Name] = nil // an empty list, too, replaces the default
			switch {
			case key.Name == "map" && yamlfile.Resolve(node).Kind == yaml.MappingNode:
				return r.readMap(node, add)
			case key.Kind == input.List:
				return r.Each(key.Name, add)(node)
			}
			return r.Text(key.Name, add)(node)
		}
	}
	return known
}

// readMap reads {FROM: [TO, ...]}.
func (r *reader) readMap(node *yaml.Node, add func(string) error) error {
	pairs, err := r.Pairs(node, "map")
	if err != nil {
		return err
	}
	for _, p := range pairs {
		if len(yamlfile.Items(p.Value)) == 0 {
			return r.At(p.Key).Errorf("map: %q has no build to be cloned to; write {20348: [22000]}", p.Key.Value)
		}
		if err := r.Each("map", func(to string) error { return add(p.Name + "=" + to) })(p.Value); err != nil {
			return err
		}
	}
	return nil
}
