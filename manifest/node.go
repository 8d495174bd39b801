package manifest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/winmirror/winmirror/manifest/internal/rawjson"
)

// A node is a parsed manifest or index. Edits make new nodes.
type node struct {
	desc v1.Descriptor // media type, size and digest
	raw  []byte

	entries []*entry // of an index

	config v1.Descriptor // of an image
	layers *layerList

	subject v1.Hash // zero if there is none
	// origin is the digest of the source's manifest from which this one was made.
	// It is zero if this manifest is in the source itself.
	origin v1.Hash
}

func (n *node) isIndex() bool { return n != nil && n.desc.MediaType.IsIndex() }

func (n *node) isNew() bool { return n.origin != v1.Hash{} }

// copy returns n with entries of its own at every depth, which share n's bytes.
// Each place in an image needs its own entries, because the loader fills them in.
func (n *node) copy() *node {
	if !n.isIndex() {
		return n
	}
	out := *n
	out.entries = make([]*entry, len(n.entries))
	for i, e := range n.entries {
		own := *e
		own.node = e.node.copy()
		out.entries[i] = &own
	}
	return &out
}

// parseNode reads a manifest or index. listed is its entry's media type, if it has an entry.
func parseNode(raw []byte, listed types.MediaType) (*node, error) {
	if len(raw) > MaxManifestSize {
		return nil, tooLarge("a manifest", int64(len(raw)), MaxManifestSize)
	}
	var doc struct {
		SchemaVersion int
		MediaType     types.MediaType
		Manifests     json.RawMessage
		Config        *v1.Descriptor
		Subject       struct{ Digest v1.Hash }
	}
	if err := json.Unmarshal(raw, &doc); err != nil {
		return nil, fmt.Errorf("%w: not a manifest: %w", ErrInvalid, err)
	}
	if doc.SchemaVersion == 1 {
		return nil, ErrSchema1
	}
	implied := types.OCIImageIndex // mediaType is optional in the OCI formats only
	if doc.Config != nil {
		implied = types.OCIManifestSchema1
	}
	mediaType := cmp.Or(doc.MediaType, listed, implied)
	n := &node{desc: describe(mediaType, raw), raw: raw, subject: doc.Subject.Digest}
	hasManifests := doc.Manifests != nil && string(doc.Manifests) != "null"

	switch {
	case doc.SchemaVersion != 2:
		return nil, fmt.Errorf("%w: a manifest has schemaVersion %d, not 2", ErrInvalid, doc.SchemaVersion)
	case listed != "" && listed.IsIndex() != mediaType.IsIndex():
		return nil, wrongMediaType(listed, mediaType)
	case mediaType.IsIndex() && doc.Config == nil:
		return n, n.parseEntries(doc.Manifests)
	case mediaType.IsImage() && doc.Config != nil && !hasManifests:
		n.config = *doc.Config
		if n.config.MediaType.IsConfig() && n.config.Size > maxConfigSize {
			return nil, tooLarge("a config", n.config.Size, maxConfigSize)
		}
		var err error
		n.layers, err = readLayers(raw)
		return n, cmp.Or(checkDescriptor(n.config), err)
	default:
		return nil, fmt.Errorf("%w: a manifest of type %q is neither an image nor an index", ErrInvalid, mediaType)
	}
}

func (n *node) parseEntries(array json.RawMessage) error {
	var raws []json.RawMessage
	for raw, err := range elements[json.RawMessage](array) {
		if err != nil {
			return err
		}
		raws = append(raws, raw)
		if len(raws) > maxManifests {
			return errTooMany
		}
	}
	for i, raw := range raws {
		e, err := parseEntry(raw)
		if err != nil {
			return fmt.Errorf("index entry %d: %w", i, err)
		}
		n.entries = append(n.entries, e)
	}
	return nil
}

var errTooMany = fmt.Errorf("%w: more than %d manifests in one image", ErrTooLarge, maxManifests)

func tooLarge(what string, size, limit int64) error {
	return fmt.Errorf("%w: %s has %d bytes, and the limit is %d MiB", ErrTooLarge, what, size, limit>>20)
}

func checkDescriptor(desc v1.Descriptor) error {
	if desc.Digest == (v1.Hash{}) || desc.Size < 0 {
		return fmt.Errorf("%w: a descriptor lacks a digest or has a negative size", ErrInvalid)
	}
	return nil
}

func describe(mediaType types.MediaType, raw []byte) v1.Descriptor {
	sum := sha256.Sum256(raw)
	return v1.Descriptor{MediaType: mediaType, Size: int64(len(raw)), Digest: v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}}
}

func verify(desc v1.Descriptor, raw []byte) error {
	hasher, err := v1.Hasher(desc.Digest.Algorithm)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	hasher.Write(raw)
	if int64(len(raw)) != desc.Size || hex.EncodeToString(hasher.Sum(nil)) != desc.Digest.Hex {
		return mismatch(desc)
	}
	return nil
}

func mismatch(desc v1.Descriptor) error {
	return fmt.Errorf("%w: %s does not match its digest and size", ErrInvalid, desc.Digest)
}

func wrongMediaType(listed, actual types.MediaType) error {
	return fmt.Errorf("%w: a manifest is listed as %q but is %q", ErrInvalid, listed, actual)
}

// edited returns a copy of n with the edits made to its JSON. The caller must
// update the parsed fields.
func (n *node) edited(edits ...rawjson.Edit) (*node, error) {
	raw, err := apply(n.raw, edits...)
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxManifestSize {
		return nil, tooLarge("the rewritten manifest", int64(len(raw)), MaxManifestSize)
	}
	out := *n
	out.raw = raw
	out.desc = describe(n.desc.MediaType, raw)
	out.origin = cmp.Or(n.origin, n.desc.Digest)
	return &out, nil
}

// withEntries returns the index n with these entries. If their JSON is unchanged, the index keeps its bytes.
func (n *node) withEntries(entries []*entry) (*node, error) {
	if slices.EqualFunc(entries, n.entries, func(a, b *entry) bool { return bytes.Equal(a.raw, b.raw) }) {
		same := *n
		same.entries = entries // These entries may have loaded content that n's entries lack.
		return &same, nil
	}
	if len(entries) > maxManifests {
		return nil, errTooMany
	}
	raws := make([][]byte, len(entries))
	for i, e := range entries {
		raws[i] = e.raw
	}
	out, err := n.edited(rawjson.Set(rawjson.Array(raws), "manifests"))
	if err != nil {
		return nil, err
	}
	out.entries = entries
	return out, nil
}

func apply(raw []byte, edits ...rawjson.Edit) ([]byte, error) {
	out, err := rawjson.Apply(raw, edits...)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return out, nil
}
