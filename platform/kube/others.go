package kube

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// An otherObject holds pod specs, but its kind is not in workloadKinds. Its
// controller may change any part of them, so they are not judged.
type otherObject struct {
	*object
	specs []podSpec
}

func (c *Cluster) addOther(file string, kind schema.GroupKind, data []byte) {
	if kind.Kind == "" || kind == kindDefinition { // a definition describes pod specs, and holds none
		return
	}
	// Most objects have none of these words, and need not be parsed.
	hasImage := bytes.Contains(data, []byte(`"image"`))
	if !hasImage && !bytes.Contains(data, []byte(`"containers"`)) {
		return
	}
	// The kind is not known, so a field of an unexpected type is not an error. Such a field stays empty.
	var doc struct {
		Metadata metadata `json:"metadata"`
	}
	var tree map[string]any
	_ = kubejson.Unmarshal(data, &doc)
	_ = kubejson.Unmarshal(data, &tree)
	delete(tree, "status")

	specs := findPodSpecs(tree, hasImage)
	if len(specs) > 0 && c.isNew(kind, tree, nil) {
		c.others = append(c.others, &otherObject{doc.Metadata.object(file, kind), specs})
	}
}

// findPodSpecs returns each mapping that has containers. Some kinds, such as Argo's Workflow, keep
// the node selector apart from their images. So if the object has an image anywhere (hasImage),
// a mapping with a node selector counts too.
func findPodSpecs(value any, hasImage bool) (specs []podSpec) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			specs = append(specs, findPodSpecs(item, hasImage)...)
		}
	case map[string]any:
		containers, _ := value["containers"].([]any)
		selector, _ := value["nodeSelector"].(map[string]any)
		if len(containers) > 0 || (hasImage && len(selector) > 0) {
			specs = append(specs, placementFields(value))
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if key != "containers" {
				specs = append(specs, findPodSpecs(value[key], hasImage)...)
			}
		}
	}
	return specs
}

// placementFields reads only the fields that say where a pod runs, so that specs within specs are not read twice.
func placementFields(mapping map[string]any) (spec podSpec) {
	fields := map[string]any{}
	for _, key := range []string{"containers", "nodeSelector", "affinity", "os", "runtimeClassName", "securityContext"} {
		fields[key] = mapping[key]
	}
	encoded, _ := json.Marshal(fields) // values that were decoded from JSON always encode
	_ = kubejson.Unmarshal(encoded, &spec)
	return spec
}

// otherWorkloads returns a workload for each other object that asks for Windows, and counts the rest by kind.
// It leaves out an object that is judged through its owner, or through the workloads that it made.
func (s *scheduler) otherWorkloads(opts Options) (workloads []*Workload, counts map[schema.GroupKind]int) {
	if len(s.others) == 0 {
		return nil, nil
	}
	present, judgedByChildren := map[objectID]bool{}, map[objectID]bool{}
	for _, o := range s.objects {
		present[o.objectID] = true
		judgedByChildren[o.owner] = true
	}
	for _, o := range s.others {
		present[o.objectID] = true
	}

	counts = map[schema.GroupKind]int{}
	for _, o := range s.others {
		judgedByOwner := o.owner != o.objectID && present[o.owner]
		if !opts.keeps(o.namespace) || judgedByChildren[o.objectID] || judgedByOwner {
			continue
		}
		wantsWindows := slices.ContainsFunc(o.specs, func(spec podSpec) bool {
			return s.workload(family{object: &object{spec: spec}}).WantsWindows
		})
		if wantsWindows {
			workloads = append(workloads, &Workload{Kind: o.kind, Namespace: o.namespace, Name: o.name, Origin: o.origin(), WantsWindows: true, UnknownKind: true})
		} else {
			counts[o.kind]++
		}
	}
	return workloads, counts
}
