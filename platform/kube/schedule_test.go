package kube_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

func affinity(terms string) string {
	return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
}

func requires(key, operator, values string) string {
	return fmt.Sprintf("{matchExpressions: [{key: %s, operator: %s, values: [%s]}]}", key, operator, values)
}

var pool = []string{
	linuxNode,
	windowsNode("busy", "", "{key: node.kubernetes.io/unschedulable, effect: NoSchedule}, {key: soft, effect: PreferNoSchedule}"),
	windowsNode("gke", "", "{key: node.kubernetes.io/os, value: windows, effect: NoSchedule}"),
	windowsNode("plain", "pool: a, cores: 8", ""),
	windowsNode("tainted", "pool: b", "{key: os, value: windows, effect: NoExecute}"),
	`{kind: RuntimeClass, metadata: {name: b}, handler: runhcs-wcow-process, scheduling: {nodeSelector: {pool: b}, tolerations: [{key: os, operator: Exists}]}}`,
	`{kind: RuntimeClass, metadata: {name: vm}, handler: runhcs-wcow-hypervisor-1809}`,
	`{kind: RuntimeClass, metadata: {name: own}, handler: own}`,
}

func TestWhereAWorkloadMayLand(t *testing.T) {
	for _, c := range []struct{ kind, spec, want string }{
		{"Deployment", "", "busy plain"},
		{"CronJob", "nodeSelector: {kubernetes.io/os: linux}", ""},
		{"Job", "nodeSelector: {pool: a}", "plain"},
		{"StatefulSet", "tolerations: [{operator: Exists}]", "busy gke plain tainted"},
		{"ReplicaSet", "tolerations: [{key: os, value: windows, effect: NoSchedule}]", "busy plain"},
		{"ReplicationController", affinity(requires("cores", "Gt", `"4"`)), "plain"},
		{"Deployment", affinity(requires("pool", "DoesNotExist", "") + "," + requires("pool", "In", "a")), "busy plain"},
		{"Deployment", affinity("{matchFields: [{key: metadata.name, operator: In, values: [busy]}]}"), "busy"},
		{"Deployment", affinity("{}"), ""},
		{"Deployment", "os: {name: linux}", "busy plain"},
		{"Pod", "nodeName: tainted", "tainted"},
		{"Pod", "nodeName: linux", ""},
		{"Deployment", "runtimeClassName: b", "tainted"},
		{"Deployment", "runtimeClassName: b, nodeSelector: {pool: a}", ""},
		{"DaemonSet", "runtimeClassName: b", ""},
		{"DaemonSet", "runtimeClassName: b, tolerations: [{key: os, operator: Exists}]", "tainted"},
	} {
		w := inventory(t, kube.Options{}, append(pool, workload(c.kind, c.spec))...).Workloads[0]
		if got := names(w.Nodes); got != c.want {
			t.Errorf("%s with %s: lands on %q, want %q", c.kind, c.spec, got, c.want)
		}
	}
}

func TestAnAddedHostHasTheStandardLabelsAndMatchesAnyOther(t *testing.T) {
	opts := kube.Options{Hosts: []platform.Host{{Build: 17763}, {Build: 20348}}}
	for spec, want := range map[string]string{
		"nodeSelector: {kubernetes.io/os: windows, pool: gpu, kubernetes.io/hostname: a}": "17763 20348",
		"nodeSelector: {node.kubernetes.io/windows-build: 10.0.17763}":                    "17763",
		"nodeSelector: {beta.kubernetes.io/os: linux}":                                    "",
		"nodeSelector: {kubernetes.io/arch: arm64}":                                       "",
		affinity(requires("pool", "DoesNotExist", "")):                                    "17763 20348",
		affinity(requires("kubernetes.io/os", "NotIn", "windows")):                        "",
		"nodeName: elsewhere":                      "",
		"nodeName: elsewhere, os: {name: windows}": "17763 20348",
	} {
		if got := names(inventory(t, opts, workload("Pod", spec)).Workloads[0].Nodes); got != want {
			t.Errorf("%s: lands on %q, want %q", spec, got, want)
		}
	}
}

func TestAnUpgradeChangesTheBuildLabel(t *testing.T) {
	inv := inventory(t, kube.Options{Upgrades: []platform.Upgrade{{Build: 26100}}},
		windowsNode("a", "", ""), workload("Pod", "nodeSelector: {node.kubernetes.io/windows-build: 10.0.26100}"))
	if nodes := inv.Workloads[0].Nodes; len(inv.Nodes) != 2 || len(nodes) != 1 || !nodes[0].Host.Upgrade {
		t.Errorf("%d nodes, and the pod lands on %v", len(inv.Nodes), nodes)
	}
}

func TestIsolationAndWhetherWindowsIsAskedFor(t *testing.T) {
	const on, off = "securityContext: {windowsOptions: {hostProcess: true}}", "securityContext: {windowsOptions: {hostProcess: false}}"
	for object, want := range map[string]string{
		workload("Pod", ""): "process false",
		workload("Pod", "nodeSelector: {kubernetes.io/arch: arm64}"):                     "process false",
		workload("Pod", "nodeSelector: {kubernetes.io/os: darwin}"):                      "process false",
		workload("Pod", affinity(requires("kubernetes.io/os", "In", "linux, windows"))):  "process false",
		workload("Pod", affinity(requires("kubernetes.io/os", "In", "windows"))):         "process true",
		workload("Pod", "nodeSelector: {node.kubernetes.io/windows-build: 10.0.17763}"):  "process true",
		workload("Pod", "os: {name: windows}"):                                           "process true",
		workload("Pod", "runtimeClassName: vm"):                                          "hyperv true",
		workload("Pod", "runtimeClassName: own"):                                         "hyperv true",
		workload("Pod", on):                                                              "hostprocess true",
		strings.Replace(workload("Pod", ""), "image: app", "image: app, "+on, 1):         "hostprocess true",
		strings.Replace(workload("Deployment", on), "image: app", "image: app, "+off, 1): "process false",
	} {
		w := inventory(t, kube.Options{HyperVClasses: []string{"own"}}, append(pool, object)...).Workloads[0]
		if got := fmt.Sprint(w.Isolation, " ", w.WantsWindows); got != want {
			t.Errorf("%s: got %s, want %s", object, got, want)
		}
	}
}

func TestAMissingRuntimeClassIsAWarning(t *testing.T) {
	inv := inventory(t, kube.Options{HyperVClasses: []string{"gone", "typo"}}, windowsNode("a", "", ""), workload("Pod", "runtimeClassName: gone"))
	if len(inv.Warnings) != 2 || !strings.Contains(inv.Warnings[0], `RuntimeClass "gone" was not found`) || !strings.Contains(inv.Warnings[1], `"typo"`) || len(inv.Workloads[0].Nodes) != 1 {
		t.Errorf("got %q and %s", inv.Warnings, describe(inv))
	}
}

func TestAMissingRuntimeClassMattersUnlessTheSelectorRulesOutWindows(t *testing.T) {
	for spec, want := range map[string]string{
		"runtimeClassName: gone": "gone",
		"runtimeClassName: gone, nodeSelector: {kubernetes.io/os: linux}": "",
		"runtimeClassName: gone, nodeName: linux":                         "",
		"runtimeClassName: named":                                         "",
	} {
		inv := inventory(t, kube.Options{HyperVClasses: []string{"named"}}, linuxNode, windowsNode("a", "", "{key: os, effect: NoSchedule}"), workload("Pod", spec))
		if got := inv.Workloads[0].MissingClass; got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestAnUpgradeMayTakeAllOfAWorkloadsNodesAway(t *testing.T) {
	const selectsBuild = "nodeSelector: {node.kubernetes.io/windows-build: 10.0.20348}"
	runtime := platform.Upgrade{Runtimes: platform.Runtimes()[:1]}
	for _, c := range []struct {
		spec  string
		build platform.Build
		want  bool
	}{{selectsBuild, 26100, true}, {selectsBuild, 20348, false}, {selectsBuild, 17763, false}, {"os: {name: windows}", 26100, false}} {
		inv := inventory(t, kube.Options{Upgrades: []platform.Upgrade{{Build: c.build}, runtime}}, windowsNode("a", "", ""), workload("Pod", c.spec))
		if got := inv.Workloads[0].NoNodeAfterUpgrade; got != c.want {
			t.Errorf("%s after %s: got %t", c.spec, c.build, got)
		}
	}
}

func TestAnUpgradeAppliesToAddedHostsToo(t *testing.T) {
	opts := kube.Options{Hosts: []platform.Host{{Build: 17763}}, Upgrades: []platform.Upgrade{{Build: 26100}}}
	inv := inventory(t, opts, workload("Pod", "nodeSelector: {node.kubernetes.io/windows-build: 10.0.17763}"))
	if len(inv.Nodes) != 2 || !inv.Nodes[0].Replaced || inv.Nodes[1].Host.Build != 26100 || !inv.Workloads[0].NoNodeAfterUpgrade {
		t.Errorf("got %+v and %+v", inv.Nodes, inv.Workloads[0])
	}
}

func TestASelectorForWindowsInAnotherLetterCaseAsksForWindowsAndFitsNoNode(t *testing.T) {
	w := inventory(t, kube.Options{}, windowsNode("a", "", ""), workload("Pod", "nodeSelector: {kubernetes.io/os: Windows}")).Workloads[0]
	if !w.WantsWindows || len(w.Nodes) > 0 {
		t.Errorf("got %+v", w)
	}
}

func TestAWorkloadThatSelectsTheOldBuildIsAlsoPlacedAsIfItSelectedTheNewOne(t *testing.T) {
	inv := inventory(t, kube.Options{Upgrades: []platform.Upgrade{{Build: 26100}}},
		windowsNode("a", "pool: a", ""), windowsNode("b", "", ""), workload("Pod", "nodeSelector: {pool: a, node.kubernetes.io/windows-build: 10.0.20348}"))
	if nodes := inv.Workloads[0].Nodes; len(nodes) != 2 || names(nodes) != "a a" || !nodes[0].Replaced || !nodes[1].Host.Upgrade {
		t.Errorf("the pod lands on %q", names(nodes))
	}
}

// A list for each workload would take memory in proportion to workloads times nodes.
func TestWorkloadsThatTolerateTheSameTaintsShareOneListOfNodes(t *testing.T) {
	inv := inventory(t, kube.Options{}, append(pool,
		workload("Deployment", "tolerations: [{key: unused, operator: Exists}]"),
		workload("Job", "tolerations: [{key: also-unused, operator: Exists}]"),
		workload("Pod", "tolerations: [{key: os, operator: Exists}]"))...)
	deployment, job, pod := inv.Workloads[0].Nodes, inv.Workloads[1].Nodes, inv.Workloads[2].Nodes
	if names(job) != "busy plain" || names(pod) != "busy plain tainted" {
		t.Fatalf("the Job lands on %q, and the Pod on %q", names(job), names(pod))
	}
	if &deployment[0] != &job[0] {
		t.Error("the Deployment and the Job have two copies of one list")
	}
}
