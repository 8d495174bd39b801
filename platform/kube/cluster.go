package kube

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Cluster collects Kubernetes objects. The zero value is empty and ready to use.
type Cluster struct {
	nodes      []*Node
	otherNodes map[string]bool // the names of the nodes that do not run Windows
	// installs come from the nodes that do not run Windows. Those nodes say more about the distribution than a Windows node does.
	installs []install
	classes  map[string]*runtimeClass
	objects  []*object
	// others are the objects that hold a pod spec, and whose kind is not in workloadKinds.
	others []*otherObject
	events map[objectID][]event // by pod
	// hasSavedEvents is set if some of the events come from a file.
	hasSavedEvents bool
	seen           map[[sha256.Size]byte]bool
	warnings       []string
}

// Origin is the object in which something is written.
type Origin struct {
	// File is the name that was given to [Cluster.AddFromFile]. It is empty after [Cluster.Add].
	File                  string
	Kind, Namespace, Name string
}

// Add reads one object from its JSON, and ignores an object that it already has.
// If the kind is not one of [Kinds], Add only looks for a pod spec in the object. The kind is
// a parameter because the items of a list from the API server do not state their kind.
func (c *Cluster) Add(kind schema.GroupVersionKind, object []byte) error {
	return c.AddFromFile("", kind, object)
}

// AddFromFile is like [Cluster.Add], and also records the file in the object's [Origin].
func (c *Cluster) AddFromFile(file string, kind schema.GroupVersionKind, object []byte) error {
	if c.seen == nil {
		c.otherNodes = map[string]bool{}
		c.classes = map[string]*runtimeClass{}
		c.events = map[objectID][]event{}
		c.seen = map[[sha256.Size]byte]bool{}
	}
	known := canonicalKind(kind)
	switch {
	case known == kindEvent || known == kindNewEvent:
		return c.addEvent(file, object)
	case !slices.Contains(knownKinds, known):
		c.addOther(file, known, object)
		return nil
	}

	add := c.addWorkload
	switch known {
	case kindNode:
		add = c.addNode
	case kindRuntimeClass:
		add = c.addRuntimeClass
	}
	d := newDecoder(object)
	meta, err := add(file, known, d)
	if err != nil && d.dropped != nil {
		return fmt.Errorf("%w; %s", err, strings.Join(d.dropped, "; "))
	}
	for _, note := range d.dropped {
		c.warnings = append(c.warnings, describeObject(known.Kind, string(meta.Namespace), meta.name())+": "+note)
	}
	return err
}

// describeObject returns "Deployment shop/web", or "Deployment web" without a namespace.
func describeObject(kind, namespace, name string) string {
	return kind + " " + strings.TrimPrefix(namespace+"/"+name, "/")
}

func (c *Cluster) addRuntimeClass(_ string, _ schema.GroupKind, d *decoder) (metadata, error) {
	var class runtimeClass
	err := decode(d, &class)
	if err == nil {
		c.classes[class.Metadata.name()] = &class
	}
	return class.Metadata, err
}

func (c *Cluster) addNode(file string, _ schema.GroupKind, d *decoder) (metadata, error) {
	var doc nodeJSON
	if err := decode(d, &doc); err != nil {
		return doc.Metadata, err
	}
	node, err := doc.node(file)
	switch {
	case errors.Is(err, errNotWindows):
		c.otherNodes[doc.Metadata.name()] = true
		if found := doc.install(); found.distribution != "" && !slices.Contains(c.installs, found) {
			c.installs = append(c.installs, found)
		}
	case err != nil:
		return doc.Metadata, err
	case c.isNew(kindNode, doc, nil):
		c.nodes = append(c.nodes, node)
	}
	return doc.Metadata, nil
}

func (c *Cluster) addWorkload(file string, kind schema.GroupKind, d *decoder) (metadata, error) {
	var doc workloadJSON
	if err := decode(d, &doc); err != nil {
		return doc.Metadata, err
	}
	o := doc.object(file, kind)
	if kind == kindPlan {
		var plan planJSON
		if err := decode(d, &plan); err != nil {
			return doc.Metadata, err
		}
		plan.fill(o)
	} else {
		var err error
		if o.spec, err = d.podSpec(workloadKindOf(kind).podSpec); err != nil {
			return doc.Metadata, err
		}
	}

	hasContainers := len(o.spec.Containers) > 0
	switch {
	case !hasContainers && doc.Spec.WorkloadRef.Name != "":
		// This Rollout runs the template of another workload, which is judged by itself.
	case !hasContainers && o.owner == (objectID{}) && !o.finished:
		return doc.Metadata, errors.New("it has no containers")
	case c.isNew(kind, doc, &o.spec):
		c.objects = append(c.objects, o)
	}
	return doc.Metadata, nil
}

// isNew reports whether an object differs from each earlier one. Objects that only
// share a name are all kept, since files may hold several versions of one.
func (c *Cluster) isNew(kind schema.GroupKind, doc any, spec *podSpec) bool {
	encoded, _ := json.Marshal([]any{kind, doc, spec}) // values that were decoded from JSON always encode
	key := sha256.Sum256(encoded)
	seen := c.seen[key]
	c.seen[key] = true
	return !seen
}

func (m metadata) name() string { return cmp.Or(string(m.Name), m.GenerateName) }
