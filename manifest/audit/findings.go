package audit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/winmirror/winmirror/internal/pauseimage"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

func isLinuxPod(w *kube.Workload) bool { return w.OS == corev1.Linux }

const unversionedReason = "its controller has not chosen the image yet"

// doubtsAbout returns what cannot be judged about the workload as a whole.
func doubtsAbout(w *kube.Workload) (reasons []string) {
	if w.UnknownKind {
		return []string{fmt.Sprintf("it asks for Windows, and the pods that a %s makes are not known; audit its pods once they exist", w.Kind)}
	}
	if w.MissingClass != "" {
		reasons = append(reasons, fmt.Sprintf("RuntimeClass %q was not found, so its handler, selector and tolerations are not known", w.MissingClass))
	}
	if len(w.Nodes) == 0 && w.WantsWindows {
		reasons = append(reasons, "Windows is asked for, and no Windows node fits the selector, affinity and tolerations")
	} else if w.NoNodeAfterUpgrade {
		reasons = append(reasons, "it fits no node after the upgrade, which changes the label "+corev1.LabelWindowsBuild)
	}
	return reasons
}

// findingsOf returns all that is wrong with a workload, before exceptions apply.
func (r *reporter) findingsOf(w *kube.Workload) []Finding {
	findings := r.predict(w, nil)
	for _, reason := range doubtsAbout(w) {
		findings = append(findings, Finding{Problem: r.share(Problem{Cause: Undecided, Reason: reason}), Origin: w.Origin})
	}
	for _, pod := range w.StuckPods {
		findings = append(findings, r.predict(pod, pod)...)
	}
	return r.withObservations(w, findings)
}

// predict judges w on its nodes. If w is a stuck pod, stuckPod is w. Otherwise it is nil.
func (r *reporter) predict(w, stuckPod *kube.Workload) []Finding {
	if len(w.Nodes) == 0 {
		return nil
	}
	var findings []Finding
	if isLinuxPod(w) {
		findings = r.everywhere(w.Nodes, wrongOS(w).inPod(stuckPod))
	} else {
		findings = append(r.isolationFindings(w, stuckPod), r.pauseFindings(w.Nodes, w.Isolation, stuckPod)...)
	}
	for i := range findings {
		findings[i].Origin = w.Origin
	}
	if isLinuxPod(w) {
		return findings
	}

	isWindowsOnly := func(c kube.Container) bool { return r.isWindowsOnly(c, isolationOf(w, c)) }
	needsWindows := w.WantsWindows || slices.ContainsFunc(w.Containers, isWindowsOnly)
	for _, c := range w.Containers {
		for _, f := range r.containerFindings(w, c, situation{needsWindows: needsWindows, stuckPod: stuckPod}) {
			f.Container, f.Image, f.Origin = c.Name, c.Image, c.Origin
			findings = append(findings, f)
		}
	}
	return findings
}

// containerFindings judges one container. The caller sets the fields of s that are the same for the whole pod.
func (r *reporter) containerFindings(w *kube.Workload, c kube.Container, s situation) []Finding {
	switch {
	case len(c.Nodes) == 0:
		return nil
	case c.Unversioned:
		return r.everywhere(c.Nodes, Problem{Cause: Undecided, Reason: unversionedReason}.inPod(s.stuckPod))
	case c.PullPolicy == corev1.PullNever && !r.allHave(c):
		reason := "its pull policy is Never, and not every node lists it in status.images"
		return r.everywhere(r.lacking(c), Problem{Cause: Undecided, Image: c.Image, Reason: reason}.inPod(s.stuckPod))
	case c.PullPolicy == corev1.PullNever || r.existsOnlyOnNodes(c):
		r.out.OnNodes = append(r.out.OnNodes, c.Image)
		return nil
	}
	s.written = c.Image
	s.injected = c.Injected
	s.blocked = r.blocked(w, c)
	s.isolation = isolationOf(w, c)
	return r.imageFindings(c.Nodes, func(group *nodeGroup) (situation, bool) {
		onGroup := s
		if s.isolation == platform.HyperV && !pauseimage.IsBuiltIn(group.pause.Image) {
			onGroup.pause = group.pause.Image
		}
		return onGroup, true
	})
}

// existsOnlyOnNodes reports whether the registry lacks the container's image, and no node has to pull it.
func (r *reporter) existsOnlyOnNodes(c kube.Container) bool {
	return c.PullPolicy == corev1.PullIfNotPresent && r.spellings[c.Image].missing && r.allHave(c)
}

func (r *reporter) pauseFindings(nodes []*kube.Node, isolation platform.Isolation, stuckPod *kube.Workload) []Finding {
	findings := r.imageFindings(nodes, func(group *nodeGroup) (situation, bool) {
		name := group.pause.Image
		// A runtime pulls its pause image only if the node does not have that image yet.
		if pauseimage.IsBuiltIn(group.pause.Image) || (group.hasPause && r.spellings[name].missing) {
			r.out.OnNodes = append(r.out.OnNodes, name)
			return situation{}, false
		}
		return situation{written: name, isPause: true, need: need{isolation: isolation}, needsWindows: true, stuckPod: stuckPod}, true
	})
	for i, f := range findings {
		findings[i].Image = f.Nodes[0].Pause.Image
	}
	return findings
}

// imageFindings asks each question about an image on the nodes. situationOn returns false for a group that does not pull it.
func (r *reporter) imageFindings(nodes []*kube.Node, situationOn func(*nodeGroup) (situation, bool)) (findings []Finding) {
	for _, q := range r.questions() {
		findings = append(findings, r.collect(nodes, func(group *nodeGroup, machine int) *Problem {
			s, pulls := situationOn(group)
			if !pulls {
				return nil
			}
			s.question, s.machine = q, machine
			s.bypassesMirror = s.written != "" && r.bypassesMirror(group, r.spellings[s.written])
			return r.diagnose(s)
		})...)
	}
	return findings
}

// isolationFindings finds the nodes whose runtime cannot give the workload its isolation.
func (r *reporter) isolationFindings(w, stuckPod *kube.Workload) []Finding {
	if w.Isolation != platform.HyperV {
		return nil
	}
	shared := r.share(noHyperV.inPod(stuckPod))
	return r.collect(w.Nodes, func(_ *nodeGroup, machine int) *Problem {
		if r.machines[machine].Runtimes[0].RunsHyperVPods() {
			return nil
		}
		return shared
	})
}

// blocked returns one byte for each machine. The byte is 1 if another container of c's pod fails
// there even after its correction. The result is a string so that a situation can be a map key.
func (r *reporter) blocked(w *kube.Workload, c kube.Container) string {
	machines := make([]byte, len(r.machines))
	for _, other := range w.Containers {
		img := r.spellings[other.Image]
		if img == nil || other.Name == c.Name || idOf(other.Nodes) != idOf(c.Nodes) {
			continue
		}
		for m, f := range img.final()[isolationOf(w, other)] {
			if f.Verdict.Fails() && !lacksWindows(f) {
				machines[m] = 1
			}
		}
	}
	return string(machines)
}

// isWindowsOnly reports whether the container could not run on a Linux node.
func (r *reporter) isWindowsOnly(c kube.Container, isolation platform.Isolation) bool {
	img := r.spellings[c.Image]
	if img == nil || img.err != nil || img.hasLinux {
		return false
	}
	findings := img.served[isolation]
	return len(findings) > 0 && !lacksWindows(findings[0])
}

// everywhere returns the finding of a problem that all the nodes have.
func (r *reporter) everywhere(nodes []*kube.Node, p Problem) []Finding {
	shared := r.share(p)
	return r.collect(nodes, func(*nodeGroup, int) *Problem { return shared })
}

// collect returns a finding for each problem that diagnose gives on the nodes.
func (r *reporter) collect(nodes []*kube.Node, diagnose func(*nodeGroup, int) *Problem) (findings []Finding) {
	var groups []map[*nodeGroup]bool // groups[i] are the node groups that have findings[i]
	for _, group := range r.groupsOf(nodes) {
		var problems []*Problem
		for _, machine := range group.machines {
			p := diagnose(group, machine)
			if p == nil {
				continue
			}
			problems = append(problems, p)
			at := slices.IndexFunc(findings, func(f Finding) bool { return f.Problem == p })
			if at < 0 {
				at = len(findings)
				findings = append(findings, Finding{Problem: p})
				groups = append(groups, map[*nodeGroup]bool{})
			}
			groups[at][group] = true
			findings[at].machines = append(findings[at].machines, machine)
		}
		if group.assumed && len(problems) < len(group.machines) {
			for _, p := range problems {
				p.SomeRuntimes = true
			}
		}
	}
	for i := range findings {
		findings[i].Nodes = r.within(nodes, groups[i])
	}
	return findings
}
