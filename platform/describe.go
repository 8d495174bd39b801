package platform

import (
	"fmt"
	"slices"
)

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
		touches := func(next Runtime) bool { return next.name() == joined.name() && !joined.until.before(next.from) }
		for i < len(sorted) && touches(sorted[i]) {
			if joined.until.before(sorted[i].until) {
				joined.until = sorted[i].until
			}
			i++
		}
		ranges = append(ranges, joined.describe())
	}
	return ranges
}

func (r Runtime) describe() string {
	switch {
	case r.from == runtimeVersion{} && r.until == unbounded:
		return r.name()
	case r.until == unbounded:
		return fmt.Sprintf("%s %s+", r.name(), r.from)
	case r.until.previous() == r.from.String():
		return fmt.Sprintf("%s %s", r.name(), r.from)
	}
	return fmt.Sprintf("%s %s-%s", r.name(), r.from, r.until.previous())
}
