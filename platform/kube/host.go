package kube

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/winmirror/winmirror/platform"
)

var errNotWindows = errors.New("the node does not run Windows")

// hostOf describes a node as a Windows host. It reads status.nodeInfo, or
// the labels where the node has not reported yet. Runtimes is empty, which
// stands for every runtime, if the node's runtime is not known.
func hostOf(node *corev1.Node) (platform.Host, error) {
	// osImage is not used: it says "Windows 10 Pro" on Windows 11.
	info := node.Status.NodeInfo
	name := strings.TrimSpace(node.Name)
	system := firstValue(info.OperatingSystem, node.Labels[corev1.LabelOSStable])
	switch {
	case system == "":
		return platform.Host{}, fmt.Errorf("node %q does not say its system in status.nodeInfo.operatingSystem", name)
	case system != string(corev1.Windows):
		return platform.Host{}, errNotWindows
	}
	version, err := platform.ParseOSVersion(firstValue(info.KernelVersion, node.Labels[corev1.LabelWindowsBuild]))
	if err != nil {
		return platform.Host{}, fmt.Errorf("node %q: status.nodeInfo.kernelVersion: %w", name, err)
	}
	runtimes, _ := platform.ParseRuntimes(info.ContainerRuntimeVersion) // nil for an unknown runtime
	return platform.Host{
		Build:        version.Build,
		Architecture: firstValue(info.Architecture, node.Labels[corev1.LabelArchStable], "amd64"),
		Runtimes:     runtimes,
		Node:         cmp.Or(name, "unnamed"),
	}, nil
}

// firstValue returns the first value that is not blank, in lower case.
func firstValue(values ...string) string {
	for _, value := range values {
		if value = strings.TrimSpace(value); value != "" {
			return strings.ToLower(value)
		}
	}
	return ""
}
