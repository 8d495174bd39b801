package manifest

import (
	"fmt"
	"slices"

	"github.com/winmirror/winmirror/platform"
)

// obstacle says why no clone makes the image work on h.
func (tree *childTree) obstacle(h hostRuntime, isolation platform.Isolation) Problem {
	children := tree.windows[h.architecture]
	wrongLabels := tree.correctable(h.architecture, isolation)
	switch {
	case len(tree.windows) == 0:
		return Problem{CauseNoWindows, noWindowsMessage(tree)}
	case len(children) == 0:
		return Problem{CauseUnserved, fmt.Sprintf("it has no Windows child for %s, only for %s", h.architecture, list(tree.architectures(), "and"))}
	case len(tree.starting(h, isolation)) == 0:
		return tree.nothingStarts(h, isolation)
	case len(tree.fillable(h.architecture)) > 0:
		return Problem{CauseUnlabelled, "several Windows entries lack os.version, so the runtime cannot tell them apart"}
	case len(wrongLabels) > 0:
		c := wrongLabels[0]
		return Problem{CauseMislabelled, fmt.Sprintf("entry %d (%s) was built for %s, and its label does not say so", c.path[0], c.label(), c.real.Build)}
	case tree.single():
		return Problem{CauseUnserved, "Docker refuses a single manifest whose os.version is newer than the host"}
	}
	if picked := tree.pick(h); picked != nil {
		actual := picked.real.Build.String()
		if picked.wrongPlatform {
			actual = "for another platform"
		}
		return Problem{CauseUnserved, fmt.Sprintf("the runtime prefers entry %d (%s, really %s) to any clone; leave that entry out", picked.path[0], picked.label(), actual)}
	}
	starts := func(c *child) bool { return !h.verdict(c, isolation).Fails() }
	switch {
	case slices.ContainsFunc(tree.cloneable(h.architecture, isolation), starts):
		return Problem{CauseUnserved, "the runtime rejects the variant or os.features of the child that would start, and a clone keeps them"}
	case slices.ContainsFunc(children, func(c *child) bool { return starts(c) && !c.isClone }):
		return Problem{CauseUnserved, "it states no valid os.version, so there is no build to clone, and that runtime does not accept the entry; " +
			"you need a newer runtime or a corrected image, or isolation hostprocess if it is a HostProcess image"}
	}
	return Problem{CauseUnserved, "only clones in it would start, and a clone is never cloned; start from the original image"}
}

// starting returns the children that may start on h, if it picks them.
func (tree *childTree) starting(h hostRuntime, isolation platform.Isolation) []*child {
	return tree.where(h.architecture, func(c *child) bool { return !h.verdict(c, isolation).Fails() })
}

func (tree *childTree) nothingStarts(h hostRuntime, isolation platform.Isolation) Problem {
	children := tree.where(h.architecture, func(c *child) bool { return !c.wrongPlatform })
	if len(children) == 0 { // Every child has the wrong platform, which no isolation can start.
		c := tree.windows[h.architecture][0]
		return Problem{CauseUnserved, fmt.Sprintf("no label helps entry %d, because %s; the publisher must correct the index", c.path[0], wrongPlatformMessage(c))}
	}
	message := fmt.Sprintf("no label helps, because nothing in it (%s) starts there under %s", describeRealBuilds(children), isolationName(isolation))
	if originals := tree.where(h.architecture, func(c *child) bool { return !c.isClone }); len(originals) == 1 && originals[0].unlabelled() {
		return Problem{CauseUnserved, message + "; its only entry has no os.version, which usually marks a HostProcess image: if it is one, use isolation hostprocess"}
	}
	if others := tree.starting(h, platform.HyperV); len(others) > 0 {
		return Problem{CauseNeedsHyperV, fmt.Sprintf("%s; Hyper-V isolation can run %s", message, describeRealBuilds(others))}
	}
	return Problem{CauseUnserved, message + "; you need an image built for that Windows, or a newer host"}
}
