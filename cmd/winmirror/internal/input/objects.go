package input

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// maxListDepth limits lists within lists, since each level is parsed again.
const maxListDepth = 8

// A kubeObject is one object of a file, as JSON. Its kind is empty if it states none.
type kubeObject struct {
	kind schema.GroupVersionKind
	json []byte
}

// eachObject calls use for every object in a JSON or YAML file, and for every item of a list.
func eachObject(text []byte, use func(kubeObject) error) error {
	// JSON is YAML too, but a large cluster's would take the YAML parser many times the time and memory.
	start := bytes.TrimSpace(text)
	if (bytes.HasPrefix(start, []byte("{")) || bytes.HasPrefix(start, []byte("["))) && !hasDocumentSeparator(text, jsonLineEnds) {
		return eachJSONDocument(text, func(doc []byte) error { return eachItem(kubeObject{json: doc}, 0, use) })
	}
	return eachYAMLDocument(text, func(doc []byte) error { return eachItem(kubeObject{json: doc}, 0, use) })
}

func eachJSONDocument(text []byte, use func([]byte) error) error {
	if json.Valid(text) { // one document, which need not be copied
		return use(bytes.TrimSpace(text))
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var doc json.RawMessage
		var syntax *json.SyntaxError
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax):
			return fmt.Errorf("line %d: %w", lineAt(text, int(syntax.Offset)), err)
		case err != nil:
			return errors.New("the JSON is cut short")
		}
		if err := use(doc); err != nil {
			return err
		}
	}
}

// A jsonSlice is a json.RawMessage that points into the parsed text, in place of copying it.
type jsonSlice []byte

func (s *jsonSlice) UnmarshalJSON(data []byte) error { *s = data; return nil }

// eachItem calls use for the object, or for its items if it is a list. The
// object's kind is a default, which the items of a NodeList need.
func eachItem(object kubeObject, depth int, use func(kubeObject) error) error {
	if depth > maxListDepth {
		return fmt.Errorf("lists are nested more than %d deep", maxListDepth)
	}
	var header struct {
		APIVersion, Kind string
		Items            []jsonSlice
	}
	var err error
	if object.json[0] == '[' { // PowerShell's ConvertTo-Json makes a bare array of the items
		header.Kind, err = "List", json.Unmarshal(object.json, &header.Items)
	} else {
		err = json.Unmarshal(object.json, &header)
	}
	// Any other value of the wrong shape is not a Kubernetes object, and is left without a kind.
	if err != nil && (header.Kind == "List" || bytes.HasPrefix(object.json, []byte(`"@{`))) {
		return explainShape(object.json, err)
	}
	kind := strings.TrimSpace(header.Kind)
	if kind != "" {
		object.kind = schema.FromAPIVersionAndKind(strings.TrimSpace(header.APIVersion), kind)
	}
	isList := strings.HasSuffix(strings.ToLower(kind), "list")
	if !isList && (kind != "" || header.Items == nil) {
		return use(object)
	}
	if isList {
		object.kind.Kind = kind[:len(kind)-len("list")]
	}
	for _, item := range header.Items {
		if err := eachItem(kubeObject{object.kind, item}, depth+1, use); err != nil {
			return err
		}
	}
	return nil
}

// explainShape rewords the error for a field of the wrong type.
func explainShape(object []byte, err error) error {
	var shape *json.UnmarshalTypeError
	switch {
	case !errors.As(err, &shape):
		return err
	case shape.Value == "string" && bytes.Contains(object, []byte(`"@{`)):
		return fmt.Errorf("%s is a string; PowerShell's ConvertTo-Json does that unless it is given -Depth 100", cmp.Or(shape.Field, "an item"))
	}
	return fmt.Errorf("%s is a JSON %s", cmp.Or(strings.NewReplacer("podSpec.", "", "Items", "items").Replace(shape.Field), "an item"), shape.Value)
}
