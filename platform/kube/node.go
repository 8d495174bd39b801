package kube

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/winmirror/winmirror/internal/hostlist"
	"github.com/winmirror/winmirror/platform"
)

// Node is a Windows node.
type Node struct {
	// Name is the node's name, or the build for one of Options.Hosts.
	Name string
	Host platform.Host
	// Version has the revision of the node's Windows. It is zero where that is not known, as after an upgrade.
	Version platform.Version
	// Pause is the image that every pod on the node pulls.
	Pause Pause
	// Origin is zero for an assumed node.
	Origin Origin
	// Assumed is set for one of Options.Hosts, which is not a node of the cluster.
	Assumed bool
	// Replaced is set if one of Options.Upgrades changes this node. The upgraded node is a separate Node.
	Replaced bool

	object   *corev1.Node // with the name, the labels and the lasting taints
	runtime  string       // as the node reports it
	pause    pauseClues
	images   []unique.Handle[string] // the names in status.images, which many nodes share
	osImage  string
	position int // in Inventory.Nodes
}

// HasImage reports whether the node lists an image in its status. By default, a node lists at most 50.
func (n *Node) HasImage(image string) bool {
	named, err := reference.ParseDockerRef(image)
	if err != nil {
		return false
	}
	// containerd lists the full name, and Docker the short one.
	return slices.Contains(n.images, unique.Make(named.String())) || slices.Contains(n.images, unique.Make(reference.FamiliarString(named)))
}

// RancherProduct returns "rke2" or "k3s" if that product has set up the node, and otherwise "".
// Both products write containerd's configuration themselves.
func (n *Node) RancherProduct() string {
	if d := n.pause.distribution; d == rke2 || d == k3s {
		return string(d)
	}
	return ""
}

// LaterBuilds returns the builds that the node will have without anyone's action, because Windows 11 updates itself.
func (n *Node) LaterBuilds() (builds []platform.Build) {
	windows11, _ := platform.ParseHosts("win11")
	isWindows11 := n.Host.Group == "win11"
	for _, host := range windows11 {
		// Server 2025 has the build of Windows 11 24H2, so only osImage tells them apart.
		if host.Build == n.Host.Build && !strings.Contains(host.Build.Product(), "Server") {
			isWindows11 = true
		}
		if host.Build > n.Host.Build {
			builds = append(builds, host.Build)
		}
	}
	// Windows 11 calls itself Windows 10 in osImage.
	isClient := strings.HasPrefix(n.osImage, "Windows 1") && n.Host.Build >= windows11[0].Build
	if isWindows11 || isClient {
		return builds
	}
	return nil
}

func (doc nodeJSON) object() *corev1.Node {
	info := doc.Status.NodeInfo
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: string(doc.Metadata.Name), Labels: stringMap(doc.Metadata.Labels)},
		Status: corev1.NodeStatus{NodeInfo: corev1.NodeSystemInfo{
			OperatingSystem: info.OperatingSystem, Architecture: info.Architecture,
			KernelVersion: string(info.KernelVersion), ContainerRuntimeVersion: info.ContainerRuntimeVersion,
		}},
	}
}

func (doc nodeJSON) node(file string) (*Node, error) {
	object := doc.object()
	host, err := hostOf(object)
	if err != nil {
		return nil, err
	}
	// The kubelet always sets the standard labels. If they are missing, someone has removed them from the file.
	if object.Labels[corev1.LabelOSStable] == "" {
		maps.Copy(object.Labels, standardLabels(host))
		object.Labels[corev1.LabelHostname] = cmp.Or(object.Labels[corev1.LabelHostname], host.Node)
	}
	for _, t := range doc.Spec.Taints {
		if taint := (corev1.Taint{Key: t.Key, Value: string(t.Value), Effect: t.Effect}); blocks(taint) {
			object.Spec.Taints = append(object.Spec.Taints, taint)
		}
	}
	info := doc.Status.NodeInfo
	node := &Node{
		Name:    host.Node,
		Host:    host,
		Origin:  doc.Metadata.object(file, kindNode).origin(),
		object:  object,
		runtime: info.ContainerRuntimeVersion,
		osImage: info.OSImage,
		pause:   doc.pauseClues(),
	}
	node.Version, _ = platform.ParseOSVersion(string(info.KernelVersion)) // a node that has not reported yet has none
	for _, image := range doc.Status.Images {
		for _, name := range image.Names {
			node.images = append(node.images, unique.Make(name))
		}
	}
	return node, nil
}

const (
	labelOSBeta   = "beta.kubernetes.io/os"
	labelArchBeta = "beta.kubernetes.io/arch"
)

func standardLabels(host platform.Host) map[string]string {
	return map[string]string{
		corev1.LabelOSStable: string(corev1.Windows), labelOSBeta: string(corev1.Windows),
		corev1.LabelArchStable: host.Architecture, labelArchBeta: host.Architecture,
		corev1.LabelWindowsBuild: platform.Version{Build: host.Build}.String(),
	}
}

func labelledNode(labels map[string]string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}}
}

// allNodes returns the cluster's nodes, their upgrades and the added hosts, each with its pause image.
func (c *Cluster) allNodes(opts Options) []*Node {
	var nodes []*Node
	add := func(node Node) {
		nodes = append(nodes, &node)
		for _, host := range hostlist.Upgraded([]platform.Host{node.Host}, opts.Upgrades) {
			nodes = append(nodes, node.upgradedTo(host))
			node.Replaced = true
		}
	}
	fromEvents := c.pausesFromEvents()
	for _, added := range c.nodes {
		node := *added
		node.pause.install = node.pause.completedBy(c.installs)
		node.pause.fromEvent = fromEvents[node.Name]
		add(node)
	}
	for _, host := range opts.Hosts {
		host.Architecture = cmp.Or(host.Architecture, "amd64")
		add(Node{
			Name: cmp.Or(host.Node, host.Build.String()), Host: host, Assumed: true,
			object: labelledNode(standardLabels(host)), pause: pauseClues{install: install{}.completedBy(c.installs)},
		})
	}
	slices.SortStableFunc(nodes, func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	for i, node := range nodes {
		node.position = i
		node.Pause = node.pause.resolve(opts.PauseImage, node.Host)
	}
	return nodes
}

// upgradedTo returns a copy of the node as it will be after an upgrade to host. The kubelet updates the
// build label after an upgrade, which changes what may land there.
func (n Node) upgradedTo(host platform.Host) *Node {
	n.Replaced = false
	if host.Build != n.Host.Build {
		// The images on the node were made for its old build.
		n.Version, n.images = platform.Version{}, nil
		n.object = n.object.DeepCopy()
		n.object.Labels[corev1.LabelWindowsBuild] = platform.Version{Build: host.Build}.String()
	}
	if !slices.Equal(host.Runtimes, n.Host.Runtimes) {
		n.pause = n.pause.withoutDefault(n.Host)
	}
	n.Host = host
	return &n
}
