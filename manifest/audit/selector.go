package audit

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

var linuxSelector = &corev1.NodeSelectorRequirement{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{string(corev1.Linux)}}

func linuxImage(s situation, f manifest.Finding) Problem {
	p := Problem{Cause: LinuxImage, Reason: f.Obstacle.Message}
	switch {
	case !s.needsWindows:
		p.Selector = linuxSelector
	case s.injected:
		p.Obstacle = unserved("the workload needs Windows, and its template does not have this container; turn off what adds it to the pods")
	default:
		p.Obstacle = unserved("the workload needs Windows; give this container an image that has a Windows child")
		p.needs = []Change{ChangeRebuild}
	}
	return p
}

func wrongOS(w *kube.Workload) Problem {
	if w.WantsWindows {
		return Problem{
			Cause: WrongOS, Reason: "spec.os.name is linux and the workload asks for Windows nodes, where the kubelet rejects the pod",
			Obstacle: unserved("make spec.os.name and the selector name the same system"), needs: []Change{ChangeSelector},
		}
	}
	return Problem{Cause: WrongOS, Reason: "spec.os.name is linux, which the scheduler ignores; on a Windows node the kubelet rejects the pod", Selector: linuxSelector}
}

// selector returns a requirement that leaves only nodes where the image and the rest of its pod run, or nil if there is none.
func (r *reporter) selector(img *image, s situation) *corev1.NodeSelectorRequirement {
	for _, label := range []struct {
		key   string
		value func(platform.Host) string
	}{
		{corev1.LabelWindowsBuild, func(h platform.Host) string { return platform.Version{Build: h.Build}.String() }},
		{corev1.LabelArchStable, func(h platform.Host) string { return h.Architecture }},
	} {
		good, bad := map[string]bool{}, map[string]bool{}
		for m, f := range img.final()[s.isolation][:r.presentMachines] {
			value := label.value(r.machines[m])
			otherContainerFails := s.blocked != "" && s.blocked[m] == 1
			if f.Verdict.Fails() || otherContainerFails {
				bad[value] = true
			} else {
				good[value] = true
			}
		}
		maps.DeleteFunc(good, func(value string, _ bool) bool { return bad[value] })
		switch {
		case len(good) == 0:
			continue
		case !s.needsWindows && img.hasLinux && label.key == corev1.LabelWindowsBuild:
			// Linux nodes do not have this label, so only NotIn lets the workload still run on them.
			return &corev1.NodeSelectorRequirement{Key: label.key, Operator: corev1.NodeSelectorOpNotIn, Values: slices.Sorted(maps.Keys(bad))}
		default:
			return &corev1.NodeSelectorRequirement{Key: label.key, Operator: corev1.NodeSelectorOpIn, Values: slices.Sorted(maps.Keys(good))}
		}
	}
	if !s.needsWindows && img.hasLinux {
		return linuxSelector
	}
	return nil
}
