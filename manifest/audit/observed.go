package audit

import (
	"slices"

	"github.com/winmirror/winmirror/internal/pauseimage"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform/kube"
)

// withObservations joins what the cluster has observed in a workload's pods with the
// findings that were predicted. A failure that none of them explains is a finding of its own.
func (r *reporter) withObservations(w *kube.Workload, findings []Finding) []Finding {
	for i := range w.Failures {
		failure := &w.Failures[i]
		at := slices.IndexFunc(findings, func(f Finding) bool { return r.explains(f, failure) })
		if at >= 0 {
			if findings[at].Observed == nil {
				findings[at].Observed = failure
			}
			continue
		}

		reason, obstacle := r.likelyCause(w, failure)
		p := r.share(Problem{
			Cause: Observed, Image: failure.Image, Pause: failure.Container == "", Reason: reason, Obstacle: obstacle,
			Observed: failure, image: r.image(failure.Image),
		})
		at = slices.IndexFunc(findings, func(f Finding) bool { return f.Problem == p && f.Container == failure.Container })
		if at < 0 {
			at = len(findings)
			findings = append(findings, Finding{Problem: p, Container: failure.Container, Image: failure.Image, Origin: w.Origin})
		}
		if f := &findings[at]; !slices.Contains(f.Nodes, failure.Node) {
			f.Nodes = append(f.Nodes, failure.Node)
			f.machines = append(f.machines, r.groupOf[failure.Node].machines...)
		}
	}
	return findings
}

// explains reports whether a finding predicts a failure.
func (r *reporter) explains(f Finding, failure *kube.Failure) bool {
	if !slices.Contains([]Cause{NoMatch, WontStart, LinuxImage, BuildMismatch, Pinned}, f.Cause) {
		return false
	}
	sameImage := f.image == r.image(failure.Image)
	sameContainer := f.Container == failure.Container
	if failure.Container == "" {
		sameContainer = f.Pause
	}
	return sameContainer && sameImage && slices.Contains(f.Nodes, failure.Node)
}

// likelyCause explains a failure that was not predicted.
// The obstacle is nil if the node probably did not get the image that the audit read.
func (r *reporter) likelyCause(w *kube.Workload, failure *kube.Failure) (reason string, obstacle *manifest.Problem) {
	img := r.image(failure.Image)
	inTemplate := slices.ContainsFunc(w.Containers, func(c kube.Container) bool { return r.image(c.Image) == img && slices.Contains(c.Nodes, failure.Node) })
	switch {
	case pauseimage.IsBuiltIn(failure.Image):
		return "the node has lost this image, which is a part of its machine image", unserved("no registry has the image, so replace the node")
	case failure.Container != "" && !inTemplate:
		return "the pod is of an earlier revision of the workload", unserved("delete the pod, if its controller does not replace it")
	case failure.Container == "" && r.image(failure.Node.Pause.Image) != img:
		return "the node uses another pause image than the one that was judged", unserved("audit the pause image that the node names")
	case img.served == nil:
		return "the image itself could not be judged", unserved("check which Windows the image was built for")
	case img.inMirror:
		return "the mirror's copy runs there, so the node probably does not use the mirror or cannot log in to it", nil
	}
	return "the registry's image should run there, so the node probably gets another one: from a mirror, or a copy that it pulled earlier", nil
}
