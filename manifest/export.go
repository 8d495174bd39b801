package manifest

import (
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// An exporter converts a result to Nodes, one for each digest.
type exporter struct {
	isNew  func(v1.Hash) bool
	nodes  map[v1.Hash]*Node
	layers map[*layerList]*Node // the first Node that has these layers
}

func exportTree(root *entry, isNew func(v1.Hash) bool) *Node {
	return exporter{isNew, map[v1.Hash]*Node{}, map[*layerList]*Node{}}.export(root)
}

func (x exporter) export(e *entry) *Node {
	n := e.node
	if out := x.nodes[n.desc.Digest]; out != nil {
		return out
	}
	out := &Node{Descriptor: n.desc, Raw: n.raw, New: x.isNew(n.desc.Digest)}
	x.nodes[n.desc.Digest] = out
	for _, child := range n.entries {
		if child.node == nil {
			out.Blobs = append(out.Blobs, withVerifiedData(child.descriptor()))
		} else {
			out.Children = append(out.Children, x.export(child))
		}
	}
	if n.isIndex() {
		return out
	}

	config := withVerifiedData(n.config)
	if e.config != nil {
		config.Data = e.config.raw
	}
	// A clone has the layers of its original, so they are decoded only once. The first blob is the config.
	if same := x.layers[n.layers]; same != nil {
		out.Blobs = slices.Clone(same.Blobs)
		out.Blobs[0] = config
		out.Foreign = same.Foreign
		return out
	}
	x.layers[n.layers] = out
	ordinaryLayers := n.layers.count - n.layers.foreign
	out.Blobs = make([]v1.Descriptor, 0, 1+ordinaryLayers)
	out.Blobs = append(out.Blobs, config)
	out.Foreign = slices.Grow(out.Foreign, n.layers.foreign)
	for layer := range n.layers.all() {
		if staysForeign(layer) {
			out.Foreign = append(out.Foreign, layer)
		} else {
			out.Blobs = append(out.Blobs, withVerifiedData(layer))
		}
	}
	return out
}

// withVerifiedData removes inline data that does not match the digest, so
// that the caller fetches the blob.
func withVerifiedData(blob v1.Descriptor) v1.Descriptor {
	if blob.Data != nil && verify(blob, blob.Data) != nil {
		blob.Data = nil
	}
	return blob
}
