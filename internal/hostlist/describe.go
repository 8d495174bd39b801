// Package hostlist describes lists of hosts in words, and applies upgrades to them.
package hostlist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/winmirror/winmirror/platform"
)

// maxNodeNames is the number of nodes that are named for one build.
const maxNodeNames = 20

// Describe describes hosts briefly, with one string for each set of
// runtimes: "22000, 22621 on containerd 1.5.0-1.6.22", or "19044 (node-a,
// node-b) on containerd 1.6.14". It leaves out the architecture where that is
// amd64, and the runtimes where every known runtime is included. Hosts with
// Upgrade set get strings of their own, which end in "after the upgrade".
func Describe(hosts ...platform.Host) []string {
	// A suffix is the text that follows the builds in a line, such as " on containerd 1.6.14".
	type buildInLine struct{ suffix, build string }
	var suffixes []string
	builds := map[string][]string{} // by suffix
	nodes := map[buildInLine][]string{}
	for _, h := range describeEachNode(hosts) {
		build := strings.TrimSuffix(h.build.String()+"/"+h.architecture, "/amd64")
		if builds[h.suffix] == nil {
			suffixes = append(suffixes, h.suffix)
		}
		builds[h.suffix] = append(builds[h.suffix], build)
		if h.node != "" {
			key := buildInLine{h.suffix, build}
			nodes[key] = append(nodes[key], h.node)
		}
	}

	lines := make([]string, len(suffixes))
	for i, suffix := range suffixes {
		names := slices.Compact(builds[suffix])
		for j, build := range names {
			names[j] += nodeList(nodes[buildInLine{suffix, build}])
		}
		lines[i] = strings.Join(names, ", ") + suffix
	}
	return lines
}

// A nodeKey identifies a node, or a build where node is empty.
type nodeKey struct {
	build              platform.Build
	architecture, node string
	upgrade            bool
}

type describedNode struct {
	nodeKey
	suffix string // the text that follows the build
}

// describeEachNode collects the runtimes of each node, and sorts the nodes.
func describeEachNode(hosts []platform.Host) []describedNode {
	// Nodes with the same runtimes share one set, so that a cluster needs only a few.
	type runtimeSet struct {
		runtimes []platform.Runtime
		text     func() string
	}
	sets := map[nodeKey]*runtimeSet{}
	all := platform.Runtimes()
	allText := platform.DescribeRuntimes(all...)
	extend := func(set *runtimeSet, runtimes []platform.Runtime) *runtimeSet {
		if len(runtimes) == 0 {
			runtimes = all
		}
		if set != nil {
			runtimes = slices.Concat(set.runtimes, runtimes)
		}
		return &runtimeSet{runtimes, sync.OnceValue(func() string {
			if ranges := platform.DescribeRuntimes(runtimes...); !slices.Equal(ranges, allText) {
				return " on " + strings.Join(ranges, ", ")
			}
			return ""
		})}
	}
	for _, host := range hosts {
		extended := map[*runtimeSet]*runtimeSet{}
		for _, name := range host.NodeNames() {
			key := nodeKey{host.Build, cmp.Or(host.Architecture, "amd64"), name, host.Upgrade}
			old := sets[key]
			if extended[old] == nil {
				extended[old] = extend(old, host.Runtimes)
			}
			sets[key] = extended[old]
		}
	}

	nodes := make([]describedNode, 0, len(sets))
	for key, set := range sets {
		suffix := set.text()
		if key.upgrade {
			suffix += " after the upgrade"
		}
		nodes = append(nodes, describedNode{key, suffix})
	}
	slices.SortFunc(nodes, func(a, b describedNode) int {
		return cmp.Or(
			cmp.Compare(a.build, b.build),
			cmp.Compare(a.architecture, b.architecture),
			cmp.Compare(a.node, b.node),
			cmp.Compare(a.suffix, b.suffix))
	})
	return nodes
}

func nodeList(nodes []string) string {
	switch {
	case len(nodes) == 0:
		return ""
	case len(nodes) > maxNodeNames:
		return fmt.Sprintf(" (%s and %d more)", strings.Join(nodes[:maxNodeNames], ", "), len(nodes)-maxNodeNames)
	}
	return " (" + strings.Join(nodes, ", ") + ")"
}
