package kube_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winmirror/winmirror/platform/kube"
)

func TestANodeGivesItsHost(t *testing.T) {
	type info = corev1.NodeSystemInfo
	labels := map[string]string{"kubernetes.io/os": "windows", "kubernetes.io/arch": "arm64", "node.kubernetes.io/windows-build": "10.0.20348"}
	for name, c := range map[string]struct {
		labels map[string]string
		info   info
		want   string
	}{
		"the status wins over the labels": {
			labels, info{OperatingSystem: "windows", Architecture: "amd64", KernelVersion: "10.0.22000.1574", ContainerRuntimeVersion: "containerd://1.6.14-k3s1"},
			"a 22000/amd64 [containerd:1.6.14]",
		},
		"labels alone":           {labels, info{}, "a 20348/arm64 []"},
		"spaces and letter case": {nil, info{OperatingSystem: " Windows", KernelVersion: "10.0.22000.1 ", ContainerRuntimeVersion: "docker"}, "a 22000/amd64 [docker]"},
		"an unknown runtime":     {labels, info{ContainerRuntimeVersion: "cri-o://1.30.0"}, "a 20348/arm64 []"},
		"Linux":                  {labels, info{OperatingSystem: "linux"}, "no Windows node"},
		"no system":              {nil, info{}, `node "a" does not say its system`},
		"no build":               {nil, info{OperatingSystem: "windows", KernelVersion: "22H2"}, `node "a": status.nodeInfo.kernelVersion`},
	} {
		object, err := json.Marshal(corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: c.labels}, Status: corev1.NodeStatus{NodeInfo: c.info}})
		if err != nil {
			t.Fatal(err)
		}
		var cluster kube.Cluster
		got := "no Windows node"
		if err := cluster.Add(corev1.SchemeGroupVersion.WithKind("Node"), object); err != nil {
			got = err.Error()
		}
		for _, node := range cluster.Inventory(kube.Options{}).Nodes {
			got = fmt.Sprint(node.Host.Node, " ", node.Host.Build, "/", node.Host.Architecture, " ", node.Host.Runtimes)
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
