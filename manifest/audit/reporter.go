package audit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

// A reporter turns the verdicts on images into findings and problems.
type reporter struct {
	*auditor
	out        Report
	exceptions *exceptions
	problems   map[problemKey]*Problem
	affected   map[*Problem]hostSet
	diagnoses  map[situation]*Problem
}

type problemKey struct {
	cause      Cause
	image      *image
	written    string // where there is no image
	pause      bool
	reason     string
	correction *Correction
	obstacle   manifest.Problem
	selector   string
	stuckPod   *kube.Workload
	ignored    *Exception
}

func (a *auditor) report(inventory kube.Inventory) *Report {
	r := &reporter{
		auditor: a, exceptions: newExceptions(a.opts.Exceptions, a.opts.Now),
		problems: map[problemKey]*Problem{}, affected: map[*Problem]hostSet{}, diagnoses: map[situation]*Problem{},
	}
	judged := a.sortedImages() // an observation may add an image that was not read
	// The nodes of each problem of a pause image, whatever the exceptions for their workloads.
	var pauseProblems []*Problem
	pauseHosts := map[*Problem]hostSet{}
	notePauses := func(findings []Finding) {
		for _, f := range findings {
			if !f.Pause || f.StuckPod != nil {
				continue
			}
			if _, known := pauseHosts[f.Problem]; !known {
				pauseProblems, pauseHosts[f.Problem] = append(pauseProblems, f.Problem), newHostSet()
			}
			pauseHosts[f.Problem].add(f)
		}
	}

	for _, w := range inventory.Workloads {
		findings := r.findingsOf(w)
		notePauses(findings)
		needs := needsOf(w, findings)
		for i := range findings {
			r.record(&findings[i], w)
		}
		r.out.Results = append(r.out.Results, Result{Workload: w, Verdict: verdictOf(findings), Findings: findings, Needs: needs})
	}
	idle := r.pauseFindings(a.idle, platform.Process, nil)
	notePauses(idle)
	for _, p := range pauseProblems {
		r.addPauseFinding(p, pauseHosts[p])
	}
	for i := range idle {
		r.record(&idle[i], nil)
	}

	r.finishProblems()
	r.listCorrections(judged)
	r.listBases(judged)
	r.warnOfUncomparedImages(judged)
	r.out.OnNodes = sortedSet(r.out.OnNodes)
	r.out.Warnings = append(sortedSet(r.out.Warnings), r.exceptions.warnings()...)
	return &r.out
}

func (r *reporter) warn(format string, args ...any) {
	r.out.Warnings = append(r.out.Warnings, fmt.Sprintf(format, args...))
}

// share returns the one Problem that stands for all that are equal to p.
func (r *reporter) share(p Problem) *Problem {
	key := problemKey{
		cause: p.Cause, image: p.image, pause: p.Pause, reason: p.Reason, correction: p.Correction,
		selector: p.Selector.String(), stuckPod: p.StuckPod, ignored: p.Ignored,
	}
	if p.image == nil {
		key.written = p.Image
	}
	if p.Obstacle != nil {
		key.obstacle = *p.Obstacle
	}
	shared := r.problems[key]
	if shared == nil {
		r.problems[key] = &p
		return &p
	}
	// Nodes of several builds may fail for one reason.
	shared.BaseTags = sortedSet(slices.Concat(shared.BaseTags, p.BaseTags))
	return shared
}

// record puts a finding into the report. An accepted finding gets a problem of its own,
// so that the same problem stays open for other workloads. w is nil for a finding about nodes.
func (r *reporter) record(f *Finding, w *kube.Workload) {
	if exception := r.exceptions.match(w, f.Image, f.Cause); exception != nil {
		accepted := *f.Problem
		accepted.Ignored, accepted.Workloads = exception, nil
		f.Problem = r.share(accepted)
	}
	if _, listed := r.affected[f.Problem]; !listed {
		r.affected[f.Problem], r.out.Problems = newHostSet(), append(r.out.Problems, f.Problem)
	}
	r.affected[f.Problem].add(*f)
	if w != nil && (len(f.Workloads) == 0 || f.Workloads[len(f.Workloads)-1] != w) {
		f.Workloads = append(f.Workloads, w)
	}
}

func (r *reporter) addPauseFinding(p *Problem, on hostSet) {
	f := Finding{Problem: p, machines: slices.Collect(maps.Keys(on.machines))}
	for node := range nodeSet(on.lists) {
		if !node.Assumed || node.Pause.Origin == kube.PauseGiven {
			f.Nodes = append(f.Nodes, node)
		}
	}
	if f.Nodes == nil {
		return
	}
	slices.SortFunc(f.Nodes, func(a, b *kube.Node) int { return r.positions[a] - r.positions[b] })
	f.Image, f.Origin = cmp.Or(p.Image, f.Nodes[0].Pause.Image), f.Nodes[0].Origin
	r.record(&f, nil)
	r.out.PauseFindings = append(r.out.PauseFindings, f)
}

func (r *reporter) finishProblems() {
	for _, p := range r.out.Problems {
		p.Hosts = r.hosts(r.affected[p])
	}
	slices.SortStableFunc(r.out.Problems, func(a, b *Problem) int {
		switch {
		case a.Pause == b.Pause:
			return cmp.Compare(len(b.Workloads), len(a.Workloads))
		case a.Pause:
			return -1
		}
		return 1
	})
}

// listCorrections decides which images the mirror should hold.
func (r *reporter) listCorrections(images []*image) {
	problems := map[*image][]*Problem{}
	for _, p := range r.out.Problems {
		problems[p.image] = append(problems[p.image], p)
	}
	for _, img := range images {
		c := r.correctionOf(img, problems[img])
		if c != nil {
			r.out.Corrections = append(r.out.Corrections, c)
		}
		if img.inMirror || (c != nil && c.Err == nil) {
			r.out.Registries = append(r.out.Registries, img.registry)
		}
	}
	r.out.Registries = sortedSet(r.out.Registries)
}

// correctionOf returns nil for an image that needs no copy in the mirror, or that an exception says to leave alone.
func (r *reporter) correctionOf(img *image, problems []*Problem) *Correction {
	if img.pinned || img.repository == "" {
		return nil
	}
	held := img.inMirror && r.exceptions.holds(img)
	var open, accepted bool // whether it has such a problem that a copy removes
	for _, p := range problems {
		if p.Correction == nil && p.Cause != Unreadable {
			continue
		}
		open = open || p.Ignored == nil
		accepted = accepted || p.Ignored != nil
		held = held || (p.Ignored != nil && p.Cause == Stale)
	}

	switch {
	case held && (!open || img.stale != ""), accepted && !open:
		return nil
	case img.correction != nil:
		if !open && !img.correction.Current {
			r.warn("%s runs now, and will fail once a Windows 11 node has updated itself, unless the mirror has a corrected copy", img.written)
		}
		return img.correction
	case (img.err != nil && open) || (img.inMirror && img.sourceErr != nil):
		return r.untriedCorrection(img)
	}
	return nil
}

// untriedCorrection is for an image that could not be read.
func (r *reporter) untriedCorrection(img *image) *Correction {
	var builds []platform.Build
	first := platform.HostProcess
	for _, needs := range []map[need]bool{img.needs, img.laterNeeds} {
		for n := range needs {
			builds, first = append(builds, r.machines[n.machine].Build), min(first, n.isolation)
		}
	}
	return &Correction{Image: img.written, Options: manifest.Options{Hosts: hostsOf(builds), Isolation: first}, InMirror: img.inMirror, Err: cmp.Or(img.err, img.sourceErr)}
}

// warnOfUncomparedImages says which of the mirror's verdicts stand without a look at the source.
func (r *reporter) warnOfUncomparedImages(images []*image) {
	unreached, count := map[string]bool{}, 0
	for _, img := range images {
		switch {
		case !img.inMirror:
		case errors.Is(img.sourceErr, ErrUnreachable):
			unreached[img.registry] = true
			count++
		case errors.Is(img.sourceErr, ErrNotFound):
			r.warn("%s is only in the mirror: its own registry says that it does not exist", img.written)
		}
	}
	if count > 0 {
		r.warn("%s could not be reached, so %d of the mirror's images may be out of date", strings.Join(slices.Sorted(maps.Keys(unreached)), ", "), count)
	}
}

// needsOf returns the changes that remove a workload's findings. It leaves out the nodes that an upgrade replaces.
func needsOf(w *kube.Workload, findings []Finding) []Change {
	var needs []Change
	if w.NoNodeAfterUpgrade {
		needs = append(needs, ChangeSelector)
	}
	for _, f := range findings {
		switch {
		case f.Pause || f.StuckPod != nil || !slices.ContainsFunc(f.Nodes, func(node *kube.Node) bool { return !node.Replaced }):
		case f.Selector == linuxSelector, f.Selector != nil && !slices.ContainsFunc(f.Nodes, func(node *kube.Node) bool { return node.Host.Upgrade }):
			// After an upgrade, the nodes that a selector could keep the workload on are gone.
			needs = append(needs, ChangeSelector)
		default:
			needs = append(needs, f.needs...)
		}
	}
	return slices.DeleteFunc([]Change{ChangeLabel, ChangeSelector, ChangeRebuild, ChangeRepin}, func(c Change) bool { return !slices.Contains(needs, c) })
}
