package kube

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// A distribution is a product that installs Kubernetes, and chooses the pause image.
type distribution string

const (
	rke2 distribution = "rke2"
	k3s  distribution = "k3s"
	eks  distribution = "eks"
	aks  distribution = "aks"
)

// primeRegistry is the default registry of RKE2 servers that have the setting "prime".
const primeRegistry = "registry.rancher.com"

// An install is what a node says about the distribution that set it up.
type install struct {
	distribution distribution // empty if the node does not show one
	// release is the kubelet's version. A Linux node of RKE2 adds the revision, as in v1.33.13+rke2r2.
	release string
	// The other fields come from the settings that RKE2 and K3s publish in a node's annotations.
	hasSettings     bool
	isServer        bool
	pauseImage      string
	defaultRegistry string
}

func (doc nodeJSON) install() install {
	// An annotation that is not JSON names no setting.
	var args []string
	var env map[string]string
	annotations := doc.Metadata.Annotations
	_ = json.Unmarshal([]byte(cmp.Or(annotations.RKE2Args, annotations.K3sArgs)), &args)
	_ = json.Unmarshal([]byte(cmp.Or(annotations.RKE2Env, annotations.K3sEnv)), &env)

	found := install{
		distribution:    doc.distribution(),
		release:         doc.Status.NodeInfo.KubeletVersion,
		hasSettings:     len(args) > 0,
		isServer:        len(args) > 0 && args[0] == "server",
		pauseImage:      cmp.Or(flagValue(args, "--pause-image"), env["RKE2_PAUSE_IMAGE"]),
		defaultRegistry: cmp.Or(flagValue(args, "--system-default-registry"), env["RKE2_SYSTEM_DEFAULT_REGISTRY"], env["K3S_SYSTEM_DEFAULT_REGISTRY"]),
	}
	primeByVariable, _ := strconv.ParseBool(env["RKE2_PRIME"])
	primeByFlag := slices.Contains(args, "--prime") && flagValue(args, "--prime") != "false"
	if primeByFlag || primeByVariable {
		found.defaultRegistry = cmp.Or(found.defaultRegistry, primeRegistry)
	}
	return found
}

func (doc nodeJSON) distribution() distribution {
	annotations, labels, info := doc.Metadata.Annotations, doc.Metadata.Labels, doc.Status.NodeInfo
	instanceType := labels["node.kubernetes.io/instance-type"]
	switch {
	case annotations.K3sArgs != "" || instanceType == "k3s" || strings.Contains(info.KubeletVersion, "+k3s"):
		return k3s
	case annotations.RKE2Args != "" || annotations.RKE2Env != "" || instanceType == "rke2" || strings.Contains(info.KubeletVersion, "+rke2"):
		return rke2
	case strings.Contains(info.ContainerRuntimeVersion, "-k3s"):
		// RKE2 also uses K3s's build of containerd. On Windows it runs the upstream kubelet, whose version has no suffix.
		return rke2
	case strings.Contains(info.KubeletVersion, "-eks-"):
		return eks
	case labels["kubernetes.azure.com/cluster"] != "":
		return aks
	}
	return ""
}

// flagValue returns the last value of a flag.
func flagValue(args []string, flag string) (value string) {
	for i, arg := range args {
		if rest, ok := strings.CutPrefix(arg, flag+"="); ok {
			value = rest
		} else if arg == flag && i+1 < len(args) {
			value = args[i+1]
		}
	}
	return value
}

// completedBy adds to a Windows node's install what the cluster's Linux nodes say.
// A node that has not joined yet has no release, so it takes the release of a Linux node.
func (own install) completedBy(linux []install) install {
	for _, other := range linux {
		own.distribution = cmp.Or(own.distribution, other.distribution)
		if other.distribution != own.distribution {
			continue
		}
		if own.release == "" || strings.HasPrefix(other.release, own.release+"+") {
			own.release = other.release
		}
		// An agent gets the default registry from the servers, and ignores its own setting.
		if other.isServer && other.defaultRegistry != "" {
			own.defaultRegistry = other.defaultRegistry
		}
	}
	return own
}
