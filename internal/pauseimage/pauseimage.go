// Package pauseimage knows the pause images that runtimes and distributions use by default.
package pauseimage

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// eksPause cannot be pulled (awslabs/amazon-eks-ami#1632).
const eksPause = "amazonaws.com/eks/pause-windows"

// IsBuiltIn reports whether the image is a part of a node's machine image, and in no registry.
func IsBuiltIn(image string) bool {
	return image == eksPause || strings.HasPrefix(image, eksPause+":") || strings.HasPrefix(image, eksPause+"@")
}

// defaults has the defaults on Windows, by product and release. A row holds until the next one of its product.
// RKE2 and K3s change the image in a patch of each maintained minor version, so their rows go back and forth.
var defaults = []struct{ product, from, image string }{
	{"containerd", "0.0", "k8s.gcr.io/pause:3.5"},
	{"containerd", "1.5.14", "registry.k8s.io/pause:3.5"},
	{"containerd", "1.6", "k8s.gcr.io/pause:3.6"},
	{"containerd", "1.6.9", "registry.k8s.io/pause:3.6"},
	{"containerd", "1.7", "registry.k8s.io/pause:3.8"},
	{"containerd", "2.0", "registry.k8s.io/pause:3.10"},
	{"containerd", "2.2", "registry.k8s.io/pause:3.10.1"},
	{"containerd", "2.3", "registry.k8s.io/pause:3.10.2"},

	{"rke2", "0.0", "rancher/pause:3.5"},
	{"rke2", "1.21.7", "rancher/pause:3.6"},
	{"rke2", "1.22", "rancher/pause:3.5"},
	{"rke2", "1.22.4", "rancher/pause:3.6"},
	{"rke2", "1.28.3", "rancher/mirrored-pause:3.6"},
	{"rke2", "1.33.13+rke2r2", "rancher/mirrored-pause:3.10.2"},
	{"rke2", "1.34", "rancher/mirrored-pause:3.6"},
	{"rke2", "1.34.10", "rancher/mirrored-pause:3.10.2"},
	{"rke2", "1.35", "rancher/mirrored-pause:3.6"},
	{"rke2", "1.35.7", "rancher/mirrored-pause:3.10.2"},
	{"rke2", "1.36", "rancher/mirrored-pause:3.6"},
	{"rke2", "1.36.3", "rancher/mirrored-pause:3.10.2"},

	// These are the first releases after the change in k3s-io/k3s#14384.
	{"k3s", "0.0", "rancher/mirrored-pause:3.6"},
	{"k3s", "1.33.13+k3s2", "rancher/mirrored-pause:3.10.2"},
	{"k3s", "1.34", "rancher/mirrored-pause:3.6"},
	{"k3s", "1.34.10", "rancher/mirrored-pause:3.10.2"},
	{"k3s", "1.35", "rancher/mirrored-pause:3.6"},
	{"k3s", "1.35.7", "rancher/mirrored-pause:3.10.2"},
	{"k3s", "1.36", "rancher/mirrored-pause:3.6"},
	{"k3s", "1.36.3", "rancher/mirrored-pause:3.10.2"},

	{"eks", "0.0", eksPause + ":latest"},
	{"aks", "0.0", "mcr.microsoft.com/oss/v2/kubernetes/pause:3.10.2"},
}

// Default returns the pause image that a release of containerd, rke2, k3s, eks or aks
// uses unless its configuration names another. It is empty for any other product.
func Default(product, release string) (image string) {
	for _, row := range defaults {
		if row.product == product && isAtLeast(release, row.from) {
			image = row.image
		}
	}
	return image
}

// isAtLeast compares two releases. A release that does not show its revision counts as the newest one.
func isAtLeast(release, from string) bool {
	parsed, err := version.ParseGeneric(release)
	if err != nil {
		return false
	}
	if first := version.MustParseGeneric(from); !parsed.EqualTo(first) {
		return parsed.AtLeast(first)
	}
	_, revision, _ := strings.Cut(release, "+")
	_, firstRevision, _ := strings.Cut(from, "+")
	return revision == "" || revision >= firstRevision
}
