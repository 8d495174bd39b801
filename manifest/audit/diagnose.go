package audit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

// A question is one thing that can be wrong with an image. Each gives a finding
// of its own, so that an exception for one does not hide another.
type question int

const (
	doesItRun question = iota
	isItCurrent
	isItPatched
)

func (r *reporter) questions() []question {
	questions := []question{doesItRun}
	if r.opts.ReadMirror != nil {
		questions = append(questions, isItCurrent)
	}
	if r.opts.MaxBaseAge > 0 {
		questions = append(questions, isItPatched)
	}
	return questions
}

// A situation is all that decides the answer to a question about one container on one machine.
type situation struct {
	need
	question       question
	written        string // the image
	isPause        bool
	pause          string // under Hyper-V, the node's pause image
	needsWindows   bool   // the workload cannot be sent to Linux nodes
	injected       bool
	bypassesMirror bool
	blocked        string // see reporter.blocked
	stuckPod       *kube.Workload
}

// diagnose returns nil where there is no problem.
func (r *reporter) diagnose(s situation) *Problem {
	shared, ok := r.diagnoses[s]
	if !ok {
		img := r.spellings[s.written]
		if p := r.answer(img, s); p.Cause != "" {
			p.Image, p.Pause, p.image = s.written, s.isPause, img
			shared = r.share(p.inPod(s.stuckPod))
		}
		r.diagnoses[s] = shared
	}
	return shared
}

// inPod adapts p to a stuck pod. A change to the template does not reach such a pod,
// so inPod removes the advice that needs one. If pod is nil, p stays as it is.
func (p Problem) inPod(pod *kube.Workload) Problem {
	if pod != nil {
		p.StuckPod = pod
		p.Selector, p.Obstacle = nil, nil
		if p.Cause == Pinned {
			p.Correction = nil
		}
	}
	return p
}

func unserved(message string) *manifest.Problem {
	return &manifest.Problem{Cause: manifest.CauseUnserved, Message: message}
}

// answer returns the zero Problem where there is none.
func (r *reporter) answer(img *image, s situation) Problem {
	unknownPause := s.isPause && s.written == ""
	switch {
	case s.question != doesItRun && (unknownPause || img.err != nil):
		return Problem{}
	case s.question == isItCurrent:
		return staleness(img, s)
	case s.question == isItPatched:
		return r.age(img, s)
	case unknownPause:
		return Problem{Cause: Undecided, Reason: "the pause image of the nodes is not known"}
	case img.err != nil:
		return Problem{Cause: Unreadable, Reason: img.err.Error(), Err: img.err}
	}
	return r.fit(img, s)
}

// staleness compares the mirror's copy with the source. A source that is unreachable, as in an air
// gap, or that no longer has the image, gives only a warning. Any other error of the source is a problem.
func staleness(img *image, s situation) Problem {
	err := img.sourceErr
	switch {
	case !img.inMirror || s.bypassesMirror:
		return Problem{}
	case img.stale != "":
		p := Problem{Cause: Stale, Reason: "the mirror's copy is no longer the source's image: " + img.stale, Correction: img.correction}
		if p.Correction == nil {
			p.LossyCorrection, p.Obstacle = img.lossy, img.whyNoCorrection()
		}
		return p
	case err == nil || errors.Is(err, ErrUnreachable) || errors.Is(err, ErrNotFound):
		return Problem{}
	}
	return Problem{Cause: Unreadable, Reason: "the mirror's copy could not be compared with its source: " + img.sourceErr.Error(), Err: img.sourceErr}
}

// whyNoCorrection explains a correction that is not safe or could not be tried. In other cases it returns nil.
func (img *image) whyNoCorrection() *manifest.Problem {
	if img.sourceErr != nil {
		return unserved("a correction needs the original image, which could not be read: " + img.sourceErr.Error())
	}
	if img.lossy == nil {
		return nil
	}
	var builds []string
	for _, build := range img.lost {
		builds = append(builds, build.String())
	}
	if !img.inMirror {
		return unserved(fmt.Sprintf("it runs on %s now, and a corrected copy would not, so none is made; give the failing workloads a tag of their own", strings.Join(builds, ", ")))
	}
	return unserved(fmt.Sprintf("the mirror's tag serves %s, and no copy of the source's image does, so the tag is left as it is", strings.Join(builds, ", ")))
}

// fit says whether the machine can pull and start the image.
func (r *reporter) fit(img *image, s situation) Problem {
	f := img.served.of(s.need)
	if s.bypassesMirror && img.inMirror {
		if img.upstream == nil {
			return Problem{Cause: Undecided, Reason: dockerLimit + ", and the image's own registry could not be read"}
		}
		f = img.upstream.of(s.need)
	}
	if f.Warning != nil {
		r.warn("%s: %s", s.written, f.Warning.Message)
	}
	if f.Verdict.Fails() {
		return r.failure(img, s, f)
	}
	if p := r.besidePause(img, s, f); p.Cause != "" {
		return p
	}
	if f.Verdict == platform.Unknown {
		return Problem{Cause: Undecided, Reason: f.Reason}
	}
	return Problem{}
}

const dockerLimit = "Docker uses a mirror only for Docker Hub, and only if the mirror has no prefix"

func (r *reporter) failure(img *image, s situation, f manifest.Finding) Problem {
	p := Problem{Cause: Cause(f.Verdict), Reason: f.Reason, Obstacle: f.Obstacle, needs: img.rebuild()}
	after := img.final().of(s.need)
	switch {
	case !after.Verdict.Fails():
		return r.correctable(img, s, p, after)
	case lacksWindows(f) && !s.isPause:
		return linuxImage(s, f)
	case img.conflicts(s.need):
		p.Obstacle = unserved(fmt.Sprintf("one tag cannot serve every isolation that its workloads use, and process isolation comes first; "+
			"for %s isolation, copy it to a tag of its own", s.isolation))
		p.needs = []Change{ChangeLabel}
		r.warn("%s: %s", s.written, p.Obstacle.Message)
	case f.Obstacle == nil && img.whyNoCorrection() != nil:
		p.LossyCorrection = img.lossy
		p.Obstacle = img.whyNoCorrection()
		p.needs = []Change{ChangeLabel}
		return p
	case f.Obstacle == nil:
		p.Obstacle = img.upstream.of(s.need).Obstacle
	}

	if slices.Contains(p.needs, ChangeRebuild) && !s.isPause {
		p.BaseTags = baseTagsFor(r.machines[s.machine].Build)
	}
	if p.Obstacle != nil && p.Obstacle.Cause == manifest.CauseNeedsHyperV && !s.isPause {
		p.HyperVBuild = img.newestBuildUpTo(r.machines[s.machine].Build)
	}
	p.Selector = r.selector(img, s)
	// If a selector exists for this container alone, the pod's other containers are the obstacle.
	alone := s
	alone.blocked = ""
	if p.Selector == nil && r.selector(img, alone) != nil {
		message := "no selector helps, because the workload's containers share no node; build them for the same Windows, or split the workload"
		if p.Obstacle != nil {
			message = p.Obstacle.Message + "; " + message
		}
		p.Obstacle = unserved(message)
	}
	return p
}

// correctable completes a failure that the image's correction removes. after is the finding on the corrected image.
func (r *reporter) correctable(img *image, s situation, p Problem, after manifest.Finding) Problem {
	p.Obstacle = nil
	p.needs = []Change{ChangeLabel}
	if img.correction != nil && !img.correction.Current {
		p.Correction = img.correction
	}
	switch {
	case img.pinned:
		p.Cause = Pinned
		p.needs = []Change{ChangeRepin}
		p.Reason += "; the image is named by digest, so no mirror can correct it"
	case s.bypassesMirror:
		p.Obstacle = unserved(dockerLimit + ", so these nodes must be given the name of the copy in the mirror")
	case img.notInMirror:
		p.Reason += "; the mirror did not supply this image, so the original was judged"
	}
	if after.Verdict == platform.Unknown {
		r.warn("%s, once corrected: %s", s.written, after.Reason)
	}
	r.warnOfLaterMismatch(img, s)
	return p
}

// rebuild returns the changes that replace the image with a new one.
func (img *image) rebuild() []Change {
	if img.pinned {
		return []Change{ChangeRebuild, ChangeRepin}
	}
	return []Change{ChangeRebuild}
}
