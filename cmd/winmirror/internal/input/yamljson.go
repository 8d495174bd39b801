package input

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// eachYAMLDocument calls use with each document as JSON.
func eachYAMLDocument(text []byte, use func([]byte) error) error {
	if list := convertList(text); list != nil {
		return use(list)
	}
	return convertYAML(text, &aliasCounter{}, use)
}

var (
	listStart = regexp.MustCompile(`(?m)^items:\r?\n- `)
	// afterList matches what may follow the items: nothing, or more keys. An alias there could name an item's anchor.
	afterList = regexp.MustCompile(`^([A-Za-z][^*]*)?$`)
)

// convertList converts a list that is laid out as kubectl prints it, item by item,
// because the parser needs 25 bytes for each byte of a document. For any other
// text, and for any error, it returns nil.
func convertList(text []byte) []byte {
	start := listStart.FindIndex(text)
	if start == nil || hasDocumentSeparator(text, yamlLineEnds) {
		return nil
	}
	offsets, end := []int{}, start[1]-len("- ")
	for line := range bytes.Lines(text[end:]) {
		if bytes.HasPrefix(line, []byte("- ")) {
			offsets = append(offsets, end)
		} else if !bytes.ContainsAny(line[:1], " #\r\n") {
			break
		}
		end += len(line)
	}
	if !afterList.Match(text[end:]) {
		return nil
	}
	// The rest is parsed with a placeholder for the items, which shows that the parser finds the list at the same place.
	placeholder := rand.Text()
	var list, rest []byte
	var aliases aliasCounter
	err := convertYAML(slices.Concat(text[:start[1]], []byte(placeholder+"\n"), text[end:]), &aliases, func(doc []byte) error {
		if before, after, found := bytes.Cut(doc, []byte(`"`+placeholder+`"`)); found {
			list, rest = slices.Clone(before), after
		}
		return nil
	})
	for i, from := range offsets {
		if err != nil || list == nil {
			return nil
		}
		to := end
		if i+1 < len(offsets) {
			to = offsets[i+1]
		}
		err = convertYAML(text[from:to], &aliases, func(items []byte) error {
			list = append(append(list, items[1:len(items)-1]...), ',')
			return nil
		})
	}
	if err != nil {
		return nil
	}
	return append(list[:len(list)-1], rest...)
}

// The characters that end a line. A JSON string may contain those that only YAML has.
const (
	jsonLineEnds = "\n\r"
	yamlLineEnds = jsonLineEnds + "\u0085\u2028\u2029"
)

// hasDocumentSeparator reports whether --- follows one of the characters in lineEnds.
func hasDocumentSeparator(text []byte, lineEnds string) bool {
	return strings.ContainsFunc(lineEnds, func(lineEnd rune) bool {
		return bytes.Contains(text, []byte(string(lineEnd)+"---"))
	})
}

func convertYAML(text []byte, aliases *aliasCounter, use func([]byte) error) error {
	aliases.sizes = map[*yaml.Node]int{}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return explainYAML(text, err)
		case isNull(doc.Content[0]):
			continue
		case doc.Content[0].Kind == yaml.ScalarNode:
			return errors.New("it is plain text, such as kubectl's table")
		}
		if _, err := aliases.size(&doc, nil); err != nil {
			return err
		}
		value, err := jsonValue(doc.Content[0])
		if err != nil {
			return err
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if err := use(encoded); err != nil {
			return err
		}
	}
}

// jsonValue converts a YAML value. Decoding into any would turn the label value
// 1.10 into 1.1, and refuse a repeated key, which charts have and kubectl takes.
func jsonValue(node *yaml.Node) (any, error) {
	switch node = resolve(node); {
	case node.Kind == yaml.MappingNode:
		return jsonObject(node)
	case node.Kind == yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if list[i], err = jsonValue(item); err != nil {
				return nil, err
			}
		}
		return list, nil
	case isNull(node):
		return json.RawMessage("null"), nil
	}
	if tag, text := node.ShortTag(), strings.ToLower(node.Value); (tag == "!!bool" || tag == "!!int") && json.Valid([]byte(text)) {
		return json.RawMessage(text), nil
	}
	return node.Value, nil
}

func jsonObject(mapping *yaml.Node) (map[string]any, error) {
	object := make(map[string]any, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := resolve(mapping.Content[i]), mapping.Content[i+1]
		if key.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a key is not a single value; if this is a template, render it first", key.Line)
		}
		if key.ShortTag() != "!!merge" {
			var err error
			if object[key.Value], err = jsonValue(value); err != nil {
				return nil, err
			}
			continue
		}
		for _, item := range items(value) {
			if item = resolve(item); item.Kind != yaml.MappingNode || item == mapping {
				return nil, fmt.Errorf("line %d: << must name other mappings", key.Line)
			}
			merged, err := jsonObject(item)
			if err != nil {
				return nil, err
			}
			for name, member := range merged {
				if _, overridden := object[name]; !overridden {
					object[name] = member
				}
			}
		}
	}
	return object, nil
}
