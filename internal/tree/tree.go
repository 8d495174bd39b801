// Package tree walks the manifests of an image, and reads the result of a rewrite before it is written.
package tree

import (
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
)

// Walk calls visit for each root, and then for the children that visit returns. It goes depth
// first, visits each digest once, and stops at the first error. It uses no recursion, because
// the manifests in a layout may be nested to any depth.
func Walk[T any](roots []T, digestOf func(T) v1.Hash, visit func(T) (children []T, err error)) error {
	var stack []T
	push := func(items []T) {
		for _, item := range slices.Backward(items) {
			stack = append(stack, item)
		}
	}
	seen := map[v1.Hash]bool{}
	push(roots)
	for len(stack) > 0 {
		item := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		digest := digestOf(item)
		if seen[digest] {
			continue
		}
		seen[digest] = true
		children, err := visit(item)
		if err != nil {
			return err
		}
		push(children)
	}
	return nil
}

// Nodes returns the roots and all the manifests below them, in the order of [Walk]. A root may be nil.
func Nodes(roots ...*manifest.Node) (nodes []*manifest.Node) {
	roots = slices.DeleteFunc(slices.Clone(roots), func(root *manifest.Node) bool { return root == nil })
	digestOf := func(node *manifest.Node) v1.Hash { return node.Descriptor.Digest }
	_ = Walk(roots, digestOf, func(node *manifest.Node) ([]*manifest.Node, error) { // nothing fails
		nodes = append(nodes, node)
		return node.Children, nil
	})
	return nodes
}

// Source returns the result of a rewrite as a source. readConfig supplies the configs that the rewrite has neither read nor made.
func Source(root *manifest.Node, readConfig func(v1.Descriptor) ([]byte, error)) manifest.Source {
	r := result{root: root, readConfig: readConfig, inMemory: map[v1.Hash][]byte{}}
	for _, node := range Nodes(root) {
		r.inMemory[node.Descriptor.Digest] = node.Raw
		if len(node.Blobs) > 0 && node.Blobs[0].Data != nil { // the first blob is the config
			r.inMemory[node.Blobs[0].Digest] = node.Blobs[0].Data
		}
	}
	return r
}

type result struct {
	root       *manifest.Node
	readConfig func(v1.Descriptor) ([]byte, error)
	inMemory   map[v1.Hash][]byte
}

func (r result) Root() ([]byte, error) { return r.root.Raw, nil }

func (r result) Manifest(desc v1.Descriptor) ([]byte, error) {
	if raw, ok := r.inMemory[desc.Digest]; ok {
		return raw, nil
	}
	return nil, fmt.Errorf("%w: the result has no manifest %s", manifest.ErrInvalid, desc.Digest)
}

func (r result) Config(desc v1.Descriptor) ([]byte, error) {
	if raw, ok := r.inMemory[desc.Digest]; ok {
		return raw, nil
	}
	return r.readConfig(desc)
}
