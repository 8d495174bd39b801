package manifest

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/platform"
)

// mayKeep says, from the entry alone, whether the filter could keep it. Other
// entries are never read, so their content may be missing from the source.
func (r *rewriter) mayKeep(e *entry) bool {
	listed := e.listedPlatform()
	if len(r.opts.Platforms) == 0 || listed == nil {
		return true
	}
	if e.isAttestation() && e.attests() == (v1.Hash{}) {
		return true // The subject in its manifest decides, once that is read.
	}
	return slices.ContainsFunc(r.opts.Platforms, func(f platform.Filter) bool {
		if r.opts.CorrectLabels {
			f.Build = 0 // The label may be wrong, so the config decides the build, once that is read.
		}
		return f.Match(*listed)
	})
}

func (r *rewriter) filter() error {
	if len(r.opts.Platforms) == 0 {
		return nil
	}
	before := r.root
	versions := r.versionsToMatch()
	images := 0
	after, err := before.mapLeaves(func(e *entry) (*entry, error) {
		if e.isAttestation() {
			return e, nil
		}
		p := e.platform()
		p.OSVersion = e.osVersion()
		if version, found := versions[e]; found {
			p.OSVersion = version
		}
		if !slices.ContainsFunc(r.opts.Platforms, func(f platform.Filter) bool { return f.Match(p) }) {
			r.droppedWindows = r.droppedWindows || strings.EqualFold(p.OS, windows)
			return nil, nil
		}
		images++
		return e, nil
	})
	if err != nil {
		return err
	}
	if images == 0 {
		return &RefusedError{Problems: []Problem{{CauseNothingLeft,
			fmt.Sprintf("no child matches %s: the image has %s", list(toStrings(r.opts.Platforms), "or"), describePlatforms(before)),
		}}}
	}
	if _, err := r.replaceRoot(after); err != nil {
		return err
	}
	r.plan.Dropped = len(before.leaves()) - len(r.root.leaves())
	return nil
}

// versionsToMatch returns the os.versions that the filter must use instead of the
// labels. With them, the filter keeps the same children whether it is applied to the
// source or to the result of the rewrite. The empty os.version matches every build.
func (r *rewriter) versionsToMatch() map[*entry]string {
	tree := r.tree()
	versions := map[*entry]string{}
	for _, architecture := range tree.architectures() {
		children := tree.windows[architecture]
		// Runtimes cannot tell several entries without a label apart, so each counts by its config.
		lostLabels := tree.severalUnlabelled(architecture) != nil
		for _, c := range children {
			forEveryBuild := c.unlabelled() && (c.isClone || !lostLabels)
			missingLabel := c.unlabelled() && !c.isClone
			switch {
			case forEveryBuild && r.servesAFilter(c, children):
				versions[c.entry] = ""
			case r.opts.CorrectLabels && missingLabel,
				r.opts.CorrectLabels && c.mislabelled(r.opts.Isolation) && !r.isForcedClone(c):
				versions[c.entry] = c.realLabel()
			case c.osVersion() == "":
				versions[c.entry] = c.realLabel()
			}
		}
	}
	return versions
}

// servesAFilter reports whether an unlabelled entry is of use on a build that a filter names.
// Such an entry is meant for every build, as that of a HostProcess image is. It is of no use
// if it cannot start on the build and would only hide a child that was made for that build.
func (r *rewriter) servesAFilter(unlabelled *child, children []*child) bool {
	return slices.ContainsFunc(r.opts.Platforms, func(f platform.Filter) bool {
		madeForBuild := func(c *child) bool {
			labelled := c.version.Build == f.Build || (r.opts.CorrectLabels && c.mislabelled(r.opts.Isolation))
			return !c.isClone && c.real.Build == f.Build && labelled
		}
		starts := !r.opts.Isolation.Starts(f.Build, unlabelled.real.Build).Fails()
		return f.Match(*unlabelled.listed) && (starts || !slices.ContainsFunc(children, madeForBuild))
	})
}

// replaceRoot installs an edited root. It removes the attestations of manifests
// that the edit dropped or changed, and returns their number.
func (r *rewriter) replaceRoot(after *entry) (orphans int, err error) {
	gone := map[v1.Hash]bool{}
	r.root.walk(func(e *entry) { gone[e.desc.Digest] = true })
	after.walk(func(e *entry) { delete(gone, e.desc.Digest) })
	r.root, err = after.mapLeaves(func(e *entry) (*entry, error) {
		if e.isAttestation() && gone[e.attests()] {
			return nil, nil
		}
		return e, nil
	})
	if err != nil {
		return 0, err
	}
	if r.root == nil {
		return 0, fmt.Errorf("%w: the index has only attestations of other attestations", ErrInvalid)
	}
	return len(after.leaves()) - len(r.root.leaves()), nil
}
