package kube

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winmirror/winmirror/platform"
)

// Workload is an object that runs pods, such as a Deployment. A Pod or a
// ReplicaSet counts as part of its top owner, which may be of any kind.
type Workload struct {
	Kind            schema.GroupKind
	Namespace, Name string
	// Origin is the object that has the workload's template.
	Origin Origin
	// Isolation is how its pods run on Windows.
	Isolation platform.Isolation
	// OS is spec.os.name, which only the kubelet checks. It may be empty.
	OS corev1.OSName
	// WantsWindows is set where the workload asks for Windows: by spec.os.name,
	// its selector, its affinity or its isolation.
	WantsWindows bool
	// Nodes are the Windows nodes that it may land on.
	Nodes      []*Node
	Containers []Container
	// ServiceAccount and PullSecrets name objects in the workload's namespace.
	ServiceAccount string
	PullSecrets    []string
	// StuckPods are a StatefulSet's pods of an old revision that are on a Windows
	// node and not ready. Its controller waits for such a pod, and does not replace it.
	StuckPods []*Workload
	// MissingClass names a RuntimeClass that the input lacks, and that may change
	// the workload's isolation or its Windows nodes.
	MissingClass string
	// NoNodeAfterUpgrade is set where the workload selects a build that an upgrade takes away.
	// Its Nodes then include the upgraded nodes that it lands on once it selects their build.
	NoNodeAfterUpgrade bool
	// UnknownKind is set for an object that asks for Windows, and is not of one of [Kinds].
	// It has no nodes and no containers, because only its controller knows them.
	UnknownKind bool
	// Failures are what the cluster has observed in the workload's pods.
	Failures []Failure

	placement placement
}

// Container is an ordinary, init or ephemeral container of a workload, or an image volume.
type Container struct {
	Name string
	// Image is as it was written.
	Image      string
	PullPolicy corev1.PullPolicy
	// Origin is the object that names the image: the workload, or one of its pods.
	Origin Origin
	// Volume is set for an image volume, which is pulled and never started.
	Volume bool
	// Nodes are the workload's nodes that may have to run the container.
	Nodes []*Node
	// Injected is set where only the pods have the container, and not the template.
	Injected bool
	// Unversioned is set where the controller has yet to choose the image: the
	// tag of a Plan, or the image that a trigger gives to a DeploymentConfig.
	Unversioned bool
}

// String returns "Deployment shop/web", or "Deployment web" without a namespace.
func (w *Workload) String() string { return describeObject(w.Kind.Kind, w.Namespace, w.Name) }

// PodSpecPath returns the keys that lead to the pod spec in an object of the
// workload's kind. It is nil for a Plan, and for a kind that is not one of [Kinds].
func (w *Workload) PodSpecPath() []string {
	if path := workloadKindOf(w.Kind).podSpec; path != "" {
		return strings.Split(path, ".")
	}
	return nil
}

// Tolerates reports whether the workload may land on a node in spite of a taint.
func (w *Workload) Tolerates(taint corev1.Taint) bool {
	return w.HasNodeName() || w.placement.tolerates(taint)
}

// HasNodeName reports whether the pods name their node, and so bypass the scheduler.
func (w *Workload) HasNodeName() bool { return w.placement.NodeName != "" }

func (s *scheduler) workloads(families []family) []*Workload {
	type key struct {
		objectID
		isolation platform.Isolation
		os        corev1.OSName
	}
	var all []*Workload
	byOwner := map[key]*Workload{}
	for _, f := range families {
		w := s.workload(f)
		isPodOrReplicaSet := f.kind == kindPod || f.kind == kindReplicaSet
		if isPodOrReplicaSet && f.owner != (objectID{}) && f.owner.kind != kindPod {
			// The owner is a custom resource, or was not in the input.
			w.Kind, w.Name = f.owner.kind, f.owner.name
			k := key{f.owner, w.Isolation, w.OS}
			if first := byOwner[k]; first != nil {
				first.merge(w)
				continue
			}
			byOwner[k] = w
		}
		all = append(all, w)
	}
	for _, w := range byOwner {
		w.compact()
	}
	return all
}

func (s *scheduler) workload(f family) *Workload {
	spec := f.admitted()
	w := &Workload{
		Kind:           f.kind,
		Namespace:      f.namespace,
		Name:           f.name,
		Origin:         f.origin(),
		OS:             corev1.OSName(strings.ToLower(string(spec.OS.Name))),
		ServiceAccount: cmp.Or(spec.ServiceAccountName, spec.ServiceAccount, "default"),
	}
	for _, secret := range spec.ImagePullSecrets {
		w.PullSecrets = append(w.PullSecrets, secret.Name)
	}
	s.place(w, &f.spec, &spec)
	for _, o := range f.stuck {
		if pod := s.workload(family{object: o}); len(pod.Nodes) > 0 {
			w.StuckPods = append(w.StuckPods, pod)
		}
	}

	for _, pod := range f.allPods {
		w.Failures = append(w.Failures, s.failures(pod)...)
	}
	w.Containers = s.containers(f, w.Nodes)
	return w
}

// containers returns the containers of the family's pods, and then those that only the template has.
// The pods come first because they show what admission added to the template or changed in it.
func (s *scheduler) containers(f family, nodes []*Node) (containers []Container) {
	type key struct{ name, image string }
	inTemplate, inPods := map[string]bool{}, map[string]bool{} // by the container's name
	asWritten := map[key]bool{}                                // the template's containers, with the images that it gives them
	seen := map[key]bool{}
	template := f.spec.images()
	for _, c := range template {
		inTemplate[c.Name] = true
		asWritten[key{c.Name, c.Image}] = true
	}
	add := func(c container, from *object) {
		if seen[key{c.Name, c.Image}] {
			return
		}
		seen[key{c.Name, c.Image}] = true
		if asWritten[key{c.Name, c.Image}] {
			from = f.object
		}
		setByTrigger := f.kind.Kind == "DeploymentConfig" && strings.TrimSpace(c.Image) == ""
		containers = append(containers, Container{
			Name: c.Name, Image: c.Image, PullPolicy: c.pullPolicy(), Origin: from.origin(), Volume: c.volume, Nodes: nodes,
			Injected: !inTemplate[c.Name], Unversioned: setByTrigger || slices.Contains(f.unversioned, c.Name),
		})
	}
	for _, pod := range f.pods {
		images := pod.spec.images()
		if s.otherNodes[pod.spec.NodeName] {
			// An ephemeral container exists only in this pod, and this pod is not on Windows.
			images = pod.spec.lastingImages()
		}
		for _, c := range images {
			inPods[c.Name] = true
			add(c, pod)
		}
	}
	for _, c := range template {
		if !inPods[c.Name] {
			add(c, f.object)
		}
	}
	return containers
}

// admitted returns the template with what admission added to the family's pods.
func (f family) admitted() podSpec {
	spec := f.spec
	if len(f.pods) == 0 {
		return spec
	}
	// Only the selector entries that all the pods share are kept.
	selector := map[string]scalar{}
	maps.Copy(selector, f.pods[0].spec.NodeSelector)
	spec.Tolerations = slices.Clone(spec.Tolerations)
	spec.ImagePullSecrets = slices.Clone(spec.ImagePullSecrets)
	for _, pod := range f.pods {
		maps.DeleteFunc(selector, func(key string, value scalar) bool { return pod.spec.NodeSelector[key] != value })
		spec.RuntimeClassName = cmp.Or(spec.RuntimeClassName, pod.spec.RuntimeClassName)
		for _, toleration := range pod.spec.Tolerations {
			toleration.TolerationSeconds = nil
			if !slices.Contains(spec.Tolerations, toleration) {
				spec.Tolerations = append(spec.Tolerations, toleration)
			}
		}
		for _, secret := range pod.spec.ImagePullSecrets {
			if !slices.Contains(spec.ImagePullSecrets, secret) {
				spec.ImagePullSecrets = append(spec.ImagePullSecrets, secret)
			}
		}
	}
	maps.Copy(selector, spec.NodeSelector)
	spec.NodeSelector = selector
	return spec
}

// merge adds another pod of the same owner. Call compact after the last merge.
func (w *Workload) merge(other *Workload) {
	w.WantsWindows = w.WantsWindows || other.WantsWindows
	w.MissingClass = cmp.Or(w.MissingClass, other.MissingClass)
	w.NoNodeAfterUpgrade = w.NoNodeAfterUpgrade || other.NoNodeAfterUpgrade
	w.Containers = append(w.Containers, other.Containers...)
	w.PullSecrets = append(w.PullSecrets, other.PullSecrets...)
	w.Failures = append(w.Failures, other.Failures...)
}

// compact lists each container and secret once, and collects the containers' nodes.
func (w *Workload) compact() {
	slices.Sort(w.PullSecrets)
	w.PullSecrets = slices.Compact(w.PullSecrets)
	var containers []Container
	var all [][]*Node
	lists := map[[2]string][][]*Node{}
	for _, c := range w.Containers {
		key := [2]string{c.Name, c.Image}
		if lists[key] == nil {
			containers = append(containers, c)
		}
		lists[key] = append(lists[key], c.Nodes)
		all = append(all, c.Nodes)
	}
	for i, c := range containers {
		containers[i].Nodes = union(lists[[2]string{c.Name, c.Image}])
	}
	w.Containers = containers
	w.Nodes = union(append(all, w.Nodes))
}

func union(lists [][]*Node) []*Node {
	set := map[*Node]bool{}
	for _, list := range lists {
		for _, node := range list {
			set[node] = true
		}
	}
	return slices.SortedFunc(maps.Keys(set), func(a, b *Node) int { return a.position - b.position })
}
