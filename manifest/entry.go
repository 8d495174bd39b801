package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest/internal/rawjson"
)

// attestedDigest is the annotation by which BuildKit ties an attestation to its image.
const attestedDigest = "vnd.docker.reference.digest"

// An entry is one descriptor of an index, or the descriptor of a root.
type entry struct {
	raw []byte
	// desc has only the media type, size, digest and platform. Annotations take
	// many times the memory of their JSON, so descriptor decodes them on demand.
	desc       v1.Descriptor
	descriptor func() v1.Descriptor
	attested   v1.Hash // the attestedDigest annotation, or zero

	node   *node   // nil until loaded, and for content that is not a manifest
	config *config // loaded only for a child that may be for Windows
	// absent is the error with which a partial loader failed to read the manifest or its config.
	absent error
	// sourceName is the name that AssembleOptions.Names gives to the entry's source, if any.
	sourceName string
	// knownClone keeps a clone behind its original while an assembly sorts the entries.
	knownClone bool
}

func parseEntry(raw []byte) (*entry, error) {
	var desc struct {
		v1.Descriptor
		Annotations map[knownKey]string `json:"annotations"`
	}
	if err := json.Unmarshal(raw, &desc); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	e := &entry{raw: raw, desc: v1.Descriptor{MediaType: desc.MediaType, Size: desc.Size, Digest: desc.Digest, Platform: desc.Platform}}
	if digest, err := v1.NewHash(desc.Annotations[attestedDigest]); err == nil {
		e.attested = digest
	}
	e.descriptor = sync.OnceValue(func() (whole v1.Descriptor) {
		_ = json.Unmarshal(raw, &whole) // The same bytes were decoded above.
		return whole
	})
	return e, checkDescriptor(e.desc)
}

// rootEntry makes an entry for a manifest that no index lists.
func rootEntry(n *node) (*entry, error) {
	setMediaType := rawjson.Set(rawjson.String(string(n.desc.MediaType)), "mediaType")
	edits := append([]rawjson.Edit{setMediaType}, repoint(n.desc)...)
	empty := &entry{raw: []byte("{}"), node: n}
	return empty.edited(edits...)
}

// attests returns the digest of the image that an attestation describes, or zero if it names none.
func (e *entry) attests() v1.Hash {
	if e.attested == (v1.Hash{}) && e.node != nil {
		return e.node.subject
	}
	return e.attested
}

// edited returns a copy of e with the edits made.
func (e *entry) edited(edits ...rawjson.Edit) (*entry, error) {
	raw, err := apply(e.raw, edits...)
	if err != nil {
		return nil, err
	}
	out, err := parseEntry(raw)
	if err != nil {
		return nil, err
	}
	out.node = e.node
	out.config = e.config
	out.sourceName = e.sourceName
	out.knownClone = e.knownClone
	return out, nil
}

// pointingAt returns a copy of e that describes n. If e has the digest of n already, the copy keeps e's bytes.
func (e *entry) pointingAt(n *node) (*entry, error) {
	if n.desc.Digest == e.desc.Digest {
		out := *e
		out.node = n
		return &out, nil
	}
	out, err := e.edited(repoint(n.desc)...)
	if err != nil {
		return nil, err
	}
	out.node = n
	return out, nil
}

// repoint makes the descriptor at path describe other content. It removes the
// inline data and the URLs, which belong to the old content.
func repoint(to v1.Descriptor, path ...string) []rawjson.Edit {
	at := func(key string) []string { return append(slices.Clone(path), key) }
	return []rawjson.Edit{
		rawjson.Set(strconv.AppendInt(nil, to.Size, 10), at("size")...),
		rawjson.Set(rawjson.String(to.Digest.String()), at("digest")...),
		rawjson.Delete(at("data")...),
		rawjson.Delete(at("urls")...),
	}
}

// walk calls visit on e and on every entry below it, parents first.
func (e *entry) walk(visit func(*entry)) {
	visit(e)
	if e.node != nil {
		for _, child := range e.node.entries {
			child.walk(visit)
		}
	}
}

// leaves returns the entries at and below e that are not loaded indexes.
func (e *entry) leaves() (leaves []*entry) {
	e.walk(func(e *entry) {
		if !e.node.isIndex() {
			leaves = append(leaves, e)
		}
	})
	return leaves
}

// mapLeaves returns e with change made to each entry that is not an index.
// If change returns nil, the entry is removed. An index that becomes empty is
// removed too. An index that is listed several times is edited only once.
func (e *entry) mapLeaves(change func(*entry) (*entry, error)) (*entry, error) {
	return e.mapLeavesOnce(change, map[v1.Hash]*node{})
}

// replacing returns e with each leaf that is a key of replacements replaced by its value. A nil value removes the leaf.
func (e *entry) replacing(replacements map[*entry]*entry) (*entry, error) {
	return e.mapLeaves(func(leaf *entry) (*entry, error) {
		if replacement, found := replacements[leaf]; found {
			return replacement, nil
		}
		return leaf, nil
	})
}

func (e *entry) mapLeavesOnce(change func(*entry) (*entry, error), done map[v1.Hash]*node) (*entry, error) {
	if !e.node.isIndex() {
		return change(e)
	}
	index, found := done[e.desc.Digest]
	if found {
		index = index.copy()
	} else {
		var kept []*entry
		for _, child := range e.node.entries {
			child, err := child.mapLeavesOnce(change, done)
			if err != nil {
				return nil, err
			}
			if child != nil {
				kept = append(kept, child)
			}
		}
		becameEmpty := len(kept) == 0 && len(e.node.entries) > 0
		if !becameEmpty {
			var err error
			if index, err = e.node.withEntries(kept); err != nil {
				return nil, err
			}
		}
		done[e.desc.Digest] = index
	}
	if index == nil {
		return nil, nil
	}
	return e.pointingAt(index)
}
