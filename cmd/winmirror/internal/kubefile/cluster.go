// Package kubefile reads Kubernetes objects from files and folders, and finds the line of an image in them.
package kubefile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/textfile"
	"github.com/winmirror/winmirror/platform/kube"
)

const objectsHint = "the output of 'kubectl get -o json' (or -o yaml), 'helm template' or kustomize"

// Reader reads files of Kubernetes objects, and remembers them by path.
type Reader struct {
	Text *textfile.Reader

	nodes       map[string]Nodes       // a cache, because many images may name one file
	objectFiles map[string]*objectFile // kept for Locate
}

// ReadCluster adds the Kubernetes objects of files and folders to a cluster.
//
// A path that has no object gives a warning. It gives err instead if it is standard input, or if no path has an object.
// A file in paths that cannot be read gives err. A file inside a folder only adds its error to unread.
func (r *Reader) ReadCluster(cluster *kube.Cluster, paths []string) (warnings []string, unread []error, err error) {
	for _, path := range paths {
		count := 0
		unreadBefore := len(unread)
		if isFolder(path) {
			files, errs := objectFilesIn(path)
			unread = append(unread, errs...)
			for _, file := range files {
				inFile, err := r.readObjects(cluster, file)
				count += inFile
				if err != nil {
					unread = append(unread, err)
				}
			}
		} else if count, err = r.readObjects(cluster, path); err != nil {
			return nil, nil, err
		}
		if count > 0 || len(unread) > unreadBefore {
			continue
		}
		warnings = append(warnings, fmt.Sprintf("%s has no Kubernetes object; expected %s", textfile.Name(path), objectsHint))
		// An empty pipe usually means that the command before it failed.
		if path == textfile.Stdin || len(warnings) == len(paths) {
			return nil, nil, errors.New(warnings[len(warnings)-1])
		}
	}
	return warnings, unread, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return path != textfile.Stdin && err == nil && info.IsDir()
}

// ReadNodes adds the nodes of a --nodes file to a cluster.
func (r *Reader) ReadNodes(cluster *kube.Cluster, path string) error {
	text, err := r.Text.Read(path)
	if err != nil {
		return err
	}
	file := newObjectFile(text)
	r.keepForLocate(path, file)
	add := func(object []byte) error { return cluster.AddFromFile(path, nodeKind, object) }
	if _, err := file.eachNode(add); err != nil {
		return fmt.Errorf("%s: %w", textfile.Name(path), err)
	}
	return nil
}

func (r *Reader) keepForLocate(path string, file *objectFile) {
	if r.objectFiles == nil {
		r.objectFiles = map[string]*objectFile{}
	}
	r.objectFiles[path] = file
}

// readObjects returns the number of objects in the file, of whatever kind. An empty list counts as one.
// If an object cannot be read, readObjects still adds the other objects, and returns the first error.
func (r *Reader) readObjects(cluster *kube.Cluster, path string) (count int, err error) {
	text, err := r.Text.Read(path)
	if err != nil {
		return 0, err
	}
	var firstErr error
	file := newObjectFile(text)
	err = file.eachObject(func(object kubeObject) error {
		if object.kind.Kind != "" {
			count++
		}
		firstErr = cmp.Or(firstErr, addObject(cluster, path, object))
		return nil
	})
	if count > 0 {
		r.keepForLocate(path, file)
	}
	err = cmp.Or(firstErr, err)
	switch {
	case err != nil && looksLikeHelmTemplate(text):
		return count, fmt.Errorf("%s: %w; it looks like a Helm template, so pass the output of 'helm template'", textfile.Name(path), err)
	case err != nil:
		return count, fmt.Errorf("%s: %w", textfile.Name(path), err)
	case count == 0 && emptyList.Match(text):
		return 1, nil
	}
	return count, nil
}

func looksLikeHelmTemplate(text []byte) bool {
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	return has("{{-") || (has("{{") && has(".Values"))
}

// addObject adds an object to the cluster. It returns an error for a Kubernetes object with
// a mistake, and ignores a document that is not a Kubernetes object, such as a chart's values.
func addObject(cluster *kube.Cluster, path string, object kubeObject) error {
	err := cluster.AddFromFile(path, object.kind, object.json)
	isList := strings.HasSuffix(object.kind.Kind, "List")
	// The API server has this rule for the name of a kind.
	isKind := len(validation.IsDNS1035Label(strings.ToLower(object.kind.Kind))) == 0
	if err == nil && isKind && object.kind.GroupKind() != statusKind && !isList {
		return nil
	}
	// This decoder takes a key in any letter case, so it also finds those that Kubernetes ignores.
	var doc struct {
		APIVersion, Kind, Message string
		Metadata                  struct{ Name, GenerateName string }
		Items                     []jsonSlice
	}
	_ = json.Unmarshal(object.json, &doc) // a field of another shape stays empty
	name := cmp.Or(doc.Metadata.Name, doc.Metadata.GenerateName)
	switch {
	case err != nil:
		return fmt.Errorf("%s %q: %w", object.kind.Kind, name, explainShape(object.json, err))
	case object.kind.GroupKind() == statusKind:
		return fmt.Errorf("it is an error from the API server: %s", doc.Message)
	case len(doc.Items) > 0 && doc.Kind != "":
		return fmt.Errorf(`the keys "kind" and "items" of a %s must be in lower case`, doc.Kind)
	case isList: // the list has no items
	case object.kind.Kind != "" && name != "":
		return fmt.Errorf("the object %q has the kind %+q, which Kubernetes does not accept as the name of a kind", name, object.kind.Kind)
	case object.kind.Kind != "": // a file of another tool
	case doc.Kind != "" && name != "":
		return fmt.Errorf(`the object %q has no kind: the key "kind" must be in lower case`, name)
	case doc.APIVersion != "" && name != "":
		return fmt.Errorf("the object %q has no kind", name)
	}
	return nil
}

var (
	statusKind = schema.GroupKind{Kind: "Status"}
	emptyList  = regexp.MustCompile(`"?items"?:\s*\[\s*\]`)
)
