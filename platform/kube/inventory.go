package kube

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winmirror/winmirror/platform"
)

// Options adds what the objects of a cluster do not say.
type Options struct {
	// Hosts are added to the cluster's nodes. Such a node has no taint, has the labels for
	// system, architecture and build, and matches a selector on any other label.
	Hosts []platform.Host
	// Upgrades adds each node, and each of Hosts, a second time, as it will be after the upgrade.
	Upgrades []platform.Upgrade
	// PauseImage replaces the pause image that is detected for each node.
	PauseImage string
	// HyperVClasses are RuntimeClasses that run pods under Hyper-V isolation,
	// in addition to those whose handler starts with runhcs-wcow-hypervisor.
	HyperVClasses []string
	// Namespaces keeps only the workloads in these namespaces, and those that name no
	// namespace. An empty list keeps all workloads.
	Namespaces []string
}

func (o Options) keeps(namespace string) bool {
	return len(o.Namespaces) == 0 || namespace == "" || slices.Contains(o.Namespaces, namespace)
}

// Inventory is the Windows nodes and the workloads of a cluster. Its slices
// are shared and must not be modified.
type Inventory struct {
	// Nodes are sorted by name. Upgrades give several nodes of one name.
	Nodes []*Node
	// Workloads are sorted by namespace, name and kind.
	Workloads []*Workload
	// OtherKinds counts the objects that are not judged, although they hold a
	// pod spec. Their kind is not one of [Kinds], and they do not ask for Windows.
	OtherKinds map[schema.GroupKind]int
	// Warnings say what had to be assumed or ignored.
	Warnings []string
}

// Inventory works out where each workload may land. It follows the scheduler on
// node selectors, required node affinity, taints and RuntimeClasses. It ignores
// resources, affinity between pods and temporary taints.
func (c *Cluster) Inventory(opts Options) Inventory {
	s := newScheduler(c, opts)
	objects := slices.DeleteFunc(slices.Clone(c.objects), func(o *object) bool { return !opts.keeps(o.namespace) })
	unjudged, otherKinds := s.otherWorkloads(opts)
	judged := s.workloads(topOwners(objects))
	out := Inventory{Nodes: s.nodes, Workloads: append(judged, unjudged...), OtherKinds: otherKinds}
	slices.SortStableFunc(out.Workloads, func(a, b *Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind.Kind, b.Kind.Kind))
	})
	out.Warnings = slices.Concat(c.warnings, c.runtimeWarnings(), s.classWarnings())
	if c.lacksPods() {
		out.Warnings = append(out.Warnings, "the input has events and no pods, so it does not show which pods are still failing; add the pods")
	}
	return out
}

// Namespaces returns the namespaces that have a workload or another object with a pod spec, in order.
func (c *Cluster) Namespaces() []string {
	var names []string
	for _, o := range c.objects {
		names = append(names, o.namespace)
	}
	for _, o := range c.others {
		names = append(names, o.namespace)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *Cluster) runtimeWarnings() (warnings []string) {
	var runtimes []string
	for _, node := range c.nodes {
		if len(node.Host.Runtimes) == 0 && !slices.Contains(runtimes, node.runtime) {
			runtimes = append(runtimes, node.runtime)
			warnings = append(warnings, fmt.Sprintf("node %s runs %q, which is not a known runtime, so it is checked against every rule", node.Name, node.runtime))
		}
	}
	return warnings
}

func (s *scheduler) classWarnings() (warnings []string) {
	slices.Sort(s.missingClasses)
	for _, name := range slices.Compact(s.missingClasses) {
		warnings = append(warnings, fmt.Sprintf("RuntimeClass %q was not found, so its selector and tolerations are not known", name))
	}
	for _, name := range s.hyperVClasses {
		if s.classes[name] == nil && !slices.Contains(s.missingClasses, name) {
			warnings = append(warnings, fmt.Sprintf("%q is named as a Hyper-V class, but there is no such RuntimeClass and no workload uses it", name))
		}
	}
	return warnings
}
