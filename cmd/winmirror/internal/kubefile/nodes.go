package kubefile

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/textfile"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

// Nodes are the Windows nodes of a cluster.
type Nodes struct {
	Hosts    []platform.Host
	Warnings []string
}

const nodesHint = "the output of 'kubectl get nodes -o json' (or -o yaml)"

// ReadHosts returns the Windows nodes of a --nodes file.
func (r *Reader) ReadHosts(path string) (Nodes, error) {
	if nodes, ok := r.nodes[path]; ok {
		return nodes, nil
	}
	text, err := r.Text.Read(path)
	if err != nil {
		return Nodes{}, err
	}
	nodes, err := parseNodes(text)
	if err != nil {
		return Nodes{}, fmt.Errorf("%s: %w", textfile.Name(path), err)
	}
	if r.nodes == nil {
		r.nodes = map[string]Nodes{}
	}
	r.nodes[path] = nodes
	return nodes, nil
}

// parseNodes keeps the order of the file.
func parseNodes(text []byte) (Nodes, error) {
	var nodes Nodes
	seen := map[string]bool{} // a file may have one node several times, as it was on different days
	count, err := newObjectFile(text).eachNode(func(object []byte) error {
		var cluster kube.Cluster
		if err := cluster.Add(nodeKind, object); err != nil {
			return err
		}
		inventory := cluster.Inventory(kube.Options{})
		for _, node := range inventory.Nodes {
			if key := fmt.Sprint(node.Host); !seen[key] {
				seen[key] = true
				nodes.Hosts = append(nodes.Hosts, node.Host)
				nodes.Warnings = append(nodes.Warnings, inventory.Warnings...)
			}
		}
		return nil
	})
	if err != nil {
		return Nodes{}, err
	}
	if len(nodes.Hosts) == 0 {
		return Nodes{}, fmt.Errorf("it has no Windows node, only %d of other systems", count)
	}
	return nodes, nil
}

var nodeKind = corev1.SchemeGroupVersion.WithKind("Node")

// eachNode reads a file that must hold nodes and nothing else. It returns their number.
func (file *objectFile) eachNode(use func(object []byte) error) (count int, err error) {
	var inNode bool // the error is about one node, and not about the whole file
	err = file.eachObject(func(object kubeObject) error {
		switch kind := object.kind.Kind; {
		case strings.HasSuffix(kind, "List"): // eachObject passes on a list only if the list has no items
			return nil
		case kind != "" && !strings.EqualFold(kind, "Node"):
			return fmt.Errorf("it holds a %q", kind)
		}
		count++
		err := use(object.json)
		inNode = err != nil && object.kind.Kind != ""
		return explainShape(object.json, err)
	})
	switch {
	case err != nil && !inNode:
		return count, fmt.Errorf("it is not %s: %w", nodesHint, err)
	case count == 0:
		return 0, fmt.Errorf("it has no node at all; expected %s", nodesHint)
	}
	return count, err
}
