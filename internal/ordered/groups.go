// Package ordered keeps values in a fixed order, so that results and messages are the same in every run.
package ordered

import (
	"iter"
	"slices"
)

// Groups collects values under keys. The zero value is empty and ready to use.
type Groups[K comparable, V any] struct {
	// Keys are in the order in which they were first added.
	Keys   []K
	Values map[K][]V
}

// Add appends a value to the group of its key.
func (g *Groups[K, V]) Add(key K, value V) {
	if g.Values == nil {
		g.Values = map[K][]V{}
	}
	if g.Values[key] == nil {
		g.Keys = append(g.Keys, key)
	}
	g.Values[key] = append(g.Values[key], value)
}

// All returns the groups in the order of their keys.
func (g *Groups[K, V]) All() iter.Seq2[K, []V] {
	return func(yield func(K, []V) bool) {
		for _, key := range g.Keys {
			if !yield(key, g.Values[key]) {
				return
			}
		}
	}
}

// Distinct returns each value once, in the order of first appearance.
func Distinct[T comparable](values []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Clone(values), func(value T) bool {
		repeated := seen[value]
		seen[value] = true
		return repeated
	})
}

// TrueFirst is a comparison that sorts true before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
