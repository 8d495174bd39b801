package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
)

// copyCosignTag copies one of cosign's tags. Such a manifest has one layer for
// each signature or attestation, and those that were added at the target stay.
func (a *attacher) copyCosignTag(ctx context.Context, tag string) error {
	desc, err := a.source.store.resolve(ctx, tag)
	if exists, err := found(err); !exists {
		return unread(err)
	}
	if strings.HasSuffix(tag, ".sbom") { // cosign signs an SBOM as an image of its own
		a.addSubject(desc.Digest)
	}
	defer a.lockTag(tag)()
	held, err := a.holds(ctx, tag)
	if err != nil || held == desc.Digest {
		return err
	}
	// An SBOM is replaced, as "cosign attach sbom" replaces it. The others only grow.
	replaces := held != (v1.Hash{}) && strings.HasSuffix(tag, ".sbom")
	if replaces && a.opts.NoClobber {
		return caused(CauseTagExists, fmt.Errorf("the tag %s exists and is %s, not %s", tag, held, desc.Digest))
	}
	node, err := a.source.sibling(desc).verbatim()
	if err != nil {
		return unread(err)
	}
	if held != (v1.Hash{}) && !replaces {
		theirs, err := readTag(ctx, a.target, tag)
		if err != nil {
			return err
		}
		if node, err = mergeSignatures(node, theirs); node == nil {
			return err
		}
	}
	if !a.lacks() {
		return nil
	}
	if err := a.push(ctx, node, false); err != nil {
		return err
	}
	return a.target.publish(ctx, node, tag, asAttachment)
}

// mergeSignatures returns a manifest with the layers of both, or nil if the
// target's has them all.
func mergeSignatures(source *manifest.Node, targetRaw []byte) (*manifest.Node, error) {
	var ours, theirs v1.Manifest
	if err := json.Unmarshal(source.Raw, &ours); err != nil {
		return nil, unread(fmt.Errorf("%w: %w", manifest.ErrInvalid, err))
	}
	if err := json.Unmarshal(targetRaw, &theirs); err != nil {
		return nil, fmt.Errorf("%w: %w", manifest.ErrInvalid, err)
	}
	// The signature itself is an annotation; the layer is what was signed.
	without := func(layers, others []v1.Descriptor) []v1.Descriptor {
		return slices.DeleteFunc(slices.Clone(layers), func(a v1.Descriptor) bool {
			return slices.ContainsFunc(others, func(b v1.Descriptor) bool { return a.Digest == b.Digest && maps.Equal(a.Annotations, b.Annotations) })
		})
	}
	added := without(ours.Layers, theirs.Layers)
	switch {
	case len(added) == 0:
		return nil, nil
	case len(without(theirs.Layers, ours.Layers)) == 0:
		return source, nil
	}

	theirs.Layers = append(theirs.Layers, added...)
	config := v1.ConfigFile{RootFS: v1.RootFS{Type: "layers"}}
	for _, layer := range theirs.Layers {
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.Digest) // they are not compressed
	}
	rawConfig, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	configBlob := describe(rawConfig)
	theirs.Config = v1.Descriptor{MediaType: ours.Config.MediaType, Size: configBlob.Size, Digest: configBlob.Digest}
	theirs.MediaType = source.Descriptor.MediaType
	raw, err := json.Marshal(theirs)
	if err != nil {
		return nil, err
	}
	merged := newNode(theirs.MediaType, raw)
	merged.Blobs = append([]v1.Descriptor{configBlob}, added...)
	return merged, nil
}
