package kube

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	kubejson "sigs.k8s.io/json"
)

// A decoder reads one object as the API server does: it drops a miscased key, which is a key
// in the wrong letter case. The decoder notes each such key in dropped, because it is always a mistake.
type decoder struct {
	object []byte
	// suspect is set if the object may have a miscased key. The exact search is slow, so it runs only then.
	suspect bool
	dropped []string
}

func newDecoder(object []byte) *decoder {
	return &decoder{object: object, suspect: hasMiscasedWord(object)}
}

// decode reads the object into a struct.
func decode[T any](d *decoder, into *T) error { return d.decodeValue(reflect.ValueOf(into)) }

// decodeValue reads the object into the struct that a pointer points to.
func (d *decoder) decodeValue(pointer reflect.Value) error {
	if d.suspect {
		d.findMiscased(d.object, pointer.Type(), "")
	}
	// Of a repeated key, kubectl takes the last value, but decoding into a struct merges the values.
	repeated, err := kubejson.UnmarshalStrict(d.object, pointer.Interface(), kubejson.DisallowDuplicateFields)
	if err == nil && len(repeated) > 0 {
		return fmt.Errorf("%w; keep one of them", repeated[0])
	}
	return err
}

// podSpec reads the pod spec at a path such as "spec.template.spec". The result is empty if the object has none there.
func (d *decoder) podSpec(path string) (podSpec, error) {
	outer := reflect.New(podSpecHolders()[path])
	err := d.decodeValue(outer)
	inner := outer.Elem()
	for inner.Type() != reflect.TypeFor[podSpec]() {
		inner = inner.Field(0)
	}
	spec, _ := reflect.TypeAssert[podSpec](inner)
	return spec, err
}

// podSpecHolders has, for each path in workloadKinds, nested structs with a pod spec at that path.
// With such a type, an object is parsed once, and not once for each key of the path.
var podSpecHolders = sync.OnceValue(func() map[string]reflect.Type {
	holders := map[string]reflect.Type{}
	for _, kind := range workloadKinds {
		holder := reflect.TypeFor[podSpec]()
		for _, key := range slices.Backward(strings.Split(kind.podSpec, ".")) {
			tag := reflect.StructTag(fmt.Sprintf("json:%q", key))
			holder = reflect.StructOf([]reflect.StructField{{Name: "Value", Type: holder, Tag: tag}})
		}
		holders[kind.podSpec] = holder
	}
	return holders
})

func joinPath(path, key string) string { return strings.Trim(path+"."+key, ".") }

func (d *decoder) noteOtherSpellings(members map[string]json.RawMessage, path, key string) {
	for _, written := range slices.Sorted(maps.Keys(members)) {
		if written == key || !strings.EqualFold(written, key) {
			continue
		}
		note := fmt.Sprintf("Kubernetes ignores the key %s, which must be written %s", joinPath(path, written), key)
		if !slices.Contains(d.dropped, note) {
			d.dropped = append(d.dropped, note)
		}
	}
}

// findMiscased compares the keys of a value with the fields of the type that it is read into.
// It skips a value of the wrong type, because the decoding that follows reports that error.
func (d *decoder) findMiscased(value json.RawMessage, t reflect.Type, path string) {
	switch t.Kind() { //nolint:exhaustive // other types have no fields
	case reflect.Pointer:
		d.findMiscased(value, t.Elem(), path)
	case reflect.Slice:
		var items []json.RawMessage
		_ = json.Unmarshal(value, &items)
		for _, item := range items {
			d.findMiscased(item, t.Elem(), path)
		}
	case reflect.Struct:
		var members map[string]json.RawMessage
		_ = json.Unmarshal(value, &members)
		for field := range t.Fields() {
			key := keyOf(field)
			d.noteOtherSpellings(members, path, key)
			if members[key] != nil {
				d.findMiscased(members[key], field.Type, joinPath(path, key))
			}
		}
	}
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}

// keysByLowerCase has every key that this package reads from nodes, RuntimeClasses and workloads.
var keysByLowerCase = sync.OnceValue(func() map[string]string {
	keys := map[string]string{}
	var add func(reflect.Type)
	add = func(t reflect.Type) {
		switch t.Kind() { //nolint:exhaustive // other types have no fields
		case reflect.Pointer, reflect.Slice:
			add(t.Elem())
		case reflect.Struct:
			for field := range t.Fields() {
				if key := keyOf(field); key != "" {
					keys[strings.ToLower(key)] = key
					add(field.Type)
				}
			}
		}
	}
	for _, t := range []reflect.Type{reflect.TypeFor[nodeJSON](), reflect.TypeFor[runtimeClass](), reflect.TypeFor[workloadJSON](), reflect.TypeFor[planJSON]()} {
		add(t)
	}
	for _, t := range podSpecHolders() {
		add(t)
	}
	return keys
})

// hasMiscasedWord reports whether any string in the JSON is one of our keys in another letter case.
func hasMiscasedWord(object []byte) bool {
	const longestKey = 64
	keys := keysByLowerCase()
	for word := range bytes.SplitSeq(object, []byte(`"`)) {
		if len(word) > longestKey {
			continue
		}
		if key := keys[string(bytes.ToLower(word))]; key != "" && key != string(word) {
			return true
		}
	}
	return false
}
