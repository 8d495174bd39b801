package display

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform/kube"
)

// manyWorkloads is the number from which one taint is less work than a selector in each.
const manyWorkloads = 5

// windowsTaint is the one that Kubernetes' documentation suggests.
var windowsTaint = corev1.Taint{Key: "os", Value: "windows", Effect: corev1.TaintEffectNoSchedule}

const linuxSelector = "nodeSelector: {kubernetes.io/os: linux}"

// linuxPatches are by kind and group. They are YAML, because Windows PowerShell
// drops double quotes from an argument, and kubectl takes a leading brace for JSON.
var linuxPatches = map[string]struct {
	patch string
	// recreate is set where the selector cannot change, so the object is replaced.
	recreate bool
}{
	"Deployment.apps":        {patch: "spec: {template: {spec: {" + linuxSelector + "}}}"},
	"StatefulSet.apps":       {patch: "spec: {template: {spec: {" + linuxSelector + "}}}"},
	"DaemonSet.apps":         {patch: "spec: {template: {spec: {" + linuxSelector + "}}}"},
	"ReplicaSet.apps":        {patch: "spec: {template: {spec: {" + linuxSelector + "}}}"},
	"ReplicationController":  {patch: "spec: {template: {spec: {" + linuxSelector + "}}}"},
	"CronJob.batch":          {patch: "spec: {jobTemplate: {spec: {template: {spec: {" + linuxSelector + "}}}}}"},
	"Plan.upgrade.cattle.io": {patch: "spec: {nodeSelector: {matchLabels: {kubernetes.io/os: linux}}}"},
	"Pod":                    {"spec: {nodeName: null, ephemeralContainers: null, " + linuxSelector + "}", true},
	"Job.batch": {
		"spec: {selector: null, manualSelector: null, template: {metadata: {labels: {controller-uid: null, batch.kubernetes.io/controller-uid: null}}, spec: {" + linuxSelector + "}}}",
		true,
	},
}

// belongsOnLinux reports whether the fix is to keep the workloads off Windows nodes.
func belongsOnLinux(p *audit.Problem) bool {
	return (p.Cause == audit.LinuxImage || p.Cause == audit.WrongOS) && p.Selector != nil
}

func (a Audit) kubectl(words ...string) string {
	return Command(slices.Concat([]string{"kubectl"}, words, a.KubectlFlags)...)
}

// objectWords returns the arguments of kubectl that apply a verb to one object.
func objectWords(verb, resource string, w *kube.Workload) []string {
	words := []string{verb, resource, w.Name}
	if strings.HasPrefix(w.Name, "-") { // not a valid name, but a file may have it
		words = []string{verb, resource + "/" + w.Name}
	}
	if w.Namespace != "" {
		words = append(words, "-n", w.Namespace)
	}
	return words
}

// linuxFix returns the command that keeps one workload on Linux nodes, and its comment if it has one.
func (a Audit) linuxFix(w *kube.Workload) []string {
	how, known := linuxPatches[w.Kind.String()]
	if !known {
		return []string{fmt.Sprintf("add %s to the pods of %s", linuxSelector, w)}
	}
	// Other products have a kind Plan too.
	words := objectWords("patch", strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(w.Kind.String(), ".apps"), ".batch")), w)
	if w.HasNodeName() && w.Kind.Kind != "Pod" {
		how.patch = strings.Replace(how.patch, linuxSelector, "nodeName: null, "+linuxSelector, 1)
	}
	words = append(words, "--type", "merge", "-p", how.patch)
	if how.recreate {
		replace := a.kubectl(append(words, "--dry-run=client", "-o", "json")...) + " | " + a.kubectl("replace", "--force", "-f", "-")
		return []string{replace, commentPrefix + "this command deletes the object and creates it again"}
	}
	if w.Kind.Kind == "StatefulSet" {
		return []string{a.kubectl(words...), commentPrefix + "then kubectl delete pod for each of its pods that is stuck on Windows"}
	}
	return []string{a.kubectl(words...)}
}

// linuxFixes returns the fix for all the workloads that belong on Linux.
func (a Audit) linuxFixes(workloads []*kube.Workload) (lines []string) {
	tolerant := slices.DeleteFunc(slices.Clone(workloads), func(w *kube.Workload) bool { return !w.Tolerates(windowsTaint) })
	if helped := len(workloads) - len(tolerant); helped >= manyWorkloads {
		lines = []string{
			fmt.Sprintf("one taint keeps %d of them off Windows; first give each Windows workload the toleration {key: os, value: windows}", helped),
			a.kubectl("taint", "nodes", "-l", "kubernetes.io/os=windows", windowsTaint.ToString()),
			"or add kubernetes.io/os: linux to the nodeSelector of each; --format json has each command",
		}
		if workloads = tolerant; len(tolerant) > 0 {
			lines = append(lines, "these tolerate the taint or set nodeName, and need their own command in any case:")
		}
	}
	for i, w := range workloads {
		if i == maxListed {
			return append(lines, fmt.Sprintf("and %d more, which --format json has", len(workloads)-i))
		}
		lines = append(lines, a.linuxFix(w)...)
	}
	return lines
}
