package kube

import (
	"cmp"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// planJSON is a Plan of Rancher's system-upgrade-controller.
type planJSON struct {
	Spec struct {
		Version      scalar `json:"version"`
		NodeSelector *struct {
			MatchLabels      map[string]scalar                 `json:"matchLabels"`
			MatchExpressions []metav1.LabelSelectorRequirement `json:"matchExpressions"`
		} `json:"nodeSelector"`
		Tolerations        []corev1.Toleration           `json:"tolerations"`
		ServiceAccountName string                        `json:"serviceAccountName"`
		ImagePullSecrets   []corev1.LocalObjectReference `json:"imagePullSecrets"`
		Prepare            *planContainer                `json:"prepare"`
		Upgrade            *planContainer                `json:"upgrade"`
	} `json:"spec"`
	Status struct {
		LatestVersion scalar `json:"latestVersion"`
	} `json:"status"`
}

type planContainer struct {
	Image           string           `json:"image"`
	SecurityContext *securityContext `json:"securityContext"`
}

// fill gives o the pod that the controller makes of the plan on a Windows node.
func (doc planJSON) fill(o *object) {
	spec := doc.Spec
	o.spec = podSpec{Tolerations: spec.Tolerations, ServiceAccountName: spec.ServiceAccountName, ImagePullSecrets: spec.ImagePullSecrets}

	// A plan without a selector selects no node, as an empty list of terms does.
	required := &corev1.NodeSelector{}
	if spec.NodeSelector != nil {
		o.spec.NodeSelector = spec.NodeSelector.MatchLabels
		terms := []corev1.NodeSelectorRequirement{
			{Key: "plan.upgrade.cattle.io/" + o.name, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"disabled"}},
		}
		for _, e := range spec.NodeSelector.MatchExpressions {
			terms = append(terms, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOperator(e.Operator), Values: e.Values})
		}
		required.NodeSelectorTerms = []corev1.NodeSelectorTerm{{MatchExpressions: terms}}
	}
	o.spec.Affinity.NodeAffinity.Required = required

	tag := strings.ReplaceAll(string(cmp.Or(spec.Version, doc.Status.LatestVersion)), "+", "-")
	containerOf := func(name string, c *planContainer) []container {
		image := c.Image
		if !strings.ContainsAny(path.Base(image), ":@") {
			if tag == "" {
				o.unversioned = append(o.unversioned, name)
			} else {
				image += ":" + tag
			}
		}
		return []container{{Name: name, Image: image}}
	}
	if spec.Prepare != nil {
		o.spec.InitContainers = containerOf("prepare", spec.Prepare)
	}
	if spec.Upgrade != nil {
		o.spec.Containers = containerOf("upgrade", spec.Upgrade)
		// On Windows the controller asks for HostProcess, unless the plan has its own security context.
		o.spec.SecurityContext.WindowsOptions.HostProcess = new(true)
		if own := spec.Upgrade.SecurityContext; own != nil {
			o.spec.SecurityContext = *own
		}
	}
}
