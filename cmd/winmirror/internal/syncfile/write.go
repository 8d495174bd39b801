package syncfile

import (
	"io"

	"go.yaml.in/yaml/v3"
)

// An Entry is an image to write, with the keys that an audit's corrections use.
type Entry struct {
	Source         string    `yaml:"source"`
	For            HostNames `yaml:"for,omitempty"`
	Map            []string  `yaml:"map,flow,omitempty"`
	Isolation      string    `yaml:"isolation,omitempty"`
	Platform       []string  `yaml:"platform,flow,omitempty"`
	FillOSVersion  bool      `yaml:"fill-os-version,omitempty"`
	CorrectLabels  bool      `yaml:"correct-labels,omitempty"`
	IndexOnly      bool      `yaml:"index-only,omitempty"`
	AllowUnmatched bool      `yaml:"allow-unmatched,omitempty"`
	ForeignLayers  string    `yaml:"foreign-layers,omitempty"`
}

// HostNames are builds, or names such as win11.
type HostNames []string

// MarshalYAML writes the names without quotes, also where they are numbers.
func (names HostNames) MarshalYAML() (any, error) {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, name := range names {
		list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: name})
	}
	return list, nil
}

// Write writes a sync file. to may be empty.
func Write(w io.Writer, to string, images []Entry) error {
	file := struct {
		Version int     `yaml:"version"`
		To      string  `yaml:"to,omitempty"`
		Images  []Entry `yaml:"images"`
	}{1, to, images}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	if err := encoder.Encode(file); err != nil {
		return err
	}
	return encoder.Close()
}
