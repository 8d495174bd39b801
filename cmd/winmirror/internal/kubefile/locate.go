package kubefile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/yamlfile"
	"github.com/winmirror/winmirror/platform/kube"
)

// Location is where something is written. It is zero for an object of a live cluster.
type Location struct {
	// File is [textfile.Stdin] for standard input.
	File string
	// Line is zero if it could not be found.
	Line int
	// Template is the Helm template that made the object, from its "# Source:" comment.
	Template string
}

// Locate finds a container's image in an object that [Reader.ReadCluster] has read. If the object does
// not have that image, Locate finds the object's name. A file is indexed at the first call that needs it.
func (r *Reader) Locate(origin kube.Origin, container, image string) Location {
	file := r.objectFiles[origin.File]
	if file == nil {
		return Location{}
	}
	if file.objects == nil {
		file.index()
	}
	// A file may have several versions of one object.
	at := Location{File: origin.File}
	for _, lookUp := range file.objects[objectName{strings.ToLower(origin.Kind), origin.Namespace, origin.Name}] {
		lines := lookUp()
		if line := lines.ofImage(container, image); line > 0 {
			at.Line = line
			break
		}
		at.Line = cmp.Or(at.Line, lines.name)
	}
	at.Template = file.templateAt(at.Line)
	return at
}

type objectName struct{ lowerCaseKind, namespace, name string }

// A templateStart is a line where the Helm template changes. A "# Source:" comment
// starts a template. A "---" ends it, and has an empty template.
type templateStart struct {
	line     int
	template string
}

// objectLines are the lines of interest in one object.
type objectLines struct {
	name   int
	images []imageLine
}

type imageLine struct {
	container, image string
	line             int
}

// ofImage returns the line that fits best, or zero. The tests are in order, from the most exact to the least.
func (o objectLines) ofImage(container, image string) int {
	for _, fits := range []func(imageLine) bool{
		func(l imageLine) bool { return l.image == image && l.container == container },
		func(l imageLine) bool { return l.image == image },
		func(l imageLine) bool { return strings.HasPrefix(image, l.image+":") }, // a Plan adds the tag
	} {
		if at := slices.IndexFunc(o.images, fits); at >= 0 && image != "" {
			return o.images[at].line
		}
	}
	return 0
}

func (file *objectFile) index() {
	file.objects = map[objectName][]func() objectLines{}
	if !file.isYAML {
		file.indexJSON()
		return
	}
	// kubectl's decoder has already read the file. If this parser fails on it, the remaining objects just get no line.
	_ = yamlfile.EachDocument(file.text, func(doc *yaml.Node) error {
		file.indexYAML(doc.Content[0], "", 0)
		return nil
	})
	number := 0
	for line := range bytes.Lines(file.text) {
		number++
		if template, ok := bytes.CutPrefix(line, []byte("# Source: ")); ok {
			file.templates = append(file.templates, templateStart{number, string(bytes.TrimSpace(template))})
		} else if bytes.HasPrefix(line, []byte("---")) {
			file.templates = append(file.templates, templateStart{line: number})
		}
	}
}

func (file *objectFile) templateAt(line int) string {
	next, _ := slices.BinarySearchFunc(file.templates, line, func(start templateStart, line int) int { return start.line - line })
	if next == 0 {
		return ""
	}
	return file.templates[next-1].template
}

// indexJSON only notes where each object starts, and parses an object when it is looked up.
// For a whole file, the YAML parser would need 25 times the file's size in memory.
func (file *objectFile) indexJSON() {
	counted, line := 0, 1
	for _, object := range file.inText {
		// object.json is a subslice of file.text, so the difference of their capacities is its offset.
		offset := cap(file.text) - cap(object.json)
		line += bytes.Count(file.text[counted:offset], []byte("\n"))
		counted = offset
		first := line

		var metadata struct{ Name, GenerateName, Namespace string }
		_ = json.Unmarshal(object.metadata, &metadata) // an object without a name is found under ""
		name := objectName{strings.ToLower(object.kind.Kind), metadata.Namespace, cmp.Or(metadata.Name, metadata.GenerateName)}
		file.objects[name] = append(file.objects[name], func() objectLines {
			var doc yaml.Node
			if yaml.Unmarshal(object.json, &doc) != nil {
				return objectLines{name: first}
			}
			return linesOf(doc.Content[0], first-1)
		})
	}
}

// indexYAML notes an object, or the items of a list. kind is the default for an item.
func (file *objectFile) indexYAML(node *yaml.Node, kind string, depth int) {
	kind = cmp.Or(strings.ToLower(strings.TrimSpace(member(node, "kind").Value)), kind)
	list := yamlfile.Resolve(node)
	if list.Kind != yaml.SequenceNode && (kind == "" || strings.HasSuffix(kind, "list")) {
		list = member(node, "items")
	}
	if list.Kind == yaml.SequenceNode && depth <= maxListDepth {
		for _, item := range list.Content {
			file.indexYAML(item, strings.TrimSuffix(kind, "list"), depth+1)
		}
		return
	}
	metadata := member(node, "metadata")
	ownName := cmp.Or(member(metadata, "name").Value, member(metadata, "generateName").Value)
	name := objectName{kind, member(metadata, "namespace").Value, ownName}
	lines := linesOf(node, 0)
	file.objects[name] = append(file.objects[name], func() objectLines { return lines })
}

// member returns the value of a mapping's key, or an empty node. If the key is repeated, the last value counts.
func member(mapping *yaml.Node, key string) *yaml.Node {
	found := &yaml.Node{}
	mapping = yamlfile.Resolve(mapping)
	if mapping.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if pair[0].Value == key {
				found = yamlfile.Resolve(pair[1])
			}
		}
	}
	return found
}

// linesOf reads an object whose text starts after linesBefore lines of the file.
func linesOf(object *yaml.Node, linesBefore int) objectLines {
	lines := objectLines{name: linesBefore + cmp.Or(member(member(object, "metadata"), "name").Line, object.Line)}
	visited := map[*yaml.Node]bool{} // the targets of the aliases that were followed
	var visit func(*yaml.Node)
	visit = func(node *yaml.Node) {
		if node.Kind == yaml.AliasNode {
			if visited[node.Alias] {
				return
			}
			visited[node.Alias] = true
			node = node.Alias
		}
		image := member(node, "image")
		if image.Kind == yaml.MappingNode { // an image volume has the name in image.reference
			image = member(image, "reference")
		}
		if image.Kind == yaml.ScalarNode {
			lines.images = append(lines.images, imageLine{member(node, "name").Value, image.Value, linesBefore + image.Line})
		}
		for _, child := range node.Content {
			visit(child)
		}
	}
	visit(member(object, "spec"))
	return lines
}
