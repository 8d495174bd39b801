package kube

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds that need special handling.
var (
	kindNode         = schema.GroupKind{Kind: "Node"}
	kindRuntimeClass = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	kindEvent        = schema.GroupKind{Kind: "Event"}
	kindDefinition   = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	kindNewEvent     = schema.GroupKind{Group: "events.k8s.io", Kind: "Event"}

	kindPod                   = schema.GroupKind{Kind: "Pod"}
	kindReplicationController = schema.GroupKind{Kind: "ReplicationController"}
	kindReplicaSet            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	kindDeployment            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	kindJob                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	kindPlan                  = schema.GroupKind{Group: "upgrade.cattle.io", Kind: "Plan"}
)

// Kruise has kinds of these names too, and they behave as the built-in ones do.
const (
	statefulSet = "StatefulSet"
	daemonSet   = "DaemonSet"
)

// A workloadKind is a kind of object that runs pods.
type workloadKind struct {
	schema.GroupKind
	// podSpec is the path of the pod spec in the object. A Plan has none.
	podSpec string
	// makes is the kind that its controller creates. It is zero where that kind is not in this table.
	makes schema.GroupKind
}

// workloadKinds are the kinds that are judged. The built-in ones come first,
// because an object that has no apiVersion gets the first row of its name.
var workloadKinds = []workloadKind{
	{kindDeployment, "spec.template.spec", kindReplicaSet},
	{groupKind("apps", statefulSet), "spec.template.spec", kindPod},
	{groupKind("apps", daemonSet), "spec.template.spec", kindPod},
	{kindReplicaSet, "spec.template.spec", kindPod},
	{kindReplicationController, "spec.template.spec", kindPod},
	{groupKind("batch", "CronJob"), "spec.jobTemplate.spec.template.spec", kindJob},
	{kindJob, "spec.template.spec", kindPod},
	{kindPod, "spec", schema.GroupKind{}},

	{kindPlan, "", kindJob},
	{groupKind("argoproj.io", "Rollout"), "spec.template.spec", kindReplicaSet},
	{groupKind("apps.openshift.io", "DeploymentConfig"), "spec.template.spec", kindReplicationController},
	{groupKind("serving.knative.dev", "Service"), "spec.template.spec", schema.GroupKind{}},
	{groupKind("apps.kruise.io", "CloneSet"), "spec.template.spec", kindPod},
	{groupKind("apps.kruise.io", daemonSet), "spec.template.spec", kindPod},
	{groupKind("apps.kruise.io", statefulSet), "spec.template.spec", kindPod},
	{groupKind("actions.github.com", "AutoscalingRunnerSet"), "spec.template.spec", schema.GroupKind{}},
	{groupKind("keda.sh", "ScaledJob"), "spec.jobTargetRef.template.spec", kindJob},
}

func groupKind(group, kind string) schema.GroupKind {
	return schema.GroupKind{Group: group, Kind: kind}
}

// Kinds returns the kinds of object that a [Cluster] understands: nodes,
// RuntimeClasses, workloads and events.
func Kinds() []schema.GroupKind {
	kinds := []schema.GroupKind{kindNode, kindRuntimeClass}
	for _, row := range workloadKinds {
		kinds = append(kinds, row.GroupKind)
	}
	return append(kinds, kindEvent)
}

// knownKinds are those of [Kinds], and the other names under which a file may have them.
var knownKinds = append(Kinds(), kindNewEvent)

// canonicalKind returns the kind as this package spells it. An unknown kind is returned as it was given.
func canonicalKind(kind schema.GroupVersionKind) schema.GroupKind {
	// A Service without an apiVersion is Kubernetes' own, and not Knative's.
	guessGroup := kind.GroupVersion().Empty() && !strings.EqualFold(kind.Kind, "Service")
	for _, known := range knownKinds {
		if strings.EqualFold(known.Kind, kind.Kind) && (guessGroup || strings.EqualFold(known.Group, kind.Group)) {
			return known
		}
	}
	return kind.GroupKind()
}

// workloadKindOf returns the zero row for a kind that is not a workload.
func workloadKindOf(kind schema.GroupKind) workloadKind {
	if at := slices.IndexFunc(workloadKinds, func(row workloadKind) bool { return row.GroupKind == kind }); at >= 0 {
		return workloadKinds[at]
	}
	return workloadKind{}
}

// makes reports whether the controller of the kind owner creates objects of the kind child.
func makes(owner, child schema.GroupKind) bool { return workloadKindOf(owner).makes == child }
