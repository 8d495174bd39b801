package manifest

import (
	"fmt"
	"slices"

	"github.com/containerd/platforms"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/platform"
)

// Replacement is the move of a tag from one image to another.
//
// A result depends only on its source and its options. So a run with fewer
// rules than the last one would take away what that run added.
type Replacement struct {
	// Previous is the image that the tag has now. A child that cannot be read counts as already lost.
	Previous Source
	// Result is what a rewrite or an assembly with Options gave.
	Result  Source
	Options Options
	// Unrelated is set where Result was assembled, and Previous is not among its sources.
	Unrelated bool
}

// Check returns a [*RefusedError] of [CauseLoss] if the move removes a clone, a
// corrected label or an embedded layer that the source can still supply, or an
// unrelated single image. The warnings name the other platforms that the tag loses.
func (m Replacement) Check() (warnings []Problem, err error) {
	// The indexes alone show whether anything can be lost, so most moves read no child.
	isIndex := func(e *entry) bool { return e.desc.MediaType.IsIndex() }
	previousLoader := &loader{source: m.Previous, withConfigs: true, partial: true}
	previous, err := previousLoader.root(isIndex)
	if err != nil {
		return nil, err
	}
	resultLoader := &loader{source: m.Result}
	result, err := resultLoader.root((*entry).mayBeWindows)
	if err != nil {
		return nil, err
	}
	lost := m.lostEntries(previous, result)
	if slices.ContainsFunc(lost, (*entry).mayBeWindows) {
		resultLoader.withConfigs = true
		if err := resultLoader.load(result, rootDepth, (*entry).mayBeWindows); err != nil {
			return nil, err
		}
	}
	if resultLoader.withConfigs || len(foreignLayers(result)) > 0 {
		if err := previousLoader.load(previous, rootDepth, (*entry).mayBeWindows); err != nil {
			return nil, err
		}
	}
	c := comparison{opts: m.Options, previous: newChildTree(previous), result: newChildTree(result), lost: map[*entry]bool{}}
	for _, e := range lost {
		c.lost[e] = true
	}
	if m.Unrelated && c.losesOnlyImage() {
		message := fmt.Sprintf("the tag has a single image (%s) that is not among the sources; name that image as a source too, or give the index another tag", describePlatforms(previous))
		return nil, &RefusedError{Problems: []Problem{{CauseLoss, message}}}
	}
	return c.judge()
}

// lostEntries returns the entries of previous whose platform and build the result does not list.
func (m Replacement) lostEntries(previous, result *entry) (lost []*entry) {
	covered := map[platform.Filter]bool{}
	for _, e := range result.leaves() {
		listed := e.listedFilter()
		covered[listed] = true
		if m.Options.FillOSVersion || m.Options.CorrectLabels { // An unlabelled entry that gains a label is not lost.
			listed.Build = 0
			covered[listed] = true
		}
	}
	for _, e := range previous.leaves() {
		if listed := e.listedFilter(); listed.OS != "" && !covered[listed] {
			lost = append(lost, e)
		}
	}
	return lost
}

// listedFilter returns the entry's platform and build. It is zero for an attestation, and for an entry without a platform.
func (e *entry) listedFilter() platform.Filter {
	listed := e.listedPlatform()
	if listed == nil || listed.OS == "" || e.isAttestation() {
		return platform.Filter{}
	}
	p := platforms.Normalize(*listed)
	return platform.Filter{OS: p.OS, Architecture: p.Architecture, Variant: p.Variant, Build: versionOf(p.OSVersion).Build}
}

// A comparison has both images of a [Replacement].
type comparison struct {
	opts             Options
	previous, result *childTree
	// lost has the entries of previous whose platform and build the result does not list.
	lost map[*entry]bool
}

// previousImages returns the children of the previous image that are neither clones nor attestations.
func (c comparison) previousImages() []*child {
	return slices.DeleteFunc(slices.Clone(c.previous.all), func(old *child) bool {
		return old.node.isIndex() || old.isClone || old.isAttestation()
	})
}

// losesOnlyImage reports whether the tag has one image, and would lose it.
//
// That image may be in an index, because buildx puts even a single image into one, beside
// its attestation. But such an index may also be the result of an earlier assembly. So its
// image counts as lost only if the result lacks that platform and build, and the filter
// did not leave it out.
func (c comparison) losesOnlyImage() bool {
	images := c.previousImages()
	if len(images) != 1 {
		return false
	}
	return c.previous.single() || (c.lost[images[0].entry] && !c.isLeftOut(images[0]))
}

// isLeftOut reports whether Options.Platforms does not match a child of the previous image.
func (c comparison) isLeftOut(old *child) bool {
	return len(c.opts.Platforms) > 0 && !slices.ContainsFunc(c.opts.Platforms, func(f platform.Filter) bool { return f.Match(old.platform()) })
}

// judge refuses the loss of what the source can still supply, and warns about the other lost entries.
func (c comparison) judge() (warnings []Problem, err error) {
	// Clones are made after the filter. If the previous image has passed the same
	// filter, its clones are lost because a rule is missing, and not because of the filter.
	filterIsNew := slices.ContainsFunc(c.previousImages(), c.isLeftOut)
	var clones, labels, others []*child
	damaged := slices.ContainsFunc(c.previous.all, func(old *child) bool { return old.absent != nil })
	for _, old := range c.previous.all {
		// A clone looks like an original if the target has lost its real original.
		wasClone := old.isClone || (damaged && old.isWindows() && old.builtOnClone())
		switch {
		case !c.lost[old.entry]:
		case filterIsNew && c.isLeftOut(old):
			others = append(others, old)
		case wasClone && c.isStillNeeded(old) && c.supplier(old) != nil:
			clones = append(clones, old)
		case !old.isClone && c.canRestoreLabel(old):
			labels = append(labels, old)
		default:
			others = append(others, old)
		}
	}
	// A single manifest lists no platform, so it may well replace the one entry that seems lost.
	if len(others) > 1 || (len(others) == 1 && !c.result.single()) {
		warnings = []Problem{{CauseSideEffect, "the tag no longer lists " + describeEntries(others) + ", which the source lacks or the rules leave out"}}
	}

	refused := &RefusedError{}
	refuse := func(format string, args ...any) {
		refused.Problems = append(refused.Problems, Problem{CauseLoss, fmt.Sprintf(format, args...)})
	}
	if len(clones) > 0 {
		refuse("the tag would lose its clones for %s, which the source can still supply", describeEntries(clones))
	}
	if len(labels) > 0 {
		refuse("the tag would lose its corrected labels for %s", describeEntries(labels))
	}
	embedded := c.lostEmbeddedLayers()
	if embedded > 0 {
		refuse("the tag would lose %s, and depend on outside URLs again", count(embedded, "embedded layer"))
	}
	if len(refused.Problems) == 0 {
		return warnings, nil
	}
	keep := c.optionsThatKeep(clones, Options{CorrectLabels: len(labels) > 0, Isolation: c.opts.Isolation})
	keep.EmbedForeignLayers = embedded > 0
	refused.Keep = &keep
	return warnings, refused
}

// isStillNeeded is false for a clone that the options replace on purpose.
func (c comparison) isStillNeeded(clone *child) bool {
	sameImage := func(other *child) bool { return other.desc.Digest == clone.desc.Digest }
	if c.opts.CorrectLabels && clone.mislabelled(c.opts.Isolation) && slices.ContainsFunc(c.result.windows[clone.architecture], sameImage) {
		return false // The result has the same manifest under a corrected label.
	}
	// A host in the options gets no clone if it runs the result without one, as it may run a single manifest.
	build := clone.listedBuild()
	asked := slices.ContainsFunc(c.opts.Hosts, func(host platform.Host) bool { return host.Build == build })
	fails := func(h hostRuntime) bool { return h.verdict(c.result.pick(h), c.opts.Isolation).Fails() }
	return !asked || slices.ContainsFunc(hostRuntimes(platform.Host{Build: build, Architecture: clone.architecture}), fails)
}

// isolationFor returns the isolation that a clone was made for. That is Options.Isolation if the
// clone may start under it. Otherwise it is Hyper-V or, as the last choice, HostProcess.
func (c comparison) isolationFor(clone *child) platform.Isolation {
	for _, isolation := range []platform.Isolation{c.opts.Isolation, platform.HyperV} {
		if clone.listedBuild() != 0 && !isolation.Starts(clone.listedBuild(), clone.real.Build).Fails() {
			return isolation
		}
	}
	return platform.HostProcess
}

// supplier returns the child of the result from which a lost clone can be made again, or nil.
func (c comparison) supplier(clone *child) *child {
	build, isolation := clone.listedBuild(), c.isolationFor(clone)
	candidates := slices.DeleteFunc(c.result.cloneable(clone.architecture, isolation), func(original *child) bool {
		return isolation.Starts(build, original.real.Build).Fails()
	})
	return bestFor(build, isolation, candidates, func(original *child) platform.Build { return original.real.Build })
}

// canRestoreLabel reports whether Options.CorrectLabels would give the result an entry of old's build.
func (c comparison) canRestoreLabel(old *child) bool {
	return slices.ContainsFunc(c.result.correctable(old.architecture, c.opts.Isolation), func(wrong *child) bool {
		return wrong.real.Build == old.listedBuild()
	})
}

// lostEmbeddedLayers counts the foreign layers of the result that the previous image has as ordinary layers only.
func (c comparison) lostEmbeddedLayers() int {
	foreign := foreignLayers(c.result.root.entry)
	for digest := range foreignLayers(c.previous.root.entry) {
		delete(foreign, digest)
	}
	if len(foreign) == 0 {
		return 0
	}
	lost := map[v1.Hash]bool{}
	seen := map[*layerList]bool{}
	for _, old := range c.previous.all {
		if old.node == nil || seen[old.node.layers] {
			continue
		}
		seen[old.node.layers] = true
		for layer := range old.node.layers.all() {
			if _, isForeign := foreign[layer.Digest]; isForeign {
				lost[layer.Digest] = true
			}
		}
	}
	return len(lost)
}

func describeEntries(children []*child) string {
	names := make([]string, len(children))
	for i, c := range children {
		listed := c.listedFilter()
		names[i] = listed.String()
		if listed.OS == windows && listed.Build == 0 {
			names[i] += " without os.version"
		}
	}
	return list(names, "and")
}
