package kube

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/winmirror/winmirror/internal/pauseimage"
)

// Failure is a pod on a Windows node that cannot pull or start an image now,
// because the image does not fit the node.
type Failure struct {
	Pod  string
	Node *Node
	// Container is empty where the node's pause image fails.
	Container string
	Image     string
	// Message is what the node reported.
	Message string
}

// platformMessages are the words, in lower case, with which runtimes and Windows reject an image of another platform.
var platformMessages = []string{
	"no match for platform",                      // containerd's pull
	"no matching manifest for windows",           // Docker's pull
	"cannot be used on this platform",            // Docker's pull of a Linux image
	"-based image is incompatible with a",        // Docker's pull of a newer build
	"does not match the host operating system",   // the start
	"does not match the operating system of the", // the start, on older builds
	"0xc0370101", // the start, in any language
}

func isPlatformFailure(message string) bool {
	message = strings.ToLower(message)
	return slices.ContainsFunc(platformMessages, func(words string) bool { return strings.Contains(message, words) })
}

// The reasons of the kubelet's events.
const (
	eventSandbox   = "FailedCreatePodSandBox"
	eventContainer = "Failed"
)

// An event is a Warning about a pod.
type event struct {
	reason, message, node string
	pod                   types.UID
	last                  time.Time
}

func (c *Cluster) addEvent(file string, object []byte) error {
	var doc eventJSON
	if err := kubejson.Unmarshal(object, &doc); err != nil {
		return err
	}
	about := cmp.Or(doc.InvolvedObject, doc.Regarding)
	isPodWarning := doc.Type == corev1.EventTypeWarning && about.Kind == kindPod.Kind
	if !isPodWarning || (doc.Reason != eventSandbox && doc.Reason != eventContainer) {
		return nil
	}
	c.hasSavedEvents = c.hasSavedEvents || file != ""
	times := []time.Time{doc.EventTime, doc.LastTimestamp, doc.DeprecatedLastTimestamp, doc.Series.LastObservedTime}
	pod := objectID{kindPod, about.Namespace, about.Name}
	c.events[pod] = append(c.events[pod], event{
		reason:  doc.Reason,
		message: cmp.Or(doc.Message, doc.Note),
		pod:     about.UID,
		last:    slices.MaxFunc(times, time.Time.Compare),
		node:    cmp.Or(doc.Source.Host, doc.DeprecatedSource.Host, doc.ReportingInstance),
	})
	return nil
}

// latestEvent returns the newest event of a pod that has the reason and contains the text.
// It skips the events of an earlier pod of the same name, which had another UID.
func (c *Cluster) latestEvent(pod *object, reason, text string) (latest event) {
	for _, e := range c.events[pod.objectID] {
		samePod := e.pod == "" || pod.uid == "" || e.pod == pod.uid
		if samePod && e.reason == reason && strings.Contains(e.message, text) && !e.last.Before(latest.last) {
			latest = e
		}
	}
	return latest
}

// A podTrouble is the part of a pod's status that may show a failure.
type podTrouble struct {
	// noSandbox is set while the node has not created the pod's sandbox, which runs the pause image.
	noSandbox bool
	// stopped are the containers that are neither running nor done.
	stopped []containerStatus
}

func (doc workloadJSON) trouble() (t podTrouble) {
	if doc.Metadata.DeletionTimestamp != "" {
		return t
	}
	status := doc.Status
	hasSandbox := status.PodIP != "" || doc.hasCondition(string(corev1.PodReadyToStartContainers))
	t.noSandbox = status.Phase == corev1.PodPending && !hasSandbox
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses) {
		if reason := c.State.Waiting.Reason; reason == "ContainerCreating" || reason == "PodInitializing" {
			continue
		}
		t.noSandbox = false // the kubelet works on a container only after it has created the sandbox
		if c.State.Waiting.Reason != "" || c.State.Terminated.neverStarted() {
			t.stopped = append(t.stopped, c)
		}
	}
	return t
}

// neverStarted reports whether the runtime failed to start the container. Only then is the
// message from the runtime. Otherwise it is text that the container's program wrote.
func (s containerState) neverStarted() bool {
	return s.Reason == "StartError" || s.Reason == "ContainerCannotRun"
}

// failures returns the pod's failures that come from an image of the wrong platform.
func (s *scheduler) failures(pod *object) (failures []Failure) {
	if !pod.trouble.noSandbox && pod.trouble.stopped == nil {
		return nil
	}
	at := slices.IndexFunc(s.nodes, func(node *Node) bool { return node.Name == pod.spec.NodeName && !node.Assumed && !node.Host.Upgrade })
	if at < 0 {
		return nil
	}
	node := s.nodes[at]

	if pod.trouble.noSandbox {
		message := s.latestEvent(pod, eventSandbox, "").message
		image := sandboxImageIn(message)
		// A node asks a registry for a built-in image only if it has lost that image.
		if isPlatformFailure(message) || pauseimage.IsBuiltIn(image) {
			failures = append(failures, Failure{Pod: pod.name, Node: node, Image: cmp.Or(image, node.Pause.Image), Message: message})
		}
	}
	for _, status := range pod.trouble.stopped {
		for _, c := range pod.spec.images() {
			if c.Name != status.Name && !c.volume { // the failed pull of a volume stops the containers that mount it
				continue
			}
			message := s.whyStopped(pod, status, c)
			if isPlatformFailure(message) {
				failures = append(failures, Failure{Pod: pod.name, Node: node, Container: c.Name, Image: c.Image, Message: message})
			}
		}
	}
	return failures
}

// whyStopped returns the node's message on why the image of pulled keeps the container of status from running, or "".
func (c *Cluster) whyStopped(pod *object, status containerStatus, pulled container) string {
	waiting := status.State.Waiting
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff":
		// Only newer kubelets repeat the cause in the message of a back-off. With older ones, only the event has the cause.
		hasCause := waiting.Reason == "ErrImagePull" || strings.Contains(waiting.Message, "ErrImagePull")
		if !hasCause {
			return c.latestEvent(pod, eventContainer, `Failed to pull image "`+pulled.Image+`"`).message
		}
		// The message is about the image of a volume if it names one, and otherwise about the container's image.
		aboutVolume := pod.spec.namesVolumeImage(waiting.Message)
		if pulled.volume != aboutVolume {
			return ""
		}
		return waiting.Message
	}
	switch {
	case pulled.volume:
		return ""
	case waiting.Reason == "RunContainerError" || waiting.Reason == "CreateContainerError":
		return waiting.Message
	case waiting.Reason == "CrashLoopBackOff" && status.LastState.Terminated.neverStarted():
		return status.LastState.Terminated.Message
	case status.State.Terminated.neverStarted():
		return status.State.Terminated.Message
	}
	return ""
}

func (p *podSpec) namesVolumeImage(message string) bool {
	return slices.ContainsFunc(p.images(), func(c container) bool { return c.volume && strings.Contains(message, c.Image+`"`) })
}

// sandboxImage matches the messages of containerd and of Docker about a pause image that they could not pull.
var sandboxImage = regexp.MustCompile(`(?:failed to get sandbox image|failed pulling image) "([^"\s]+)"`)

func sandboxImageIn(message string) string {
	if match := sandboxImage.FindStringSubmatch(message); match != nil {
		return match[1]
	}
	return ""
}

// lacksPods reports whether events were saved to a file without their pods. A live cluster with
// events and no pods is different: there, the pods are known to be gone.
func (c *Cluster) lacksPods() bool {
	return c.hasSavedEvents && !slices.ContainsFunc(c.objects, func(o *object) bool { return o.kind == kindPod })
}

// pausesFromEvents returns, by node, the pause image that the node's newest sandbox event names.
// Only the events of pods that are still failing count. If the files have no pods at all,
// every event counts, because a name from an old event is still better than an assumed default.
func (c *Cluster) pausesFromEvents() map[string]string {
	latest := map[string]event{}
	consider := func(node string, e event) {
		if sandboxImageIn(e.message) != "" && !e.last.Before(latest[node].last) {
			latest[node] = e
		}
	}
	for _, o := range c.objects {
		if o.trouble.noSandbox {
			consider(o.spec.NodeName, c.latestEvent(o, eventSandbox, ""))
		}
	}
	if c.lacksPods() {
		for pod := range c.events {
			e := c.latestEvent(&object{objectID: pod}, eventSandbox, "")
			consider(e.node, e)
		}
	}
	images := map[string]string{}
	for node, e := range latest {
		images[node] = sandboxImageIn(e.message)
	}
	return images
}
