package audit

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

// A situation is all that decides the problem of one container on one machine.
type situation struct {
	need
	written      string // the image
	isPause      bool
	pause        string // under Hyper-V, the node's pause image
	needsWindows bool   // the workload cannot be sent to Linux nodes
	injected     bool
	docker       bool
	blocked      string // see reporter.blocked
	stuckPod     *kube.Workload
}

// diagnose returns nil where the container runs.
func (r *reporter) diagnose(s situation) *Problem {
	shared, ok := r.diagnoses[s]
	if !ok {
		img := r.spellings[s.written]
		if p := r.problem(img, s); p.Cause != "" {
			p.Image, p.Pause = s.written, s.isPause
			shared = r.share(img, p.inPod(s.stuckPod))
		}
		r.diagnoses[s] = shared
	}
	return shared
}

// inPod returns p as it is for a stuck pod, which no change to the template reaches. pod may be nil.
func (p Problem) inPod(pod *kube.Workload) Problem {
	if pod != nil {
		p.StuckPod, p.Selector, p.Obstacle = pod, nil, nil
		if p.Cause == Pinned {
			p.Correction = nil
		}
	}
	return p
}

func (r *reporter) problem(img *image, s situation) Problem {
	switch {
	case s.isPause && s.written == "":
		return Problem{Cause: Undecided, Reason: "the pause image of the nodes is not known"}
	case img.err != nil:
		return Problem{Cause: Unreadable, Reason: img.err.Error(), Err: img.err}
	}
	f := img.served.of(s.need)
	if f.Warning != nil {
		r.out.Warnings = append(r.out.Warnings, s.written+": "+f.Warning.Message)
	}
	if f.Verdict.Fails() {
		return r.failure(img, s, f)
	}
	if s.docker && img.inMirror && img.registry != "docker.io" {
		return Problem{Cause: Undecided, Reason: "the mirror's copy runs, but Docker uses a mirror only for Docker Hub; name the copy itself, or audit Docker nodes without the mirror"}
	}
	if after := img.final().of(s.need); after.Verdict.Fails() {
		r.out.Warnings = append(r.out.Warnings, fmt.Sprintf("%s runs on %s under %s isolation now, and will fail there after its correction, because process isolation comes first: %s",
			s.written, r.machines[s.machine].Build, s.isolation, after.Reason))
	}
	if pause := r.pauseOf(s); pause != nil {
		// A pause image that fails is a problem of its own.
		switch together := f.WithPause(pause.served.of(s.need)); {
		case isMismatch(together):
			p := Problem{Cause: BuildMismatch, Reason: fmt.Sprintf("%s (the pause image is %s)", together.Reason, s.pause)}
			if img.pinned || pause.pinned || !runTogether(img.final().of(s.need), pause.final().of(s.need)) {
				p.Obstacle = r.mismatchAdvice(s, together, pause.served.of(s.need))
			}
			return p
		case together.Verdict == platform.Unknown:
			f = together
		}
		r.warnOfLaterMismatch(img, s)
	}
	if f.Verdict == platform.Unknown {
		return Problem{Cause: Undecided, Reason: f.Reason}
	}
	return Problem{}
}

// pauseOf returns the pause image that the container has to agree with, if there is one.
func (r *reporter) pauseOf(s situation) *image {
	if pause := r.spellings[s.pause]; s.pause != "" && pause.err == nil {
		return pause
	}
	return nil
}

func runTogether(f, pause manifest.Finding) bool {
	return pause.Verdict == platform.OK && f.WithPause(pause).Verdict == platform.OK
}

func isMismatch(f manifest.Finding) bool {
	return f.Obstacle != nil && f.Obstacle.Cause == manifest.CauseBuildMismatch
}

// mismatchAdvice returns the obstacle of f, with a caution if it advises a pause image that breaks other workloads.
func (r *reporter) mismatchAdvice(s situation, f, pause manifest.Finding) *manifest.Problem {
	if slices.Contains(f.Builds, pause.Builds[0]) { // only the container has to change
		return f.Obstacle
	}
	advised := f.Builds[max(0, slices.IndexFunc(f.Builds, func(b platform.Build) bool { return slices.Contains(pause.Builds, b) }))]
	breaks := r.pauseOf(s).needs[need{platform.Process, s.machine}] && platform.Process.Starts(r.machines[s.machine].Build, advised).Fails()
	for _, other := range r.images {
		if other.err == nil && other.needs[s.need] && other != r.pauseOf(s) {
			builds := other.final().of(s.need).Builds
			breaks = breaks || (len(builds) > 0 && builds[0] == pause.Builds[0])
		}
	}
	if !breaks {
		return f.Obstacle
	}
	return &manifest.Problem{Cause: f.Obstacle.Cause, Message: fmt.Sprintf(
		"%s; a pause image of build %s would break other workloads on these nodes, so give it its own tag and use it only on dedicated nodes", f.Obstacle.Message, advised)}
}

// warnOfLaterMismatch looks for a mismatch that a failed pull hides until it is corrected.
func (r *reporter) warnOfLaterMismatch(img *image, s situation) {
	if pause := r.pauseOf(s); pause != nil {
		if f := img.final().of(s.need).WithPause(pause.final().of(s.need)); isMismatch(f) {
			r.out.Warnings = append(r.out.Warnings, fmt.Sprintf("%s will still fail on %s after the corrections: %s; %s",
				s.written, r.machines[s.machine].Build, f.Reason, r.mismatchAdvice(s, f, pause.final().of(s.need)).Message))
		}
	}
}

func (r *reporter) failure(img *image, s situation, f manifest.Finding) Problem {
	p := Problem{Cause: Cause(f.Verdict), Reason: f.Reason, Obstacle: f.Obstacle}
	switch after := img.final().of(s.need); {
	case !after.Verdict.Fails():
		if p.Correction, p.Obstacle = img.correction, nil; img.pinned {
			p.Cause, p.Reason = Pinned, p.Reason+"; the image is named by digest, so no mirror can correct it"
		} else if img.notInMirror {
			p.Reason += "; the mirror did not supply this image, so the original was judged"
		}
		if after.Verdict == platform.Unknown {
			r.out.Warnings = append(r.out.Warnings, fmt.Sprintf("%s, once corrected: %s", s.written, after.Reason))
		}
		r.warnOfLaterMismatch(img, s)
		return p
	case lacksWindows(f) && !s.isPause:
		return linuxImage(s, f)
	case img.conflicts(s.need):
		message := fmt.Sprintf("one tag cannot serve every isolation that its workloads use, and process isolation comes first; "+
			"for %s isolation, copy it to a tag of its own", s.isolation)
		p.Obstacle = &manifest.Problem{Cause: manifest.CauseUnserved, Message: message}
		r.out.Warnings = append(r.out.Warnings, s.written+": "+message)
	case f.Obstacle == nil && img.correctionErr != nil:
		p.Obstacle = &manifest.Problem{Cause: manifest.CauseUnserved, Message: "a correction needs the original image, which could not be read: " + img.correctionErr.Error()}
	case f.Obstacle == nil:
		p.Obstacle = img.upstream.of(s.need).Obstacle
	}
	p.Selector = r.selector(img, s)
	if s.blocked = ""; p.Selector == nil && r.selector(img, s) != nil {
		message := "no selector helps, because the workload's containers share no node; build them for the same Windows, or split the workload"
		if p.Obstacle != nil {
			message = p.Obstacle.Message + "; " + message
		}
		p.Obstacle = &manifest.Problem{Cause: manifest.CauseUnserved, Message: message}
	}
	return p
}

var linuxSelector = &corev1.NodeSelectorRequirement{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{string(corev1.Linux)}}

func linuxImage(s situation, f manifest.Finding) Problem {
	p := Problem{Cause: LinuxImage, Reason: f.Obstacle.Message}
	switch {
	case !s.needsWindows:
		p.Selector = linuxSelector
	case s.injected:
		p.Obstacle = &manifest.Problem{Cause: manifest.CauseUnserved, Message: "the workload needs Windows, and its template does not have this container; turn off what adds it to the pods"}
	default:
		p.Obstacle = &manifest.Problem{Cause: manifest.CauseUnserved, Message: "the workload needs Windows; give this container an image that has a Windows child"}
	}
	return p
}

func wrongOS(w *kube.Workload) Problem {
	if w.WantsWindows {
		return Problem{
			Cause: WrongOS, Reason: "spec.os.name is linux and the workload asks for Windows nodes, where the kubelet rejects the pod",
			Obstacle: &manifest.Problem{Cause: manifest.CauseUnserved, Message: "make spec.os.name and the selector name the same system"},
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
		for m, f := range img.final()[s.isolation] {
			if value := label.value(r.machines[m]); f.Verdict.Fails() || (s.blocked != "" && s.blocked[m] == 1) {
				bad[value] = true
			} else {
				good[value] = true
			}
		}
		maps.DeleteFunc(good, func(value string, _ bool) bool { return bad[value] })
		switch {
		case len(good) == 0:
		case !s.needsWindows && img.hasLinux && label.key == corev1.LabelWindowsBuild: // so that it still runs on Linux nodes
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
