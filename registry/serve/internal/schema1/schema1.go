// Package schema1 finds the digest of a manifest in Docker's retired schema 1.
// A registry signs such a manifest anew for each response, so its digest covers
// only the manifest without the signatures.
package schema1

import (
	"encoding/base64"
	"encoding/json"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry/internal/blob"
)

// Matches reports whether raw has the digest, either whole or without the signatures of schema 1.
func Matches(digest v1.Hash, raw []byte) bool {
	return blob.Matches(digest, raw) || blob.Matches(digest, Unsigned(raw))
}

// Unsigned returns the bytes that a manifest's digest covers. For anything but
// a signed manifest of schema 1, that is raw itself.
func Unsigned(raw []byte) []byte {
	var doc struct {
		SchemaVersion int
		Signatures    []struct{ Protected string }
	}
	if json.Unmarshal(raw, &doc) != nil || doc.SchemaVersion != 1 || len(doc.Signatures) == 0 {
		return raw
	}
	// The signer cut the manifest's end off to append the signatures.
	// Each signature says where the cut is, and what the end was.
	var cut struct {
		FormatLength int
		FormatTail   string
	}
	protected, err := base64.RawURLEncoding.DecodeString(doc.Signatures[0].Protected)
	if err != nil || json.Unmarshal(protected, &cut) != nil || cut.FormatLength <= 0 || cut.FormatLength > len(raw) {
		return raw
	}
	tail, err := base64.RawURLEncoding.DecodeString(cut.FormatTail)
	if err != nil {
		return raw
	}
	return slices.Concat(raw[:cut.FormatLength], tail)
}
