package kube

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// temporaryTaints are patterns for the keys of taints that a node has only while it starts, stops or is unhealthy.
// A workload lands on the node afterwards, or on the node that replaces it.
var temporaryTaints = []string{
	"node.kubernetes.io/*",
	"node.cloudprovider.kubernetes.io/*",
	"node.cluster.x-k8s.io/uninitialized",
	"ToBeDeletedByClusterAutoscaler",
	"*-taint.cluster-autoscaler.kubernetes.io/*",
	"karpenter.sh/disrupted",
	"karpenter.sh/disruption",
	"karpenter.sh/unregistered",
	"cloud.google.com/impending-node-termination",
	"aws-node-termination-handler/*",
	"*/agent-not-ready", // of CSI drivers and network plugins
}

// osTaint looks like a temporary taint, but GKE and others put it on every Windows node.
const osTaint = "node.kubernetes.io/os"

// blocks reports whether a taint keeps pods away permanently.
func blocks(taint corev1.Taint) bool {
	if taint.Effect != corev1.TaintEffectNoSchedule && taint.Effect != corev1.TaintEffectNoExecute {
		return false
	}
	return taint.Key == osTaint || !slices.ContainsFunc(temporaryTaints, func(pattern string) bool {
		matches, _ := path.Match(pattern, taint.Key) // the patterns are valid
		return matches
	})
}
