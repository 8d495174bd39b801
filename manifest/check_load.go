package manifest

import (
	"slices"

	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/winmirror/winmirror/internal/sourcekind"
	"github.com/winmirror/winmirror/platform"
)

// loadToCheck reads as little of an image as the findings for the hosts need.
// Registries count each request against a quota.
func loadToCheck(source Source, hosts []hostRuntime, isolation platform.Isolation) (*childTree, error) {
	l := &loader{source: source, withConfigs: true}
	root, err := l.root(func(*entry) bool { return false })
	if err != nil {
		return nil, err
	}
	// Two cases need every Windows child. A finding under Hyper-V lists the image's other builds.
	// From an archive, Docker loads the child that the archive names, whichever it would pick.
	_, isArchive := source.(sourcekind.DockerArchive)
	needsAll := isolation == platform.HyperV || isArchive
	if picked := pickedEntries(root, hosts); picked != nil && !needsAll {
		if err := l.loadEach(picked, rootDepth+1, (*entry).mayBeWindows); err != nil {
			return nil, err
		}
		tree := newChildTree(root)
		if !slices.ContainsFunc(hosts, func(h hostRuntime) bool { return !tree.runsAnOriginal(h, isolation) }) {
			return tree, nil
		}
	}
	if err := l.load(root, rootDepth, (*entry).mayBeWindows); err != nil {
		return nil, err
	}
	return newChildTree(root), nil
}

// pickedEntries returns the entries of the top index that the hosts pick. It returns nil if the index
// itself shows that the other entries matter too. That is so if a host picks nothing, if a picked
// manifest is listed twice, or if there is a nested index, which could list that manifest again.
func pickedEntries(root *entry, hosts []hostRuntime) (picked []*entry) {
	entries := root.node.entries
	listed := make([]*specs.Platform, len(entries))
	for i, e := range entries {
		listed[i] = e.listedPlatform()
	}
	for _, h := range hosts {
		at := h.runtime.Pick(h.build, h.architecture, listed)
		if at < 0 || entries[at].desc.MediaType.IsIndex() {
			return nil
		}
		if !slices.Contains(picked, entries[at]) {
			picked = append(picked, entries[at])
		}
	}
	for _, e := range picked {
		mayRepeat := func(other *entry) bool {
			return other != e && (other.desc.Digest == e.desc.Digest || other.desc.MediaType.IsIndex())
		}
		if slices.ContainsFunc(entries, mayRepeat) {
			return nil
		}
	}
	return picked
}

// runsAnOriginal reports whether h runs a child that is neither a clone nor labelled with another build.
// The finding then does not depend on the other children. After a failure, they are needed to find
// a fix. For a clone, they are needed to show whether it is out of date.
func (tree *childTree) runsAnOriginal(h hostRuntime, isolation platform.Isolation) bool {
	picked := tree.pick(h)
	return h.verdict(picked, isolation) == platform.OK && picked.config.original == "" && !picked.isRelabelled()
}
