package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

type objectID struct {
	kind            schema.GroupKind
	namespace, name string
}

// An object is a pod, or something that makes pods.
type object struct {
	objectID
	file  string
	uid   types.UID
	owner objectID // zero for none
	spec  podSpec
	// revision identifies the template. Children that were made from this template have the same revision.
	revision   scalar
	finished   bool
	scaledDown bool
	ready      bool
	trouble    podTrouble
	// unversioned names the containers whose tag a Plan has yet to get from its channel.
	unversioned []string
}

func (o *object) origin() Origin { return Origin{o.file, o.kind.Kind, o.namespace, o.name} }

func (m metadata) object(file string, kind schema.GroupKind) *object {
	o := &object{objectID: objectID{kind, string(m.Namespace), m.name()}, file: file, uid: m.UID}
	for _, ref := range m.OwnerReferences {
		owner := canonicalKind(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
		// A static pod names its node as its controller, but a node is not a workload.
		isController := ref.Controller != nil && *ref.Controller && owner != kindNode
		if makes(owner, kind) || isController {
			o.owner = objectID{owner, o.namespace, ref.Name}
		}
	}
	return o
}

// object returns the object without its pod spec.
func (doc workloadJSON) object(file string, kind schema.GroupKind) *object {
	meta := doc.Metadata
	o := meta.object(file, kind)
	o.scaledDown = doc.Spec.Replicas != nil && *doc.Spec.Replicas == 0
	switch {
	case kind == kindPod:
		o.finished = doc.Status.Phase == corev1.PodSucceeded || doc.Status.Phase == corev1.PodFailed
		o.ready = doc.hasCondition("Ready")
		o.trouble = doc.trouble()
		o.revision = meta.Labels["controller-revision-hash"]
		if o.owner.kind.Kind == daemonSet {
			o.revision = meta.Labels["pod-template-generation"]
		}
	case kind == kindJob:
		o.finished = doc.hasCondition("Complete") || doc.hasCondition("Failed")
	case kind == kindDeployment || kind == kindReplicaSet:
		o.revision = meta.Annotations.Revision
	case kind.Kind == statefulSet:
		o.revision = doc.Status.UpdateRevision
	case kind.Kind == daemonSet:
		o.revision = meta.Annotations.Generation
	}
	return o
}

func (doc workloadJSON) hasCondition(name string) bool {
	for _, condition := range doc.Status.Conditions {
		if condition.Type == name && (condition.Status == "True" || condition.Status == "true") {
			return true
		}
	}
	return false
}

// A family is an object that no other in the input owns, with the pods that
// were made from its present template.
type family struct {
	*object
	pods  []*object
	stuck []*object // see Workload.StuckPods
	// allPods has the pods of every revision. For a pod that has no owner, it is that pod.
	allPods []*object
}

// topOwners groups the objects into families. It leaves out finished objects and old revisions.
func topOwners(objects []*object) []family {
	present, children := map[objectID]bool{}, map[objectID][]*object{}
	for _, o := range objects {
		present[o.objectID] = true
	}
	var tops []*object
	for _, o := range objects {
		switch {
		case o.finished:
			continue
		case present[o.owner] && makes(o.owner.kind, o.kind):
			children[o.owner] = append(children[o.owner], o)
		case o.isOldRevision():
			continue
		default:
			tops = append(tops, o)
		}
	}
	families := make([]family, len(tops))
	for i, top := range tops {
		families[i] = family{object: top, pods: top.currentPods(children), allPods: top.allPods(children)}
		for _, child := range children[top.objectID] {
			unreadyOnNode := !child.ready && child.spec.NodeName != ""
			if top.kind.Kind == statefulSet && unreadyOnNode && !top.isTemplateOf(child) {
				families[i].stuck = append(families[i].stuck, child)
			}
		}
	}
	return families
}

// isOldRevision reports whether o is a set of replicas that its owner has scaled to zero, as a rollout does.
func (o *object) isOldRevision() bool {
	isReplicaSet := o.kind == kindReplicaSet || o.kind == kindReplicationController
	return isReplicaSet && o.scaledDown && o.owner != objectID{}
}

func (o *object) allPods(children map[objectID][]*object) (pods []*object) {
	if o.kind == kindPod {
		return []*object{o}
	}
	for _, child := range children[o.objectID] {
		pods = append(pods, child.allPods(children)...)
	}
	return pods
}

func (o *object) currentPods(children map[objectID][]*object) (pods []*object) {
	for _, child := range children[o.objectID] {
		switch {
		case !o.isTemplateOf(child):
			continue
		case child.kind == kindPod:
			pods = append(pods, child)
		default:
			pods = append(pods, child.currentPods(children)...)
		}
	}
	return pods
}

// isTemplateOf reports whether child was made from the template that o has now.
// Admission may have changed a pod's images, so the images are compared only
// if neither the revisions nor the kind of o give the answer.
func (o *object) isTemplateOf(child *object) bool {
	bothHaveRevisions := o.revision != "" && child.revision != ""
	// A Job's template cannot change, and the owner of a ReplicaSet makes a new one for each template.
	templateIsFixed := o.kind == kindJob || (o.kind == kindReplicaSet && o.owner != objectID{})
	switch {
	case o.kind == kindPlan:
		return false // each of its jobs is made for one node's system
	case bothHaveRevisions && o.revision != child.revision:
		return false
	case child.kind == kindPod && (bothHaveRevisions || templateIsFixed):
		return true
	}
	has := slices.Concat(child.spec.InitContainers, child.spec.Containers)
	for _, want := range slices.Concat(o.spec.InitContainers, o.spec.Containers) {
		if len(has) > 0 && !slices.ContainsFunc(has, func(c container) bool { return c.Name == want.Name && c.Image == want.Image }) {
			return false
		}
	}
	return true
}
