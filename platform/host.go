package platform

import (
	"fmt"
	"slices"
	"strings"
)

const windows11 = "win11"

// Host is a Windows machine, or a kind of machine, that is to run an image.
type Host struct {
	Build Build
	// Architecture is a GOARCH name. Empty means every Windows architecture
	// of the image in a rewrite, and amd64 in a check.
	Architecture string
	// Runtimes are those that the host may be running. Empty means all of [Runtimes].
	Runtimes []Runtime
	// Node names the host in messages. It may be empty.
	Node string
	// Group is set on the hosts that came from one word such as "win11". A
	// rewrite succeeds if at least one host of a group can run the result.
	Group string
	// Upgrade is set on a host as it will be after an [Upgrade].
	Upgrade bool
	// Nodes names every node that the host stands for, after [MergeHosts].
	// Node is then the first of them. Copies of the host share the slice.
	Nodes []string
}

// NodeNames returns Nodes if it is set, and else Node alone. A host that is
// not a node has one empty name.
func (h Host) NodeNames() []string {
	if len(h.Nodes) > 0 {
		return h.Nodes
	}
	return []string{h.Node}
}

// MergeHosts joins the nodes that differ only in name into one host each, in
// the order of first appearance. Plans and checks have one result for each
// host, so for a large cluster they are much smaller on the merged hosts.
func MergeHosts(hosts []Host) []Host {
	type key struct {
		build                         Build
		architecture, runtimes, group string
		upgrade, isNode               bool
	}
	type member struct {
		position int
		name     string
	}
	var merged []Host
	positions := map[key]int{}
	seen := map[member]bool{}
	for _, host := range hosts {
		names := host.NodeNames()
		isNode := names[0] != ""
		k := key{host.Build, host.Architecture, runtimesKey(host.Runtimes), host.Group, host.Upgrade, isNode}
		at, ok := positions[k]
		if !ok {
			at = len(merged)
			positions[k] = at
			host.Node = names[0]
			host.Nodes = nil
			merged = append(merged, host)
		}
		for _, name := range names {
			if k.isNode && !seen[member{at, name}] {
				seen[member{at, name}] = true
				merged[at].Nodes = append(merged[at].Nodes, name)
			}
		}
	}
	return merged
}

// runtimesKey is a map key for a list of runtimes.
func runtimesKey(runtimes []Runtime) string {
	var key strings.Builder
	for _, r := range runtimes {
		key.WriteString(r.describe() + ",")
	}
	return key.String()
}

// ParseHosts reads one build as [ParseVersion] does, or "win11", which stands
// for every Windows 11 build in [Releases].
func ParseHosts(s string) ([]Host, error) {
	text := strings.TrimSpace(s)
	if !strings.EqualFold(text, windows11) {
		v, err := ParseVersion(s)
		if err != nil {
			// The error for an ambiguous name lists the choices already.
			if !isAmbiguous(strings.ToLower(text)) {
				err = fmt.Errorf("%w, or %s for every Windows 11", err, windows11)
			}
			return nil, err
		}
		return []Host{{Build: v.Build}}, nil
	}
	var hosts []Host
	for _, release := range releases {
		if slices.ContainsFunc(release.Names, func(name string) bool { return strings.HasPrefix(name, windows11+"-") }) {
			hosts = append(hosts, Host{Build: release.Build, Group: windows11})
		}
	}
	return hosts, nil
}
