package manifest

import (
	"encoding/json"
	"maps"
	"net/url"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/winmirror/winmirror/manifest/internal/rawjson"
)

// ordinaryTypes maps each foreign layer type to the matching ordinary type.
var ordinaryTypes = map[types.MediaType]types.MediaType{
	types.DockerForeignLayer:                                       types.DockerLayer,
	"application/vnd.docker.image.rootfs.foreign.diff.tar":         types.DockerUncompressedLayer,
	types.OCIRestrictedLayer:                                       types.OCILayer,
	types.OCIUncompressedRestrictedLayer:                           types.OCIUncompressedLayer,
	"application/vnd.oci.image.layer.nondistributable.v1.tar+zstd": types.OCILayerZStd,
}

// staysForeign reports whether a copy leaves the layer at its URLs.
func staysForeign(layer v1.Descriptor) bool {
	return ordinaryTypes[layer.MediaType] != "" && len(layer.URLs) > 0
}

func needsEmbedding(layer v1.Descriptor) bool {
	return ordinaryTypes[layer.MediaType] != "" || len(layer.URLs) > 0
}

func (r *rewriter) embed() error {
	if !r.opts.EmbedForeignLayers {
		return nil
	}
	var images memo[v1.Hash, *node]
	layers := map[v1.Hash]bool{}
	after, err := r.root.mapLeaves(func(e *entry) (*entry, error) {
		if e.node == nil || !e.node.layers.needsEmbedding {
			return e, nil
		}
		embedded, err := images.get(e.desc.Digest, func() (*node, error) { return e.node.embedded(layers) })
		if err != nil {
			return nil, err
		}
		return e.pointingAt(embedded)
	})
	if err != nil {
		return err
	}
	r.plan.Embedded = len(layers)
	orphans, err := r.replaceRoot(after)
	if orphans > 0 {
		r.warn(CauseSideEffect, "%s dropped: embedding changed the digest of the image attested", count(orphans, "attestation"))
	}
	return err
}

// embedded returns the image with ordinary layers only. It records the digest
// of each layer that it converts in the set changed.
func (n *node) embedded(changed map[v1.Hash]bool) (*node, error) {
	var raws [][]byte
	for raw := range elements[json.RawMessage](n.layers.array()) { // readLayers has checked the array.
		raws = append(raws, raw)
	}
	for i, layer := range slices.Collect(n.layers.all()) {
		if !needsEmbedding(layer) {
			continue
		}
		changed[layer.Digest] = true
		edits := []rawjson.Edit{rawjson.Delete("urls")}
		if ordinary := ordinaryTypes[layer.MediaType]; ordinary != "" {
			edits = append(edits, rawjson.Set(rawjson.String(string(ordinary)), "mediaType"))
		}
		var err error
		if raws[i], err = apply(raws[i], edits...); err != nil {
			return nil, err
		}
	}
	out, err := n.edited(rawjson.Set(rawjson.Array(raws), "layers"))
	if err != nil {
		return nil, err
	}
	out.layers = &layerList{manifest: n.layers.manifest, embedded: true, count: n.layers.count, size: n.layers.size}
	return out, nil
}

// foreignLayers returns the layers that a copy of root leaves at their URLs, with the first URL of each.
func foreignLayers(root *entry) map[v1.Hash]string {
	urls := map[v1.Hash]string{}
	seen := map[*layerList]bool{}
	for _, e := range root.leaves() {
		if e.node == nil || e.node.layers.foreign == 0 || seen[e.node.layers] {
			continue
		}
		seen[e.node.layers] = true
		for layer := range e.node.layers.all() {
			if staysForeign(layer) {
				urls[layer.Digest] = layer.URLs[0]
			}
		}
	}
	return urls
}

func (r *rewriter) warnAboutForeignLayers() {
	layers := foreignLayers(r.root)
	hosts := map[string]bool{}
	for _, location := range layers {
		host := "a malformed URL"
		if u, err := url.Parse(location); err == nil && u.Host != "" {
			host = u.Host
		}
		hosts[host] = true
	}
	if len(layers) > 0 {
		r.warn(CauseForeignLayers, "the image still depends on %s at %s, and some registries refuse such images",
			count(len(layers), "foreign layer"), list(slices.Sorted(maps.Keys(hosts)), "and"))
	}
}
