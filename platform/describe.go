package platform

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// mostNodes is how many nodes of one build are named.
const mostNodes = 20

// DescribeHosts names hosts in few words, with one string for each set of
// runtimes: "22000, 22621 on containerd 1.5.0-1.6.22", or "19044 (node-a,
// node-b) on containerd 1.6.14". It leaves out the architecture where that is
// amd64, and the runtimes where they are all that there are.
func DescribeHosts(hosts ...Host) []string {
	type machine struct {
		build              Build
		architecture, node string
	}
	runtimes := map[machine][]Runtime{}
	for _, host := range hosts {
		m := machine{host.Build, cmp.Or(host.Architecture, "amd64"), host.Node}
		if len(host.Runtimes) == 0 {
			host.Runtimes = Runtimes()
		}
		runtimes[m] = append(runtimes[m], host.Runtimes...)
	}

	var suffixes []string
	builds, nodes := map[string][]string{}, map[[2]string][]string{} // by suffix, and by suffix and build
	everything := DescribeRuntimes(Runtimes()...)
	for _, m := range slices.SortedFunc(maps.Keys(runtimes), func(a, b machine) int {
		return cmp.Or(cmp.Compare(a.build, b.build), cmp.Compare(a.architecture, b.architecture), cmp.Compare(a.node, b.node))
	}) {
		suffix, build := "", strings.TrimSuffix(m.build.String()+"/"+m.architecture, "/amd64")
		if ranges := DescribeRuntimes(runtimes[m]...); !slices.Equal(ranges, everything) {
			suffix = " on " + strings.Join(ranges, ", ")
		}
		if builds[suffix] == nil {
			suffixes = append(suffixes, suffix)
		}
		builds[suffix] = append(builds[suffix], build)
		if key := [2]string{suffix, build}; m.node != "" {
			nodes[key] = append(nodes[key], m.node)
		}
	}

	lines := make([]string, len(suffixes))
	for i, suffix := range suffixes {
		names := slices.Compact(builds[suffix])
		for j, build := range names {
			names[j] += nodeList(nodes[[2]string{suffix, build}])
		}
		lines[i] = strings.Join(names, ", ") + suffix
	}
	return lines
}

func nodeList(nodes []string) string {
	switch {
	case len(nodes) == 0:
		return ""
	case len(nodes) > mostNodes:
		return fmt.Sprintf(" (%s and %d more)", strings.Join(nodes[:mostNodes], ", "), len(nodes)-mostNodes)
	}
	return " (" + strings.Join(nodes, ", ") + ")"
}

// DescribeRuntimes names the releases that runtimes cover, joining neighbouring
// ranges: "containerd 1.5.0-1.6.22", "containerd 2.3.5+", "docker".
func DescribeRuntimes(runtimes ...Runtime) []string {
	sorted := slices.SortedFunc(slices.Values(runtimes), func(a, b Runtime) int {
		if a.row != b.row {
			return a.row - b.row
		}
		return slices.Compare(a.from[:], b.from[:])
	})
	var ranges []string
	for i := 0; i < len(sorted); {
		joined := sorted[i]
		for ; i < len(sorted) && sorted[i].name() == joined.name() && !joined.until.before(sorted[i].from); i++ {
			if joined.until.before(sorted[i].until) {
				joined.until = sorted[i].until
			}
		}
		ranges = append(ranges, joined.describe())
	}
	return ranges
}

func (r Runtime) describe() string {
	switch {
	case r.from == release{} && r.until == endless:
		return r.name()
	case r.until == endless:
		return fmt.Sprintf("%s %s+", r.name(), r.from)
	case r.until.previous() == r.from.String():
		return fmt.Sprintf("%s %s", r.name(), r.from)
	}
	return fmt.Sprintf("%s %s-%s", r.name(), r.from, r.until.previous())
}
