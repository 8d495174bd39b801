package platform

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// A runtimeVersion has the major, minor and patch numbers.
type runtimeVersion [3]int

// unbounded is the end of the range of a runtime's newest rule.
var unbounded = runtimeVersion{math.MaxInt}

func (r runtimeVersion) String() string { return fmt.Sprintf("%d.%d.%d", r[0], r[1], r[2]) }

func (r runtimeVersion) before(other runtimeVersion) bool { return slices.Compare(r[:], other[:]) < 0 }

// previous names the last release before r.
func (r runtimeVersion) previous() string {
	switch {
	case r[2] > 0:
		return runtimeVersion{r[0], r[1], r[2] - 1}.String()
	case r[1] > 0:
		return fmt.Sprintf("%d.%d.x", r[0], r[1]-1)
	}
	return fmt.Sprintf("%d.x", r[0]-1)
}

// Runtime is one release of a container runtime, or a range of releases that
// pick in the same way. Get one from [Runtimes] or [ParseRuntimes]: the zero value is
// not valid. Runtimes can be compared with ==, and stored as text.
type Runtime struct {
	row         int            // the position of its rule in rules
	from, until runtimeVersion // The range includes from, and ends just before until.
}

// Runtimes returns one Runtime for each known way of picking a child. The
// list grows as runtimes change.
func Runtimes() []Runtime {
	all := make([]Runtime, len(rules))
	for i, rule := range rules {
		all[i] = Runtime{row: i, from: rule.from, until: unbounded}
		if i+1 < len(rules) && rules[i+1].runtime == rule.runtime {
			all[i].until = rules[i+1].from
		}
	}
	return all
}

var runtimeSyntax = regexp.MustCompile(`^([a-z-]+)(?::(?://)?v?(\d{1,6})(?:\.(\d{1,6})(?:\.(\d{1,6})(?:[-+~][\w.+~-]*)?)?)?)?$`)

// ParseRuntimes reads NAME[:VERSION], or NAME://VERSION as Kubernetes reports
// it. NAME is containerd, docker (with its classic image store) or
// docker-containerd (Docker with the containerd store).
//
// A whole version gives one Runtime. A partial one, such as containerd:1.6,
// gives one for each rule that those releases use. A version newer than this
// package follows that runtime's newest rule.
func ParseRuntimes(s string) ([]Runtime, error) {
	match := runtimeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(s)))
	if match == nil {
		return nil, unknownRuntime(s)
	}
	from, until := releaseRange(match[2:])
	return runtimesIn(s, match[1], from, until)
}

func unknownRuntime(s string) error {
	return fmt.Errorf("%q is not a known runtime: write containerd, docker or docker-containerd, with an optional version (containerd:1.7.27)", s)
}

// runtimesIn splits a range of releases by rule. s is the text for errors.
func runtimesIn(s, name string, from, until runtimeVersion) ([]Runtime, error) {
	known := slices.DeleteFunc(Runtimes(), func(r Runtime) bool { return r.name() != name })
	if len(known) == 0 {
		return nil, unknownRuntime(s)
	}
	var found []Runtime
	for _, r := range known {
		if r.from.before(from) {
			r.from = from
		}
		if until.before(r.until) {
			r.until = until
		}
		if r.from.before(r.until) {
			found = append(found, r)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("%q is not supported: the oldest known release is %s", s, known[0])
	}
	return found, nil
}

func (r Runtime) name() string { return rules[r.row].runtime }

// String returns the runtime's name and its first release, in a form that
// [ParseRuntimes] reads: containerd:1.6.8.
func (r Runtime) String() string {
	if r.from == (runtimeVersion{}) {
		return r.name()
	}
	return r.name() + ":" + r.from.String()
}

// RunsHyperVPods reports whether Kubernetes can ask the runtime for Hyper-V
// isolation. containerd gained that in 1.7 (containerd/containerd#6862).
func (r Runtime) RunsHyperVPods() bool {
	return r.name() != containerd || !r.from.before(runtimeVersion{1, 7, 0})
}

// Rule says in words which entries the runtime accepts, and which of them it takes.
func (r Runtime) Rule() (accepts, takes string) {
	return rules[r.row].accept.text, rules[r.row].order.text
}
