package manifest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/platform"
)

// Outdated says how a mirrored image differs from the image that its source has now.
// It returns "" if they differ only as a rewrite makes them differ: in clones,
// labels, dropped platforms and embedded layers. It reads as few children as it can.
func Outdated(mirrored, source Source) (difference string, err error) {
	ours, err := loadListing(mirrored)
	if err != nil {
		return "", err
	}
	theirs, err := loadListing(source)
	if err != nil || bytes.Equal(ours.root.node.raw, theirs.root.node.raw) {
		return "", err
	}
	shared, onlyOurs := ours.split(theirs)
	_, onlyTheirs := theirs.split(ours)
	if len(shared) == 0 && len(onlyOurs) == 0 {
		return "the mirror's index has no image", nil
	}

	// Only a Windows child gets a new digest from a rewrite.
	if at := slices.IndexFunc(onlyOurs, func(e *entry) bool { return !e.mayBeWindows() }); at >= 0 {
		return notInSource(onlyOurs[at]), nil
	}
	if len(onlyOurs) > 0 {
		// For a child that both have, the mirror's copy is read, because the source may count each read against a quota.
		if err := ours.loadEach(slices.Concat(onlyOurs, shared), rootDepth, (*entry).mayBeWindows); err != nil {
			return "", err
		}
		theirs.withConfigs = false
		if err := theirs.loadEach(onlyTheirs, rootDepth, (*entry).mayBeWindows); err != nil {
			return "", err
		}
	}
	tree := newChildTree(ours.root)
	originals := slices.Concat(shared, onlyTheirs)
	for _, c := range tree.all {
		if !slices.Contains(onlyOurs, c.entry) {
			continue
		}
		if !slices.ContainsFunc(originals, c.isMadeFrom) {
			return notInSource(c.entry), nil
		}
		if !c.isClone {
			// c is the source's child with its layers embedded, so that child is not new.
			onlyTheirs = slices.DeleteFunc(onlyTheirs, c.isMadeFrom)
		}
	}
	return newInSource(tree, onlyTheirs), nil
}

// A listing is an image of which only the indexes have been read.
type listing struct {
	*loader
	root *entry
}

func loadListing(source Source) (listing, error) {
	l := &loader{source: source, withConfigs: true}
	root, err := l.root(func(e *entry) bool { return e.desc.MediaType.IsIndex() })
	return listing{l, root}, err
}

// split divides the images by whether the other listing has their digest. Attestations do not count.
func (l listing) split(other listing) (shared, own []*entry) {
	digests := map[v1.Hash]bool{}
	for _, e := range other.root.leaves() {
		digests[e.desc.Digest] = true
	}
	for _, e := range l.root.leaves() {
		switch {
		case e.isAttestation():
		case digests[e.desc.Digest]:
			shared = append(shared, e)
		default:
			own = append(own, e)
		}
	}
	return shared, own
}

// isMadeFrom reports whether c is the original with its layers embedded, or a clone of it.
func (c *child) isMadeFrom(original *entry) bool {
	if c.node == nil || original.node == nil {
		return false
	}
	if !c.isClone && c.node.config.Digest != original.node.config.Digest {
		return false // Embedding never changes the config.
	}
	sameDigest := func(a, b v1.Descriptor) bool { return a.Digest == b.Digest }
	return slices.EqualFunc(slices.Collect(c.node.layers.all()), slices.Collect(original.node.layers.all()), sameDigest)
}

func notInSource(e *entry) string {
	name := strings.TrimSpace(e.listedFilter().String() + " " + e.desc.Digest.String())
	return fmt.Sprintf("the source no longer has the mirror's child %s", name)
}

// newInSource describes a child that the source has gained, if the mirror serves that platform with another child.
// It ignores a child for a platform that the mirror lacks, because a platform filter may have dropped that child.
func newInSource(mirrored *childTree, gained []*entry) string {
	served := map[platform.Filter]*child{}
	for _, c := range mirrored.all {
		if !c.node.isIndex() {
			served[c.listedFilter()] = c
		}
	}
	filtered := slices.ContainsFunc(gained, func(e *entry) bool { return served[e.listedFilter()] == nil })
	for _, e := range gained {
		switch c := served[e.listedFilter()]; {
		case c == nil:
		case !c.isClone:
			return fmt.Sprintf("the source has a new child for %s", e.listedFilter())
		case !filtered && !platform.Process.Starts(c.version.Build, c.real.Build).Fails():
			// The clone may start under process isolation. A clone that needs Hyper-V is not
			// reported, because it may replace the source's child on purpose.
			return fmt.Sprintf("the source now has its own child for %s, where the mirror has a clone", e.listedFilter())
		}
	}
	return ""
}
