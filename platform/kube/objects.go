package kube

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The types in this file have only the fields that decide where a pod lands and
// what it pulls. A large cluster then fits in memory, and a mistake in another
// field does not stop an audit.

type metadata struct {
	Name              scalar                  `json:"name"`
	GenerateName      string                  `json:"generateName"`
	Namespace         scalar                  `json:"namespace"`
	UID               types.UID               `json:"uid"`
	DeletionTimestamp scalar                  `json:"deletionTimestamp"`
	Labels            map[string]scalar       `json:"labels"`
	OwnerReferences   []metav1.OwnerReference `json:"ownerReferences"`
	Annotations       struct {
		Revision   scalar `json:"deployment.kubernetes.io/revision"`
		Generation scalar `json:"deprecated.daemonset.template.generation"`
		RKE2Args   string `json:"rke2.io/node-args"`
		RKE2Env    string `json:"rke2.io/node-env"`
		K3sArgs    string `json:"k3s.io/node-args"`
		K3sEnv     string `json:"k3s.io/node-env"`
	} `json:"annotations"`
}

// A scalar is a string that may have been written as a number or a boolean, as
// hand-written YAML does with label values.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	// A string, an object, an array or null is decoded as for a string field.
	if strings.ContainsRune(`"{[n`, rune(data[0])) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

type podSpec struct {
	Containers          []container                   `json:"containers"`
	InitContainers      []container                   `json:"initContainers"`
	EphemeralContainers []container                   `json:"ephemeralContainers"`
	NodeName            string                        `json:"nodeName"`
	NodeSelector        map[string]scalar             `json:"nodeSelector"`
	Tolerations         []corev1.Toleration           `json:"tolerations"`
	RuntimeClassName    string                        `json:"runtimeClassName"`
	OS                  corev1.PodOS                  `json:"os"`
	SecurityContext     securityContext               `json:"securityContext"`
	ServiceAccountName  string                        `json:"serviceAccountName"`
	ServiceAccount      string                        `json:"serviceAccount"` // the older spelling
	ImagePullSecrets    []corev1.LocalObjectReference `json:"imagePullSecrets"`
	Volumes             []struct {
		Name  string                    `json:"name"`
		Image *corev1.ImageVolumeSource `json:"image"`
	} `json:"volumes"`
	Affinity struct {
		NodeAffinity struct {
			Required *corev1.NodeSelector `json:"requiredDuringSchedulingIgnoredDuringExecution"`
		} `json:"nodeAffinity"`
	} `json:"affinity"`
}

type container struct {
	Name            string            `json:"name"`
	Image           string            `json:"image"`
	PullPolicy      corev1.PullPolicy `json:"imagePullPolicy"`
	SecurityContext securityContext   `json:"securityContext"`

	// volume is set for an image volume, which is pulled like a container's image.
	volume bool
}

// images returns all that the node pulls for the pod: its containers of every kind, and its image volumes.
func (p *podSpec) images() []container {
	return slices.Concat(p.lastingImages(), p.EphemeralContainers)
}

// lastingImages leaves out the ephemeral containers, which are added to one running pod.
func (p *podSpec) lastingImages() []container {
	images := slices.Concat(p.InitContainers, p.Containers)
	for _, v := range p.Volumes {
		if v.Image != nil {
			images = append(images, container{Name: v.Name, Image: v.Image.Reference, PullPolicy: v.Image.PullPolicy, volume: true})
		}
	}
	return images
}

// pullPolicy returns the container's policy, or the default that the API server fills in if it has none.
func (c container) pullPolicy() corev1.PullPolicy {
	name := c.Image[strings.LastIndex(c.Image, "/")+1:]
	switch {
	case c.PullPolicy != "":
		return c.PullPolicy
	case !strings.Contains(name, ":") || strings.HasSuffix(name, ":latest"):
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

type securityContext struct {
	WindowsOptions struct {
		HostProcess *bool `json:"hostProcess"`
	} `json:"windowsOptions"`
}

// hostProcess reports whether the pod is a HostProcess pod. The API server
// makes all containers of a pod agree on that.
func (p *podSpec) hostProcess() bool {
	for _, c := range p.Containers {
		// The container's setting overrides the pod's.
		on := cmp.Or(c.SecurityContext.WindowsOptions.HostProcess, p.SecurityContext.WindowsOptions.HostProcess)
		if on != nil && *on {
			return true
		}
	}
	return false
}

// workloadJSON is the part of a workload that is outside its pod spec.
type workloadJSON struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Replicas *int32 `json:"replicas"`
		// WorkloadRef is how a Rollout borrows the template of a Deployment.
		WorkloadRef struct {
			Name string `json:"name"`
		} `json:"workloadRef"`
	} `json:"spec"`
	Status struct {
		Phase          corev1.PodPhase `json:"phase"`
		PodIP          string          `json:"podIP"`
		UpdateRevision scalar          `json:"updateRevision"`
		Conditions     []struct {
			Type   string `json:"type"`
			Status scalar `json:"status"`
		} `json:"conditions"`
		ContainerStatuses          []containerStatus `json:"containerStatuses"`
		InitContainerStatuses      []containerStatus `json:"initContainerStatuses"`
		EphemeralContainerStatuses []containerStatus `json:"ephemeralContainerStatuses"`
	} `json:"status"`
}

type containerStatus struct {
	Name      string          `json:"name"`
	State     containerStates `json:"state"`
	LastState containerStates `json:"lastState"`
}

type containerStates struct {
	Waiting    containerState `json:"waiting"`
	Terminated containerState `json:"terminated"`
}

type containerState struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// eventJSON has the fields of both APIs for events: v1 and events.k8s.io/v1.
type eventJSON struct {
	Type              string    `json:"type"`
	Reason            string    `json:"reason"`
	ReportingInstance string    `json:"reportingInstance"`
	EventTime         time.Time `json:"eventTime"`
	Series            struct {
		LastObservedTime time.Time `json:"lastObservedTime"`
	} `json:"series"`

	InvolvedObject corev1.ObjectReference `json:"involvedObject"`
	Message        string                 `json:"message"`
	Source         corev1.EventSource     `json:"source"`
	LastTimestamp  time.Time              `json:"lastTimestamp"`

	Regarding               corev1.ObjectReference `json:"regarding"`
	Note                    string                 `json:"note"`
	DeprecatedSource        corev1.EventSource     `json:"deprecatedSource"`
	DeprecatedLastTimestamp time.Time              `json:"deprecatedLastTimestamp"`
}

type nodeJSON struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Taints []struct {
			Key    string             `json:"key"`
			Value  scalar             `json:"value"`
			Effect corev1.TaintEffect `json:"effect"`
		} `json:"taints"`
	} `json:"spec"`
	Status struct {
		NodeInfo struct {
			OperatingSystem         string `json:"operatingSystem"`
			Architecture            string `json:"architecture"`
			KernelVersion           scalar `json:"kernelVersion"`
			ContainerRuntimeVersion string `json:"containerRuntimeVersion"`
			OSImage                 string `json:"osImage"`
			KubeletVersion          string `json:"kubeletVersion"`
		} `json:"nodeInfo"`
		Images []struct {
			Names []string `json:"names"`
		} `json:"images"`
	} `json:"status"`
}

type runtimeClass struct {
	Metadata   metadata `json:"metadata"`
	Handler    string   `json:"handler"`
	Scheduling struct {
		NodeSelector map[string]scalar   `json:"nodeSelector"`
		Tolerations  []corev1.Toleration `json:"tolerations"`
	} `json:"scheduling"`
}

func stringMap(scalars map[string]scalar) map[string]string {
	out := make(map[string]string, len(scalars))
	for key, value := range scalars {
		out[key] = string(value)
	}
	return out
}
