package kube

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/winmirror/winmirror/platform"
)

const hyperVHandler = "runhcs-wcow-hypervisor"

// A scheduler finds the nodes that workloads may land on.
type scheduler struct {
	*Cluster
	nodes          []*Node
	hyperVClasses  []string
	upgrades       []platform.Upgrade
	missingClasses []string           // those of hyperVClasses that are used and not in the input
	taints         []corev1.Taint     // those of all the nodes, each once
	known          map[string][]*Node // by keyOf
}

func newScheduler(c *Cluster, opts Options) *scheduler {
	s := &scheduler{Cluster: c, nodes: c.allNodes(opts), hyperVClasses: opts.HyperVClasses, upgrades: opts.Upgrades, known: map[string][]*Node{}}
	seen := map[corev1.Taint]bool{}
	for _, node := range s.nodes {
		for _, taint := range node.object.Spec.Taints {
			if !seen[taint] {
				seen[taint] = true
				s.taints = append(s.taints, taint)
			}
		}
	}
	return s
}

// A placement is what a pod demands of a node. The fields are exported for its JSON, which is a map key.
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
	name, rejected := admitted.RuntimeClassName, false
	handler, class := name, s.classes[name]
	if class != nil {
		handler = class.Handler
		w.placement.Tolerations = slices.Concat(w.placement.Tolerations, class.Scheduling.Tolerations)
		for key, value := range class.Scheduling.NodeSelector {
			if own, ok := w.placement.Selector[key]; ok && own != string(value) {
				rejected = true // by admission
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
	// A Plan is HostProcess only where it lands on Windows.
	w.WantsWindows = w.OS == corev1.Windows || (w.Isolation != platform.Process && w.Kind != kindPlan) || w.placement.wantsWindows()

	demands := []placement{w.placement}
	if w.Kind.Kind == daemonSet {
		// The DaemonSet controller chooses nodes before admission, and the scheduler after it.
		demands = append(demands, placementOf(template))
	}
	if !rejected {
		w.Nodes = s.nodesFor(demands, w.WantsWindows)
	}
	w.NoNodeAfterUpgrade = w.WantsWindows && len(w.Nodes) > 0 && slices.ContainsFunc(s.upgrades, func(u platform.Upgrade) bool {
		return !slices.ContainsFunc(w.Nodes, func(node *Node) bool { return node.Host.Build >= u.Build })
	})
	if w.NoNodeAfterUpgrade {
		w.Nodes = union([][]*Node{w.Nodes, s.upgradedNodesFor(demands)})
	}
	switch {
	case name == "" || class != nil:
	case slices.Contains(s.hyperVClasses, name):
		s.missingClasses = append(s.missingClasses, name)
	default:
		tolerant := w.placement
		tolerant.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} // the class may add any
		if w.WantsWindows || len(s.nodesFor([]placement{tolerant}, false)) > 0 {
			w.MissingClass = name
		}
	}
}

// upgradedNodesFor returns the upgraded nodes that meet the demands, apart from those on the build.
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
		var fitting []*Node
		for _, node := range nodes {
			matches := exact
			if node.Assumed {
				matches = standard
			}
			if matches(node.object) && !slices.ContainsFunc(node.object.Spec.Taints, func(t corev1.Taint) bool { return !p.tolerates(t) }) {
				fitting = append(fitting, node)
			}
		}
		nodes = fitting
	}
	s.known[key] = nodes
	return nodes
}

// keyOf is the same for workloads that can share one list of nodes. It has the cluster's taints that
// are tolerated, and not the tolerations, because a toleration of a taint that no node has changes nothing.
func (s *scheduler) keyOf(demands []placement, wantsWindows bool) string {
	key, _ := json.Marshal(demands) // it was decoded from JSON
	key = strconv.AppendBool(key, wantsWindows)
	for _, p := range demands {
		key = append(key, ';')
		for i, taint := range s.taints {
			if p.tolerates(taint) {
				key = fmt.Appendf(key, "%d,", i)
			}
		}
	}
	return string(key)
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

// only returns the placement with its demands on other labels, and on fields, left out.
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
	return p.only(isOSLabel).matcher()(system(corev1.Windows)) && !p.only(isSystemLabel).matcher()(system(corev1.Linux))
}
