package manifest

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/containerd/platforms"

	"github.com/winmirror/winmirror/internal/hostlist"
	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/platform"
)

// maxListItems is the number of items that one message names.
const maxListItems = 20

// list joins the distinct items as in a sentence: "a, b and c".
func list(items []string, conjunction string) string {
	items = ordered.Distinct(items)
	if more := len(items) - maxListItems; more > 0 {
		items = append(items[:maxListItems], fmt.Sprintf("%d more", more))
	}
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return fmt.Sprintf("%s %s %s", strings.Join(items[:len(items)-1], ", "), conjunction, items[len(items)-1])
}

func toStrings[T fmt.Stringer](values []T) []string {
	out := make([]string, len(values))
	for i, value := range values {
		out[i] = value.String()
	}
	return out
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func describeHosts(hosts []platform.Host) string {
	return strings.Join(hostlist.Describe(hosts...), "; ")
}

func isolationName(isolation platform.Isolation) string {
	if isolation == platform.HyperV {
		return "Hyper-V isolation"
	}
	return isolation.String() + " isolation"
}

// label is the os.version that a runtime sees on c.
func (c *child) label() string {
	if version := c.platform().OSVersion; version != "" {
		return version
	}
	return "no os.version"
}

func undocumentedMessage(real, host platform.Build, isolation platform.Isolation) string {
	if real == 0 {
		return "the image does not say which Windows it was built for, so it may not start"
	}
	return fmt.Sprintf("Microsoft does not document whether a %s image starts on %s under %s", real, host, isolationName(isolation))
}

func wrongPlatformMessage(c *child) string {
	p := c.config.platform
	return fmt.Sprintf("its entry says %s/%s but its config says %s", windows, c.architecture, path.Join(p.OS, p.Architecture))
}

func noWindowsMessage(tree *childTree) string {
	return "the image has no Windows child, only " + describePlatforms(tree.root.entry)
}

func describePlatforms(root *entry) string {
	var names []string
	root.walk(func(e *entry) {
		if p := e.platform(); p.OS != "" && !e.isAttestation() {
			name := platforms.Format(p)
			if version := e.osVersion(); version != "" {
				name += ":" + version
			}
			names = append(names, name)
		}
	})
	if len(names) == 0 {
		return "content without a platform"
	}
	return list(names, "and")
}

func describeBuilds(tree *childTree) string {
	var names []string
	for _, c := range tree.all {
		switch {
		case !c.isWindows():
		case c.version.Build == 0 && c.real.Build != 0 && !c.isClone:
			names = append(names, fmt.Sprintf("a %s child that is not labelled with its build", c.real.Build))
		case c.version.Build == 0:
			names = append(names, "a child of no known build")
		case c.isClone:
			names = append(names, c.version.String()+" (a clone, which is never cloned again)")
		default:
			names = append(names, c.version.String())
		}
	}
	return "the image has " + list(names, "and")
}

func describeRealBuilds(children []*child) string {
	var builds []platform.Build
	for _, c := range children {
		builds = append(builds, c.real.Build)
	}
	slices.Sort(builds)
	return list(toStrings(builds), "or")
}
