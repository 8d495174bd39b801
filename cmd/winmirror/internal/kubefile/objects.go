package kubefile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/textfile"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/yamlfile"
)

// maxListDepth limits lists within lists, since each level is parsed again.
const maxListDepth = 8

// An objectFile is a JSON or YAML file of Kubernetes objects.
type objectFile struct {
	text []byte
	// eachObject sets isYAML, and keeps the objects of a JSON file in inText. Their bytes are subslices of text.
	isYAML bool
	inText []kubeObject
	// The method index sets these fields.
	objects   map[objectName][]func() objectLines
	templates []templateStart
}

func newObjectFile(text []byte) *objectFile {
	return &objectFile{text: slices.Clip(withUnixLineEnds(text))}
}

// A kubeObject is one object of a file, as JSON. Its kind is empty if it states none.
type kubeObject struct {
	kind           schema.GroupVersionKind
	json, metadata []byte
}

// eachObject calls use for every object of the file, and for every item of a list.
// It reads the file with kubectl's decoder.
func (file *objectFile) eachObject(use func(kubeObject) error) error {
	text := file.text
	if err := checkAllAliases(text); err != nil {
		return err
	}
	keepAndUse := func(object kubeObject) error {
		if !file.isYAML {
			file.inText = append(file.inText, object)
		}
		return use(object)
	}
	const lookAhead = 4096 // as in kubectl
	decoder := kubeyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), lookAhead)
	unread := text
	for {
		var doc json.RawMessage
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return explainSyntax(text, err)
		}
		// The decoder copies a JSON document unchanged, and converts a YAML document. So the file is JSON
		// as long as each document equals the next bytes of the text. indexJSON needs those bytes, not the copy.
		unread = bytes.TrimLeft(unread, " \t\n")
		file.isYAML = file.isYAML || !bytes.HasPrefix(unread, doc)
		if !file.isYAML {
			doc = unread[:len(doc)]
			unread = unread[len(doc):]
		}
		switch {
		case len(doc) == 0 || string(doc) == "null":
			continue
		case doc[0] != '{' && doc[0] != '[':
			return errors.New("it is plain text, such as kubectl's table")
		}
		if err := eachItem(kubeObject{json: doc}, 0, keepAndUse); err != nil {
			return err
		}
	}
}

// withUnixLineEnds converts the line ends, because the decoder finds --- only after a line feed.
func withUnixLineEnds(text []byte) []byte {
	if !bytes.Contains(text, []byte("\r")) {
		return text
	}
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
}

var anchor = regexp.MustCompile(`(?:^|[\s\[{,:?])&[\w-]`)

// checkAllAliases refuses a file whose YAML aliases would expand to too much data.
// The decoder limits the number of aliases, but not the length of what they repeat.
func checkAllAliases(text []byte) error {
	if !bytes.Contains(text, []byte("*")) || json.Valid(text) || !anchor.Match(text) {
		return nil
	}
	return yamlfile.EachDocument(text, new(yamlfile.AliasCounter).Check)
}

// explainSyntax gives the decoder's error a line of the file. The decoder itself counts from the start of a document.
func explainSyntax(text []byte, err error) error {
	var inFirstJSON kubeyaml.JSONSyntaxError
	var inLaterJSON *json.SyntaxError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON is cut short")
	case errors.As(err, &inFirstJSON):
		return fmt.Errorf("line %d: %w", textfile.LineAt(text, int(inFirstJSON.Offset)), inFirstJSON.Err)
	case errors.As(err, &inLaterJSON):
		return fmt.Errorf("line %d: %w", textfile.LineAt(text, int(inLaterJSON.Offset)), err)
	}
	// The YAML parser reads the whole file, so its error has the right line.
	parseErr := yamlfile.EachDocument(text, func(*yaml.Node) error { return nil })
	return cmp.Or(parseErr, yamlfile.Explain(text, err))
}

// A jsonSlice is a json.RawMessage that points into the parsed text, in place of copying it.
type jsonSlice []byte

func (s *jsonSlice) UnmarshalJSON(data []byte) error {
	*s = data
	return nil
}

// eachItem calls use for the object, or for its items if it is a list. object.kind is
// used if the JSON states no kind, as in the items of a NodeList.
func eachItem(object kubeObject, depth int, use func(kubeObject) error) error {
	if depth > maxListDepth {
		return fmt.Errorf("lists are nested more than %d deep", maxListDepth)
	}
	var header struct {
		APIVersion string      `json:"apiVersion"`
		Kind       string      `json:"kind"`
		Metadata   jsonSlice   `json:"metadata"`
		Items      []jsonSlice `json:"items"`
	}
	var err error
	if object.json[0] == '[' { // PowerShell's ConvertTo-Json makes a bare array of the items
		header.Kind = "List"
		err = kubejson.Unmarshal(object.json, &header.Items)
	} else {
		err = kubejson.Unmarshal(object.json, &header)
	}
	// A value of the wrong type is an error in a List, and where ConvertTo-Json has turned an object into
	// a string such as "@{name=a}". Any other such value may be from another tool's file, so it is not an error.
	if err != nil && (header.Kind == "List" || bytes.HasPrefix(object.json, []byte(`"@{`))) {
		return explainShape(object.json, err)
	}
	kind := strings.TrimSpace(header.Kind)
	if kind != "" {
		object.kind = schema.FromAPIVersionAndKind(strings.TrimSpace(header.APIVersion), kind)
	}
	isList := strings.HasSuffix(strings.ToLower(kind), "list")
	if header.Items == nil || (!isList && kind != "") {
		object.metadata = header.Metadata
		return use(object)
	}
	if isList {
		object.kind.Kind = kind[:len(kind)-len("list")]
	}
	for _, item := range header.Items {
		if err := eachItem(kubeObject{kind: object.kind, json: item}, depth+1, use); err != nil {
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
	return fmt.Errorf("%s is a JSON %s", cmp.Or(shape.Field, "an item"), shape.Value)
}
