package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// A layerList is the layers of a manifest. Decoded descriptors take several
// times the memory of their JSON, so it keeps only totals and decodes on demand.
// Clones share their original's list. The list of an index is nil.
type layerList struct {
	manifest []byte // the source's manifest
	// embedded gives foreign layers an ordinary media type. They keep their URLs, so that a copy can still fetch them.
	embedded bool

	count, foreign int
	size           int64
	needsEmbedding bool
}

// readLayers checks the layers of a manifest and adds them up.
func readLayers(manifest []byte) (*layerList, error) {
	l := &layerList{manifest: manifest}
	for layer, err := range elements[v1.Descriptor](l.array()) {
		if err == nil {
			err = checkDescriptor(layer)
		}
		if err != nil {
			return nil, err
		}
		l.count++
		l.size += layer.Size
		l.needsEmbedding = l.needsEmbedding || needsEmbedding(layer)
		if staysForeign(layer) {
			l.foreign++
		}
	}
	return l, nil
}

func (l *layerList) array() json.RawMessage {
	var doc struct{ Layers json.RawMessage }
	_ = json.Unmarshal(l.manifest, &doc) // parseNode has checked that this is a JSON object
	return doc.Layers
}

// all decodes the layers.
func (l *layerList) all() iter.Seq[v1.Descriptor] {
	return func(yield func(v1.Descriptor) bool) {
		if l == nil {
			return
		}
		for layer := range elements[v1.Descriptor](l.array()) { // readLayers has checked the array.
			if l.embedded {
				layer.MediaType = cmp.Or(ordinaryTypes[layer.MediaType], layer.MediaType)
			}
			if !yield(layer) {
				return
			}
		}
	}
}

// elements decodes a JSON array one element at a time. A missing or null array is empty.
func elements[T any](array json.RawMessage) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if len(array) == 0 || string(array) == "null" {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(array))
		if open, _ := decoder.Token(); open != json.Delim('[') {
			yield(*new(T), fmt.Errorf("%w: a list of descriptors is not a JSON array", ErrInvalid))
			return
		}
		for decoder.More() {
			var element T
			if err := decoder.Decode(&element); err != nil {
				yield(element, fmt.Errorf("%w: a descriptor: %w", ErrInvalid, err))
				return
			}
			if !yield(element, nil) {
				return
			}
		}
	}
}
