package kube

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/platform"
)

const hyperVHandler = "runhcs-wcow-hypervisor"

// A scheduler finds the nodes that workloads may land on.
type scheduler struct {
	*Cluster
	nodes          []*Node
	hyperVClasses  []string
	upgrades       []platform.Upgrade
	missingClasses []string            // those of hyperVClasses that are used and not in the input
	taints         []corev1.Taint      // the distinct taints of all the nodes
	known          map[string][]*Node  // the results of nodesFor, by keyOf
	tolerated      map[string]taintSet // the results of toleratedBy, by tolerations
}

func newScheduler(c *Cluster, opts Options) *scheduler {
	s := &scheduler{Cluster: c, nodes: c.allNodes(opts), hyperVClasses: opts.HyperVClasses, upgrades: opts.Upgrades}
	s.known = map[string][]*Node{}
	s.tolerated = map[string]taintSet{}
	for _, node := range s.nodes {
		s.taints = append(s.taints, node.object.Spec.Taints...)
	}
	s.taints = ordered.Distinct(s.taints)
	return s
}

// A placement is what a pod demands of a node. The fields are exported because keyOf encodes them as JSON.
type placement struct {
	NodeName    string
	Selector    map[string]string
	Affinity    *corev1.NodeSelector
	Tolerations []corev1.Toleration `json:"-"`
}

func placementOf(spec *podSpec) placement {
	return placement{spec.NodeName, stringMap(spec.NodeSelector), spec.Affinity.NodeAffinity.Required, spec.Tolerations}
}

// place sets the workload's isolation and nodes, from its template as it was
// written and as admission leaves it.
func (s *scheduler) place(w *Workload, template, admitted *podSpec) {
	w.placement = placementOf(admitted)
	name := admitted.RuntimeClassName
	class := s.classes[name]
	handler := name // the best guess if the class is not in the input
	rejected := false
	if class != nil {
		handler = class.Handler
		w.placement.Tolerations = slices.Concat(w.placement.Tolerations, class.Scheduling.Tolerations)
		for key, value := range class.Scheduling.NodeSelector {
			if own, ok := w.placement.Selector[key]; ok && own != string(value) {
				rejected = true // admission rejects a pod whose selector conflicts with that of its class
			} else {
				w.placement.Selector[key] = string(value)
			}
		}
	}
	switch {
	case admitted.hostProcess():
		w.Isolation = platform.HostProcess
	case strings.HasPrefix(handler, hyperVHandler) || (name != "" && slices.Contains(s.hyperVClasses, name)):
		w.Isolation = platform.HyperV
	}
	// A Plan is HostProcess only where it lands on Windows, so its isolation does not ask for Windows.
	isolationNeedsWindows := w.Isolation != platform.Process && w.Kind != kindPlan
	w.WantsWindows = w.OS == corev1.Windows || isolationNeedsWindows || w.placement.wantsWindows()

	demands := []placement{w.placement}
	if w.Kind.Kind == daemonSet {
		// The DaemonSet controller chooses nodes before admission, and the scheduler after it.
		demands = append(demands, placementOf(template))
	}
	if !rejected {
		w.Nodes = s.nodesFor(demands, w.WantsWindows)
	}
	leavesNoNode := func(u platform.Upgrade) bool {
		return !slices.ContainsFunc(w.Nodes, func(node *Node) bool { return node.Host.Build >= u.Build })
	}
	w.NoNodeAfterUpgrade = w.WantsWindows && len(w.Nodes) > 0 && slices.ContainsFunc(s.upgrades, leavesNoNode)
	if w.NoNodeAfterUpgrade {
		w.Nodes = union([][]*Node{w.Nodes, s.upgradedNodesFor(demands)})
	}
	switch {
	case name == "" || class != nil:
		// No RuntimeClass is missing.
	case slices.Contains(s.hyperVClasses, name):
		s.missingClasses = append(s.missingClasses, name)
	default:
		tolerant := w.placement
		tolerant.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} // the missing class may add any toleration
		if w.WantsWindows || len(s.nodesFor([]placement{tolerant}, false)) > 0 {
			w.MissingClass = name
		}
	}
}

// upgradedNodesFor returns the upgraded nodes that meet the demands. It ignores any demand on the build label.
func (s *scheduler) upgradedNodesFor(demands []placement) []*Node {
	var relaxed []placement
	for _, p := range demands {
		relaxed = append(relaxed, p.without(corev1.LabelWindowsBuild))
	}
	return slices.DeleteFunc(slices.Clone(s.nodesFor(relaxed, true)), func(node *Node) bool { return !node.Host.Upgrade })
}

// nodesFor returns the nodes that meet all the demands.
func (s *scheduler) nodesFor(demands []placement, wantsWindows bool) []*Node {
	key := s.keyOf(demands, wantsWindows)
	nodes, ok := s.known[key]
	if ok {
		return nodes
	}
	nodes = s.nodes
	if name := demands[0].NodeName; name != "" {
		nodes = s.named(name, wantsWindows)
		demands = demands[1:] // nodeName bypasses the scheduler
	}
	for _, p := range demands {
		exact, standard := p.matcher(), p.only(isStandardLabel).matcher()
		repels := func(t corev1.Taint) bool { return !p.tolerates(t) }
		var fitting []*Node
		for _, node := range nodes {
			matches := exact
			if node.Assumed {
				matches = standard // an assumed node matches any label that is not a standard one
			}
			if matches(node.object) && !slices.ContainsFunc(node.object.Spec.Taints, repels) {
				fitting = append(fitting, node)
			}
		}
		nodes = fitting
	}
	s.known[key] = nodes
	return nodes
}

// keyOf returns the same key for workloads that can share one list of nodes. In place of the tolerations,
// the key has the cluster's taints that they tolerate. A toleration of any other taint changes nothing.
func (s *scheduler) keyOf(demands []placement, wantsWindows bool) string {
	key, _ := json.Marshal(demands) // values that were decoded from JSON always encode
	key = strconv.AppendBool(key, wantsWindows)
	for _, p := range demands {
		taints := s.toleratedBy(p)
		key = append(key, taints[:]...)
	}
	return string(key)
}

// A taintSet is the hash of some positions in scheduler.taints. A hash stays short where each node has a taint of its own.
type taintSet [sha256.Size]byte

func (s *scheduler) toleratedBy(p placement) taintSet {
	tolerations, _ := json.Marshal(p.Tolerations)
	set, known := s.tolerated[string(tolerations)]
	if !known {
		var positions []byte
		for i, taint := range s.taints {
			if p.tolerates(taint) {
				positions = binary.AppendVarint(positions, int64(i))
			}
		}
		set = sha256.Sum256(positions)
		s.tolerated[string(tolerations)] = set
	}
	return set
}

// named returns the nodes of a name. For a pod that wants Windows, the added
// hosts stand in for a node that is not in the input.
func (s *scheduler) named(name string, wantsWindows bool) []*Node {
	var named, assumed []*Node
	for _, node := range s.nodes {
		if node.Assumed {
			assumed = append(assumed, node)
		} else if node.Name == name {
			named = append(named, node)
		}
	}
	if named == nil && wantsWindows && !s.otherNodes[name] {
		return assumed
	}
	return named
}

func (p placement) tolerates(taint corev1.Taint) bool {
	return corev1helpers.TolerationsTolerateTaint(klog.Logger{}, p.Tolerations, &taint, true)
}

// matcher returns the scheduler's test of the selector and the affinity.
func (p placement) matcher() func(*corev1.Node) bool {
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: corev1.PodSpec{
		NodeSelector: p.Selector,
		Affinity:     &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: p.Affinity}},
	}})
	return func(node *corev1.Node) bool {
		matches, _ := required.Match(node) // to the scheduler too, an invalid term matches nothing
		return matches
	}
}

// only returns the placement with only the demands on the labels that keep accepts. It also drops the demands on fields.
func (p placement) only(keep func(label string) bool) placement {
	p.Selector = maps.Clone(p.Selector)
	maps.DeleteFunc(p.Selector, func(key, _ string) bool { return !keep(key) })
	if p.Affinity == nil {
		return p
	}
	p.Affinity = p.Affinity.DeepCopy()
	for i, term := range p.Affinity.NodeSelectorTerms {
		if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			continue // an empty term matches nothing
		}
		kept := slices.DeleteFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return !keep(r.Key) })
		if len(kept) == 0 {
			// This term now matches every node, and one matching term satisfies the affinity.
			p.Affinity = nil
			break
		}
		p.Affinity.NodeSelectorTerms[i] = corev1.NodeSelectorTerm{MatchExpressions: kept}
	}
	return p
}

// without returns the placement with its demands on one label left out.
func (p placement) without(label string) placement {
	return p.only(func(other string) bool { return other != label })
}

func isOSLabel(label string) bool { return label == corev1.LabelOSStable || label == labelOSBeta }

func isStandardLabel(label string) bool {
	return isOSLabel(label) || label == corev1.LabelArchStable || label == labelArchBeta || label == corev1.LabelWindowsBuild
}

// wantsWindows reports whether the placement admits a Windows node and no Linux node.
func (p placement) wantsWindows() bool {
	// "Windows" with a capital letter matches no node, and still shows what was meant.
	if strings.EqualFold(cmp.Or(p.Selector[corev1.LabelOSStable], p.Selector[labelOSBeta]), string(corev1.Windows)) {
		return true
	}
	system := func(name corev1.OSName) *corev1.Node {
		return labelledNode(map[string]string{corev1.LabelOSStable: string(name), labelOSBeta: string(name)})
	}
	isSystemLabel := func(label string) bool { return isOSLabel(label) || label == corev1.LabelWindowsBuild }
	admitsWindows := p.only(isOSLabel).matcher()(system(corev1.Windows))
	if !admitsWindows {
		return false
	}
	// A demand for a Windows build excludes Linux nodes too.
	admitsLinux := p.only(isSystemLabel).matcher()(system(corev1.Linux))
	return !admitsLinux
}
