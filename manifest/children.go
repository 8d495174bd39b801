package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/containerd/platforms"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	specs "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/winmirror/winmirror/internal/entries"
	"github.com/winmirror/winmirror/platform"
)

const windows = "windows"

// listedPlatform is the platform in the entry itself, which is what runtimes see.
func (e *entry) listedPlatform() *specs.Platform {
	p := e.desc.Platform
	if p == nil {
		return nil
	}
	return &specs.Platform{OS: p.OS, Architecture: p.Architecture, Variant: p.Variant, OSVersion: p.OSVersion, OSFeatures: p.OSFeatures}
}

// platform returns the entry's platform, or that of its config if the entry has none.
func (e *entry) platform() specs.Platform {
	if listed := e.listedPlatform(); listed != nil {
		return *listed
	}
	if e.config != nil {
		return e.config.platform
	}
	return specs.Platform{}
}

// osVersion returns the entry's os.version, or that of its config if the entry has none.
func (e *entry) osVersion() string {
	if version := e.platform().OSVersion; version != "" || e.config == nil {
		return version
	}
	return e.config.platform.OSVersion
}

func (e *entry) mayBeWindows() bool {
	return e.desc.Platform == nil || strings.EqualFold(e.desc.Platform.OS, windows)
}

func (e *entry) isAttestation() bool { return entries.IsAttestation(e.desc) }

// A child is an entry with its position in the image and its Windows version.
type child struct {
	*entry
	path   []int           // its position in each index on the way; empty for a root
	listed *specs.Platform // nil if the entry has none
	// inUnlistedIndex is set if the child is inside a nested index that is listed without a platform.
	inUnlistedIndex bool
	// candidates has the Windows entries of an index by architecture, so that a pick
	// reads only those that matter. The key "" has the first entry without a platform,
	// because no runtime takes a later one.
	candidates map[string][]*child

	// The rest is set for Windows images only.
	architecture string
	// version is the label: the os.version of the entry, or else of the config.
	version platform.Version
	// stated is the version that the image claims for its system files. It is the first
	// that exists of these: the version that a clone recorded, the config's, and the entry's.
	// The bytes that Options.Map produces depend on stated and not on real, so that no release changes them.
	stated platform.Version
	// real is the same as stated, unless the config's history names another build.
	real    platform.Version
	isClone bool
	// wrongPlatform is set if the config names another OS or architecture than the entry.
	wrongPlatform bool
}

func (c *child) isWindows() bool { return c.architecture != "" }

// A childTree holds the children of an image, with the Windows ones by architecture.
type childTree struct {
	root    *child
	all     []*child               // below and including root, parents first
	windows map[string][]*child    // by architecture
	picks   map[hostRuntime]*child // the results of pick so far; see rememberPicks
}

func newChildTree(root *entry) *childTree {
	tree := &childTree{windows: map[string][]*child{}}
	tree.root = tree.add(root, nil, false)
	for _, children := range tree.windows {
		markClones(children)
		markIndexOnlyClones(children)
	}
	return tree
}

func (tree *childTree) add(e *entry, path []int, inUnlistedIndex bool) *child {
	c := &child{entry: e, path: path, listed: e.listedPlatform(), inUnlistedIndex: inUnlistedIndex}
	tree.all = append(tree.all, c)
	if e.node.isIndex() {
		c.candidates = map[string][]*child{}
		isUnlisted := len(path) > 0 && c.listed == nil
		for i, below := range e.node.entries {
			c.addCandidate(tree.add(below, append(slices.Clone(path), i), inUnlistedIndex || isUnlisted))
		}
		return c
	}
	p := e.platform()
	if e.config == nil || !strings.EqualFold(p.OS, windows) || p.Architecture == "" {
		return c
	}
	c.architecture = normalArchitecture(p.Architecture)
	c.version = versionOf(e.osVersion())
	if e.config.original != unknownVersion {
		c.stated = cmp.Or(versionOf(e.config.original), versionOf(e.config.platform.OSVersion), c.version)
	}
	c.real = c.stated
	if base := e.config.base; base.Build != 0 && base.Build != c.stated.Build {
		c.real = base
	}
	inConfig := e.config.platform
	wrongOS := inConfig.OS != "" && !strings.EqualFold(inConfig.OS, windows)
	wrongArchitecture := inConfig.Architecture != "" && normalArchitecture(inConfig.Architecture) != c.architecture
	c.wrongPlatform = wrongOS || wrongArchitecture
	tree.windows[c.architecture] = append(tree.windows[c.architecture], c)
	return c
}

func (c *child) addCandidate(below *child) {
	switch {
	case below.listed == nil:
		if c.candidates[""] == nil {
			c.candidates[""] = []*child{below}
		}
	case below.mayBeWindows() && below.listed.Architecture != "":
		architecture := normalArchitecture(below.listed.Architecture)
		c.candidates[architecture] = append(c.candidates[architecture], below)
	}
}

// markClones marks each child whose config has the originalVersionLabel and that
// has the same files as another child. The label alone is not enough, because an image
// that was built on a clone inherits it. Such an image has files of its own, and comes
// before its clones in the index. So the first child with those files is the original.
func markClones(children []*child) {
	hasOriginal := map[filesID]bool{}
	for _, c := range children {
		if c.config.original == "" {
			hasOriginal[c.config.files] = true
		}
	}
	for _, c := range children {
		if c.config.original != "" {
			c.isClone = hasOriginal[c.config.files]
			hasOriginal[c.config.files] = true
		}
	}
}

// builtOnClone reports whether c is an original that has inherited the label of
// a clone. A clone that has lost its original cannot be told from such an image.
func (c *child) builtOnClone() bool { return !c.isClone && c.config.original != "" }

// markIndexOnlyClones marks the entries that list another entry's manifest under
// a different build. A rewrite puts clones last, so the first entry counts as the
// original, even if its label is wrong and the label of a later entry is right.
func markIndexOnlyClones(children []*child) {
	originals := map[v1.Hash]*child{}
	for _, c := range children {
		if originals[c.desc.Digest] == nil {
			originals[c.desc.Digest] = c
		}
		if original := originals[c.desc.Digest]; c.listedBuild() != original.listedBuild() {
			c.isClone = true
			c.stated = cmp.Or(original.stated, c.stated)
			c.real = original.real
		}
	}
}

func (c *child) listedBuild() platform.Build { return versionOf(c.platform().OSVersion).Build }

// versionOf returns the zero Version for an os.version that is missing or malformed.
func versionOf(osVersion string) platform.Version {
	v, _ := platform.ParseOSVersion(osVersion)
	return v
}

func normalArchitecture(name string) string {
	return platforms.Normalize(specs.Platform{OS: windows, Architecture: name}).Architecture
}

// single reports whether the image is one manifest, without an index.
func (tree *childTree) single() bool { return !tree.root.node.isIndex() }

// belowRoot returns every child but the root. The result shares its memory with tree.all.
func (tree *childTree) belowRoot() []*child { return tree.all[1:] }

func (tree *childTree) architectures() []string { return slices.Sorted(maps.Keys(tree.windows)) }

// where returns the Windows children of an architecture that satisfy keep.
func (tree *childTree) where(architecture string, keep func(*child) bool) (kept []*child) {
	for _, c := range tree.windows[architecture] {
		if keep(c) {
			kept = append(kept, c)
		}
	}
	return kept
}

// originals returns the children of an architecture that a rule may clone.
func (tree *childTree) originals(architecture string) []*child {
	return tree.where(architecture, func(c *child) bool { return !c.isClone && c.version.Build != 0 })
}

// cloneable returns the children of an architecture that may be cloned for a
// host. A HostProcess image starts on every host, so it needs no known build.
// Other children with a malformed label are left to Options.CorrectLabels.
func (tree *childTree) cloneable(architecture string, isolation platform.Isolation) []*child {
	return tree.where(architecture, func(c *child) bool {
		usable := c.real.Build != 0 && (c.version.Build != 0 || !c.mislabelled(isolation))
		return !c.isClone && !c.wrongPlatform && (usable || isolation == platform.HostProcess)
	})
}
