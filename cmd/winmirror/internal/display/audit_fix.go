package display

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform/kube"
	"github.com/winmirror/winmirror/registry"
)

// fix returns the lines of a problem's fix. w is needed only where the problem belongs on Linux.
func (a Audit) fix(p *audit.Problem, w *kube.Workload) (lines []string) {
	switch {
	case p.StuckPod != nil:
		if p.Correction != nil {
			lines = []string{a.copyCommand(p, a.target(p.Image))}
		}
		return append(lines, a.kubectl(objectWords("delete", "pod", p.StuckPod)...), commentPrefix+"the pod is of an old revision, and its StatefulSet does not replace it")
	case p.Err != nil:
		return readHints(p)
	case belongsOnLinux(p):
		return a.linuxFix(w)
	case p.Cause == audit.Pinned:
		return []string{a.copyCommand(p, "TARGET"), commentPrefix + "then pin TARGET@" + p.Correction.Digest.String()}
	case p.Correction != nil:
		return []string{a.copyCommand(p, a.target(p.Image))}
	case isFixedByOtherCorrections(p):
		return []string{"the corrections of the other findings remove this mismatch too"}
	}
	if p.Obstacle != nil {
		lines = append(lines, p.Obstacle.Message)
		if p.Obstacle.Cause == manifest.CauseNeedsHyperV {
			lines[0] += ", through a RuntimeClass whose handler is runhcs-wcow-hypervisor"
		}
	}
	if p.Cause == audit.BuildMismatch {
		lines = append(lines, "every pod on a node uses its pause image, so try another one first with --pause-image")
	}
	switch s := p.Selector; {
	case s == nil:
	case s.Operator == corev1.NodeSelectorOpIn && len(s.Values) == 1:
		lines = append(lines, fmt.Sprintf("to stay on nodes where it runs, add to the nodeSelector: %s: %s", s.Key, s.Values[0]))
	default:
		lines = append(lines, fmt.Sprintf("to stay on nodes where it runs, require the node affinity: {key: %s, operator: %s, values: [%s]}", s.Key, s.Operator, strings.Join(s.Values, ", ")))
	}
	if p.Selector != nil && slices.ContainsFunc(p.Workloads, (*kube.Workload).HasNodeName) {
		lines = append(lines, "remove nodeName too where it is set, because it bypasses the scheduler")
	}
	return lines
}

func isFixedByOtherCorrections(p *audit.Problem) bool {
	return p.Cause == audit.BuildMismatch && p.Obstacle == nil && p.StuckPod == nil
}

func readHints(p *audit.Problem) []string {
	_, hints := Explain(p.Err)
	var failure *registry.Error
	switch {
	case p.Pause:
		hints = append(hints, "if the nodes use another pause image, name it with --pause-image")
	case !errors.As(p.Err, &failure):
		hints = append(hints, "check the image's name in the workload")
	case failure.Cause == registry.CauseDenied && failure.Side == registry.SideSource:
		hints = append(hints, "on a live cluster, --pull-secrets uses the workloads' own logins")
	}
	if hints == nil {
		return []string{"run 'winmirror inspect --debug' on the image to see each request"}
	}
	return hints
}

// target is the image's place in the mirror, or a placeholder.
func (a Audit) target(image string) string {
	if source, err := registry.ParseReference(image); err == nil && a.Mirror != (registry.Mirror{}) {
		if target, err := a.Mirror.Target(source); err == nil {
			return target.String()
		}
	}
	return "TARGET"
}

func (a Audit) copyCommand(p *audit.Problem, target string) string {
	return Command(slices.Concat([]string{"winmirror", "copy", sourceName(p.Image), target}, optionFlags(p.Correction.Options), a.CopyFlags)...)
}

// sourceName keeps a pod's image, such as oci:1, from being read as a local folder.
func sourceName(image string) string {
	if ref, err := registry.ParseReference(image); err != nil || ref.Local() {
		return "docker://" + image
	}
	return image
}

// corrections returns one problem for each image that a mirror can correct. A mirror
// ignores the registry in a name, so an image that two registries have needs only one.
// Where such images differ, either would replace the other, so they are in clashes instead.
func (a Audit) corrections() (problems []*audit.Problem, clashes [][]string) {
	type mirrored struct{ repository, tag string }
	var byName groups[mirrored, *audit.Problem]
	for _, p := range a.Problems {
		if p.Correction != nil && p.Cause != audit.Pinned {
			ref, _ := registry.ParseReference(sourceName(p.Image)) // it has been read
			byName.add(mirrored{ref.Repository(), cmp.Or(ref.Tag(), "latest")}, p)
		}
	}
	for _, name := range byName.keys {
		first := byName.values[name][0]
		images := []string{first.Image}
		for _, p := range byName.values[name] {
			if p.Correction.Digest != first.Correction.Digest {
				images = appendNew(images, p.Image)
			}
		}
		if len(images) > 1 {
			clashes = append(clashes, images)
		} else {
			problems = append(problems, first)
		}
	}
	slices.SortFunc(problems, func(a, b *audit.Problem) int { return strings.Compare(a.Image, b.Image) })
	return problems, clashes
}
