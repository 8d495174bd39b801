package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

// A nodeIndex groups nodes that get the same verdicts, so that the work for a workload
// depends on the kinds of node and not on their number.
type nodeIndex struct {
	// machines are the distinct hosts, each with one runtime. Other types refer to a machine by its index here.
	// machines[:presentMachines] are the nodes of today. The rest exist only after Windows 11 has updated itself.
	machines        []platform.Host
	presentMachines int
	groups          []*nodeGroup
	groupOf         map[*kube.Node]*nodeGroup
	positions       map[*kube.Node]int // in the inventory

	// These maps cache the results of lacking, groupsOf and within.
	withoutImage map[imageOnNodes][]*kube.Node
	groupLists   map[listID][]*nodeGroup
	subsets      map[subsetID][]*kube.Node
}

// A nodeGroup is the nodes with one version of Windows, architecture, runtime and pause image.
type nodeGroup struct {
	position int
	machines []int // several where the runtime is not known
	// laterMachines are what the nodes become when Windows 11 updates itself.
	laterMachines []int
	version       platform.Version // zero where the revision is not known
	pause         kube.Pause
	hasPause      bool // the nodes list their pause image
	docker        bool // known to run Docker with its classic image store
	assumed       bool // see kube.Node.Assumed
	nodes         []*kube.Node
}

// A listID identifies a slice of nodes. Most workloads share a few slices.
type listID struct {
	first  **kube.Node
	length int
}

type subsetID struct {
	listID
	groups string
}

func idOf(nodes []*kube.Node) listID {
	if len(nodes) == 0 {
		return listID{}
	}
	return listID{&nodes[0], len(nodes)}
}

func newNodeIndex(nodes []*kube.Node) *nodeIndex {
	x := &nodeIndex{
		groupOf: map[*kube.Node]*nodeGroup{}, positions: map[*kube.Node]int{},
		withoutImage: map[imageOnNodes][]*kube.Node{}, groupLists: map[listID][]*nodeGroup{}, subsets: map[subsetID][]*kube.Node{},
	}
	groups := map[string]*nodeGroup{}
	for i, node := range nodes {
		group := &nodeGroup{
			position: len(x.groups), machines: x.machinesOf(node.Host), version: node.Version,
			pause: node.Pause, hasPause: node.HasImage(node.Pause.Image), assumed: node.Assumed,
		}
		key := fmt.Sprint(group.machines, group.version, group.pause.Image, group.hasPause, group.assumed, node.LaterBuilds())
		if groups[key] == nil {
			group.docker = !slices.ContainsFunc(group.machines, func(m int) bool {
				name, _, _ := strings.Cut(x.machines[m].Runtimes[0].String(), ":")
				return name != "docker"
			})
			groups[key] = group
			x.groups = append(x.groups, group)
		}
		group = groups[key]
		group.nodes = append(group.nodes, node)
		x.groupOf[node] = group
		x.positions[node] = i
	}

	x.presentMachines = len(x.machines)
	for _, group := range x.groups {
		host := group.nodes[0].Host
		for _, build := range group.nodes[0].LaterBuilds() {
			host.Build = build
			group.laterMachines = append(group.laterMachines, x.machinesOf(host)...)
		}
	}
	return x
}

// machinesOf returns the index in x.machines for each runtime that the host may have. It adds the machines that are new.
func (x *nodeIndex) machinesOf(host platform.Host) (positions []int) {
	runtimes := host.Runtimes
	if len(runtimes) == 0 {
		runtimes = platform.Runtimes()
	}
	for _, runtime := range runtimes {
		at := slices.IndexFunc(x.machines, func(m platform.Host) bool {
			return m.Build == host.Build && m.Architecture == host.Architecture && m.Runtimes[0] == runtime && m.Upgrade == host.Upgrade
		})
		if at < 0 {
			at = len(x.machines)
			x.machines = append(x.machines, platform.Host{Build: host.Build, Architecture: host.Architecture, Runtimes: []platform.Runtime{runtime}, Upgrade: host.Upgrade})
		}
		positions = append(positions, at)
	}
	return positions
}

// groupsOf returns the groups that the nodes belong to.
func (x *nodeIndex) groupsOf(nodes []*kube.Node) []*nodeGroup {
	groups, ok := x.groupLists[idOf(nodes)]
	if !ok {
		present := make([]bool, len(x.groups))
		for _, node := range nodes {
			if group := x.groupOf[node]; !present[group.position] {
				present[group.position] = true
				groups = append(groups, group)
			}
		}
		x.groupLists[idOf(nodes)] = groups
	}
	return groups
}

// within returns those of the nodes that are in one of the groups.
func (x *nodeIndex) within(nodes []*kube.Node, groups map[*nodeGroup]bool) []*kube.Node {
	if len(groups) == len(x.groupsOf(nodes)) {
		return nodes
	}
	wanted := make([]byte, len(x.groups))
	for group := range groups {
		wanted[group.position] = 1
	}
	id := subsetID{idOf(nodes), string(wanted)}
	if x.subsets[id] == nil {
		for _, node := range nodes {
			if wanted[x.groupOf[node].position] == 1 {
				x.subsets[id] = append(x.subsets[id], node)
			}
		}
	}
	return x.subsets[id]
}

type imageOnNodes struct {
	listID
	image string
}

// lacking returns the container's nodes that do not list its image.
func (x *nodeIndex) lacking(c kube.Container) []*kube.Node {
	key := imageOnNodes{idOf(c.Nodes), c.Image}
	nodes, known := x.withoutImage[key]
	if !known {
		nodes = slices.DeleteFunc(slices.Clone(c.Nodes), func(node *kube.Node) bool { return node.HasImage(c.Image) })
		x.withoutImage[key] = nodes
	}
	return nodes
}

// allHave reports whether all the container's nodes list its image.
func (x *nodeIndex) allHave(c kube.Container) bool { return len(x.lacking(c)) == 0 }

// A hostSet collects the nodes and the machines that have a problem.
type hostSet struct {
	lists    map[listID][]*kube.Node
	machines map[int]bool
}

func newHostSet() hostSet { return hostSet{map[listID][]*kube.Node{}, map[int]bool{}} }

func (set hostSet) add(f Finding) {
	set.lists[idOf(f.Nodes)] = f.Nodes
	for _, m := range f.machines {
		set.machines[m] = true
	}
}

func nodeSet(lists map[listID][]*kube.Node) map[*kube.Node]bool {
	nodes := map[*kube.Node]bool{}
	for _, list := range lists {
		for _, node := range list {
			nodes[node] = true
		}
	}
	return nodes
}

// hosts returns a host for each machine of the set, with the names of its nodes.
// Assumed nodes have no name, and get a separate host.
func (x *nodeIndex) hosts(set hostSet) []platform.Host {
	names := map[int][]string{}
	for node := range nodeSet(set.lists) {
		for _, m := range x.groupOf[node].machines {
			if set.machines[m] {
				names[m] = append(names[m], node.Host.Node)
			}
		}
	}
	var hosts []platform.Host
	for _, m := range slices.Sorted(maps.Keys(names)) {
		slices.Sort(names[m])
		named := slices.Compact(names[m])
		host := x.machines[m]
		if named[0] == "" { // the empty name sorts first
			hosts = append(hosts, host)
			named = named[1:]
		}
		if len(named) > 0 {
			host.Node, host.Nodes = named[0], named
			hosts = append(hosts, host)
		}
	}
	return hosts
}
