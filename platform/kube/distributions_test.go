package kube_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/internal/pauseimage"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

func nodesOf(t *testing.T, distribution string) []string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + distribution + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(text), "\n---\n")
}

func TestTheNodesOfEachDistribution(t *testing.T) {
	for distribution, want := range map[string]string{
		"rke2":    "rancher/pause:3.6 default, built in: false, takes a plain pod: true, updates itself: true",
		"aks":     "mcr.microsoft.com/oss/v2/kubernetes/pause:3.10.2 default, built in: false, takes a plain pod: true, updates itself: false",
		"eks":     "amazonaws.com/eks/pause-windows:latest node-images, built in: true, takes a plain pod: true, updates itself: false",
		"gke":     "gcr.io/gke-release/pause-win:1.5.1 node-images, built in: false, takes a plain pod: false, updates itself: false",
		"kubeadm": "k8s.gcr.io/pause:3.6 default, built in: false, takes a plain pod: true, updates itself: false",
	} {
		inv := inventory(t, kube.Options{}, append(nodesOf(t, distribution), workload("Pod", ""))...)
		node := inv.Nodes[0]
		got := fmt.Sprintf("%s %s, built in: %t, takes a plain pod: %t, updates itself: %t",
			node.Pause.Image, node.Pause.Origin, pauseimage.IsBuiltIn(node.Pause.Image), len(inv.Workloads[0].Nodes) == 1, node.LaterBuilds() != nil)
		if got != want || inv.Warnings != nil {
			t.Errorf("%s:\ngot  %s, %q\nwant %s", distribution, got, inv.Warnings, want)
		}
	}
}

func server(kubelet, args string) string {
	return fmt.Sprintf(`{kind: Node, metadata: {name: server, annotations: {rke2.io/node-args: '["server"%s]'}}, status: {nodeInfo: {operatingSystem: linux, kubeletVersion: %q}}}`, args, kubelet)
}

func TestRKE2AndK3sAreRecognisedByAnyOfTheirMarks(t *testing.T) {
	const plain, agent = "containerd://1.7.27", `rke2.io/node-args: '["agent"]'`
	for name, c := range map[string]struct {
		nodes []string
		want  string
	}{
		"no mark":            {[]string{pauseNode(plain, "v1.30.4", "", "")}, "registry.k8s.io/pause:3.8"},
		"the annotation":     {[]string{pauseNode(plain, "v1.30.4", agent, "")}, "rancher/mirrored-pause:3.6"},
		"the runtime":        {[]string{pauseNode("containerd://1.6.15-k3s1", "v1.24.10", "", "")}, "rancher/pause:3.6"},
		"a Linux node":       {[]string{pauseNode(plain, "v1.27.11", "", ""), server("v1.27.11+rke2r1", "")}, "rancher/pause:3.6"},
		"K3s":                {[]string{pauseNode("containerd://1.7.7-k3s1", "v1.28.2+k3s-b8dc9553", "", "")}, "rancher/mirrored-pause:3.6"},
		"the first revision": {[]string{pauseNode(plain, "v1.33.13", "", ""), server("v1.33.13+rke2r1", "")}, "rancher/mirrored-pause:3.6"},
		"the next revision":  {[]string{pauseNode(plain, "v1.33.13", "", ""), server("v1.33.13+rke2r2", "")}, "rancher/mirrored-pause:3.10.2"},
		"a newer server":     {[]string{pauseNode(plain, "v1.34.9", "", ""), server("v1.34.10+rke2r1", "")}, "rancher/mirrored-pause:3.6"},
		"the servers' registry": {
			[]string{pauseNode(plain, "v1.30.4", `rke2.io/node-args: '["agent","--system-default-registry","old.corp"]'`, ""), server("v1.30.4+rke2r1", `,"--system-default-registry","r.corp/hub"`)},
			"r.corp/hub/rancher/mirrored-pause:3.6",
		},
		"prime":     {[]string{pauseNode(plain, "v1.35.0", "", ""), server("v1.35.0+rke2r1", `,"--prime","true"`)}, "registry.rancher.com/rancher/mirrored-pause:3.6"},
		"not prime": {[]string{pauseNode(plain, "v1.35.0", "", ""), server("v1.35.0+rke2r1", `,"--prime","false"`)}, "rancher/mirrored-pause:3.6"},
		"the image of the last release": {
			[]string{pauseNode(plain, "v1.34.10", agent, "'docker.io/rancher/mirrored-pause:3.6', 'registry.k8s.io/pause:3.11'")}, "rancher/mirrored-pause:3.10.2",
		},
		"a default that is newer than the table": {[]string{pauseNode(plain, "v1.40.0", agent, "'docker.io/rancher/mirrored-pause:3.12'")}, "docker.io/rancher/mirrored-pause:3.12"},
		"EKS with a full list of images":         {[]string{pauseNode(plain, "v1.30.4-eks-a737599", "", "")}, "amazonaws.com/eks/pause-windows:latest"},
	} {
		if got := inventory(t, kube.Options{}, c.nodes...).Nodes[0].Pause.Image; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAnAddedHostJoinsTheClustersDistribution(t *testing.T) {
	inv := inventory(t, kube.Options{Hosts: []platform.Host{{Build: 22000}}}, server("v1.24.9+rke2r2", ""))
	if got := inv.Nodes[0].Pause.Image; got != "rancher/pause:3.6" {
		t.Errorf("got %s", got)
	}
}

// The values were read from scripts/version.sh and scripts/build-windows-binary at each tag of RKE2, and from containerd's config at each of its tags.
func TestTheDefaultPauseImageOfEachRelease(t *testing.T) {
	for image, releases := range map[string]string{
		"rancher/pause:3.5":             "v1.21.6 v1.22.3",
		"rancher/pause:3.6":             "v1.21.7 v1.22.4 v1.27.16 v1.28.2",
		"rancher/mirrored-pause:3.6":    "v1.28.3 v1.33.12 v1.34.1 v1.34.9 v1.35.0 v1.35.6 v1.36.0 v1.36.2",
		"rancher/mirrored-pause:3.10.2": "v1.33.13 v1.34.10 v1.35.7 v1.36.3 v1.37.0",
		"k8s.gcr.io/pause:3.5":          "1.5.0 1.5.13",
		"registry.k8s.io/pause:3.5":     "1.5.14",
		"k8s.gcr.io/pause:3.6":          "1.6.0 1.6.8",
		"registry.k8s.io/pause:3.6":     "1.6.9",
	} {
		for release := range strings.FieldsSeq(releases) {
			node := pauseNode("containerd://"+release, "", "", "")
			if release[0] == 'v' {
				node = pauseNode("containerd://1.7.27-k3s1", release, "", "")
			}
			if got := inventory(t, kube.Options{}, node).Nodes[0].Pause.Image; got != image {
				t.Errorf("%s: got %s, want %s", release, got, image)
			}
		}
	}
}

func TestATemporaryTaintKeepsNoWorkloadOff(t *testing.T) {
	for key, temporary := range map[string]bool{
		"ToBeDeletedByClusterAutoscaler": true, "karpenter.sh/disrupted": true, "node.cloudprovider.kubernetes.io/uninitialized": true,
		"startup-taint.cluster-autoscaler.kubernetes.io/x": true, "ebs.csi.aws.com/agent-not-ready": true,
		"node.kubernetes.io/os": false, "kubernetes.azure.com/scalesetpriority": false, "karpenter.sh/other": false,
	} {
		inv := inventory(t, kube.Options{}, windowsNode("a", "", "{key: "+key+", effect: NoSchedule}"), workload("Pod", ""))
		if got := len(inv.Workloads[0].Nodes) == 1; got != temporary {
			t.Errorf("%s: lands is %t", key, got)
		}
	}
}

func TestOnlyWindows11UpdatesItself(t *testing.T) {
	for _, c := range []struct{ build, osImage, want string }{
		{"22631", "", "[26100 26200 26300 28000]"},
		{"26100", "Windows 10 Pro", "[26200 26300 28000]"},
		{"26100", "Windows 11 Enterprise", "[26200 26300 28000]"},
		{"26100", "Windows Server 2025 Datacenter", "[]"},
		{"19045", "Windows 10 Pro", "[]"},
	} {
		node := fmt.Sprintf("{kind: Node, metadata: {name: a}, status: {nodeInfo: {operatingSystem: windows, kernelVersion: 10.0.%s.1, osImage: %q}}}", c.build, c.osImage)
		if got := fmt.Sprint(inventory(t, kube.Options{}, node).Nodes[0].LaterBuilds()); got != c.want {
			t.Errorf("%s, %s: got %s, want %s", c.build, c.osImage, got, c.want)
		}
	}
}
