package manifest

import (
	"fmt"
	"slices"

	"github.com/winmirror/winmirror/platform"
)

// oldClones finds each clone that has older content than an original of the
// same real build, and returns the newest such original for it. This happens
// when a new revision is added to a corrected index.
func (tree *childTree) oldClones() map[*child]*child {
	newerOf := map[*child]*child{}
	for _, children := range tree.windows {
		newest := map[platform.Build]*child{}
		for _, c := range children {
			if !c.hasKnownRevision() || c.isRelabelled() {
				continue
			}
			if known := newest[c.real.Build]; known == nil || c.real.Compare(known.real) > 0 {
				newest[c.real.Build] = c
			}
		}
		for _, c := range children {
			newer := newest[c.real.Build]
			if newer != nil && c.hasKnownRevision() && c.isRelabelled() && c.real.Compare(newer.real) < 0 {
				newerOf[c] = newer
			}
		}
	}
	return newerOf
}

func oldCloneWarning(old, newer *child) *Problem {
	return &Problem{CauseOldClone, fmt.Sprintf("the image has an old clone of %s beside the newer %s, and hosts that pick the clone get the old content", old.real, newer.real)}
}

// hasKnownRevision reports whether c states a revision, and nothing in its config contradicts that version or its platform.
func (c *child) hasKnownRevision() bool {
	return c.real == c.stated && c.real.HasRevision && !c.wrongPlatform
}

// isRelabelled reports whether c is a clone, or is labelled with another build than its real one.
// The second case includes a clone whose original was removed.
func (c *child) isRelabelled() bool {
	return c.isClone || (c.version.Build != 0 && c.version.Build != c.real.Build)
}

// renewClones makes each old clone again from the newer original, under the same label.
func (r *rewriter) renewClones() error {
	if !r.opts.clones() {
		return nil
	}
	tree := r.tree()
	newerOf, err := r.clonesToRenew(tree)
	if err != nil || len(newerOf) == 0 {
		return err
	}
	builder := cloneBuilder{indexOnly: r.opts.IndexOnly}
	replacements := map[*entry]*entry{}
	var moved []*entry
	for _, old := range tree.all {
		newer := newerOf[old]
		if newer == nil {
			continue
		}
		pc := plannedClone{newer, versionOf(old.platform().OSVersion)}
		clone, err := builder.build(pc)
		if err != nil {
			return fmt.Errorf("cloning %s: %w", newer.desc.Digest, err)
		}
		r.plan.Renewed = append(r.plan.Renewed, Clone{newer.architecture, newer.version, pc.to, clone.desc.Digest})
		// A clone keeps its position, because the position decides what some runtimes pick.
		// But an index-only clone must come after its original, because the first entry
		// for a digest counts as the original. If it would come before, it moves to the end.
		if !r.opts.IndexOnly || slices.Compare(newer.path, old.path) < 0 {
			replacements[old.entry] = clone
		} else {
			replacements[old.entry] = nil
			moved = append(moved, clone)
		}
	}
	after, err := r.root.replacing(replacements)
	if err != nil {
		return err
	}
	if _, err := r.replaceRoot(after); err != nil {
		return err
	}
	return r.setEntries(slices.Concat(r.root.node.entries, moved))
}

// clonesToRenew returns the result of oldClones, without the clones that must stay as they are.
func (r *rewriter) clonesToRenew(tree *childTree) (map[*child]*child, error) {
	newerOf := tree.oldClones()
	without := map[*entry]*entry{}
	for old := range newerOf {
		if r.mayRenew(old) {
			without[old.entry] = nil
		} else {
			delete(newerOf, old)
		}
	}
	if len(newerOf) == 0 {
		return nil, nil
	}
	// Plan the clones for the image without the old ones, to see which of them would come back.
	// That happens if the options ask for the old revision, and such a clone must stay.
	root, err := r.root.replacing(without)
	if err != nil {
		return nil, err
	}
	trial := rewriter{opts: r.opts}
	rest := newChildTree(root)
	chosen := trial.selectByRules(rest)
	trial.selectForHosts(rest, chosen)
	for old := range newerOf {
		sameClone := func(pc plannedClone) bool { return pc.to.Build == old.listedBuild() && pc.from.real == old.real }
		if slices.ContainsFunc(chosen[old.architecture], sameClone) {
			delete(newerOf, old)
			r.keptOldClone = true
		}
	}
	return newerOf, nil
}

// mayRenew reports whether a relabelled child is a clone, and not an image that the user wants as it is.
func (r *rewriter) mayRenew(old *child) bool {
	build := old.listedBuild()
	switch {
	case build == 0 && !old.unlabelled():
		return false // Its label is malformed, so a new clone could not keep it.
	case old.isClone:
		return true
	case r.soleImages[old.node.config.Digest]:
		return false // The user named this image as a source of the assembly.
	case slices.ContainsFunc(r.opts.Map, func(rule Rule) bool { return rule.From.Build == build }):
		return false // A rule makes clones from this build.
	case old.config.original != "":
		return true // It is a clone whose original was replaced by the newer revision.
	}
	// Nothing marks it as a clone, so it counts as one only if the options would make one in its place.
	sameRule := func(rule Rule) bool { return rule.To.Build == build && rule.From.Build == old.real.Build }
	sameHost := func(host platform.Host) bool { return host.Build == build }
	asked := slices.ContainsFunc(r.opts.Map, sameRule) || slices.ContainsFunc(r.opts.Hosts, sameHost)
	return asked && !r.opts.Isolation.Starts(build, old.real.Build).Fails()
}
