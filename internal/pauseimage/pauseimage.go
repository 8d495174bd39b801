// Package pauseimage knows the pause images that runtimes and distributions use by default.
package pauseimage

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// eksPause is a part of the machine image of EKS nodes, and cannot be pulled from any registry (awslabs/amazon-eks-ami#1632).
const eksPause = "amazonaws.com/eks/pause-windows"

// IsBuiltIn reports whether the image is a part of a node's machine image, and in no registry.
func IsBuiltIn(image string) bool {
	return image == eksPause || strings.HasPrefix(image, eksPause+":") || strings.HasPrefix(image, eksPause+"@")
}

// defaults has the default pause images on Windows, by product and release. A row applies from its
// release until the next row of the same product. RKE2 and K3s change the image in a patch release of
// each maintained minor version, so their rows alternate between the old image and the new one.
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

	// The rows for 3.10.2 name the first release of each minor version after K3s changed its default (k3s-io/k3s#14384).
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

// isAtLeast reports whether release is equal to from, or later. A revision follows the plus
// sign, as in 1.33.13+rke2r2. A release without a revision counts as the newest revision.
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
	// Revisions differ only in the number at their end, so a longer one is later.
	return revision == "" || cmp.Or(cmp.Compare(len(revision), len(firstRevision)), cmp.Compare(revision, firstRevision)) >= 0
}
