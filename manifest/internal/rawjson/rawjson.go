// Package rawjson edits JSON objects without touching the members it is not
// asked about: their order, number formats and string escapes all survive.
// Only white space between tokens is dropped.
//
// Image digests depend on every byte written here, so the output must never
// change and is not left to a library.
package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type member struct {
	name  string
	key   []byte // name as it was written, quotes included
	value []byte
}

// An Edit changes one member of an object.
type Edit struct {
	path  []string
	value []byte // nil deletes
}

// Set replaces the value at path in place, or adds it last. Objects on
// the way are made where they are missing or null.
func Set(value []byte, path ...string) Edit { return Edit{path, value} }

// Delete removes the member at path, if it is there.
func Delete(path ...string) Edit { return Edit{path: path} }

// Apply returns object with the edits made. Names match in any letter case,
// as they do for the Go programs that will read the result. A name that
// matches twice is an error, since readers disagree on which one counts.
func Apply(object []byte, edits ...Edit) ([]byte, error) {
	members, err := parse(object)
	if err != nil {
		return nil, err
	}
	for _, edit := range edits {
		if members, err = edit.apply(members); err != nil {
			return nil, err
		}
	}
	size := len("{}")
	for _, m := range members {
		size += len(m.key) + len(m.value) + len(":,")
	}
	var out bytes.Buffer
	out.Grow(size)
	out.WriteByte('{')
	for i, m := range members {
		if i > 0 {
			out.WriteByte(',')
		}
		out.Write(m.key)
		out.WriteByte(':')
		if err := json.Compact(&out, m.value); err != nil {
			return nil, err
		}
	}
	out.WriteByte('}')
	return out.Bytes(), nil
}

func (e Edit) apply(members []member) ([]member, error) {
	name := e.path[0]
	named := func(m member) bool { return strings.EqualFold(m.name, name) }
	at := slices.IndexFunc(members, named)
	switch {
	case at < 0 && e.value == nil:
		return members, nil
	case at < 0:
		at = len(members)
		members = append(members, member{name, String(name), []byte("null")})
	case slices.ContainsFunc(members[at+1:], named):
		return nil, fmt.Errorf("the key %q appears twice", name)
	}

	if len(e.path) == 1 {
		if e.value == nil {
			return slices.Delete(members, at, at+1), nil
		}
		members[at].value = e.value
		return members, nil
	}
	inner := members[at].value
	if string(inner) == "null" {
		if e.value == nil {
			return members, nil
		}
		inner = []byte("{}")
	}
	var err error
	members[at].value, err = Apply(inner, Edit{e.path[1:], e.value})
	return members, err
}

func parse(object []byte) ([]member, error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, _ := decoder.Token(); open != json.Delim('{') || !json.Valid(object) {
		return nil, errors.New("not a JSON object")
	}
	var members []member
	for decoder.More() {
		start := decoder.InputOffset()
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		name, _ := token.(string)
		key := bytes.TrimLeft(object[start:decoder.InputOffset()], ", \t\r\n")
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		members = append(members, member{name, key, value})
	}
	return members, nil
}

// String returns s as a JSON string.
func String(s string) []byte {
	encoded, _ := json.Marshal(s) // a string always encodes
	return encoded
}

// Array returns the JSON array of the given JSON values.
func Array(values [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(values, []byte(",")), []byte("]"))
}
