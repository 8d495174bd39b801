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
	written    string // set only if image is nil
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
	// The problems of pause images are noted before record applies the exceptions,
	// because an exception for a workload does not accept a problem of its nodes.
	var pauseProblems []*Problem
	pauseHosts := map[*Problem]hostSet{}
	notePauses := func(findings []Finding) {
		for _, f := range findings {
			if !f.Pause || f.StuckPod != nil {
				continue
			}
			if _, known := pauseHosts[f.Problem]; !known {
				pauseProblems = append(pauseProblems, f.Problem)
				pauseHosts[f.Problem] = newHostSet()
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
		accepted.Ignored = exception
		accepted.Workloads = nil
		f.Problem = r.share(accepted)
	}
	if _, listed := r.affected[f.Problem]; !listed {
		r.affected[f.Problem] = newHostSet()
		r.out.Problems = append(r.out.Problems, f.Problem)
	}
	r.affected[f.Problem].add(*f)
	f.Workloads = appendWorkload(f.Workloads, w)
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
	f.Image = cmp.Or(p.Image, f.Nodes[0].Pause.Image)
	f.Origin = f.Nodes[0].Origin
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
	// Only the problems that a copy may remove count here. A problem is open unless an exception accepts it.
	var open, accepted bool
	for _, p := range problems {
		if p.Correction == nil && p.Cause != Unreadable {
			continue
		}
		open = open || p.Ignored == nil
		accepted = accepted || p.Ignored != nil
		held = held || (p.Ignored != nil && p.Cause == Stale)
	}

	switch {
	case held && img.stale != "":
		return nil // any new copy would replace the version that the exception keeps
	case (held || accepted) && !open:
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

// untriedCorrection returns the correction of an image that could not be read. It has only the nodes' builds, and the error.
func (r *reporter) untriedCorrection(img *image) *Correction {
	var builds []platform.Build
	first := platform.HostProcess
	for _, needs := range []map[need]bool{img.needs, img.laterNeeds} {
		for n := range needs {
			builds = append(builds, r.machines[n.machine].Build)
			first = min(first, n.isolation) // the lowest isolation wins a conflict
		}
	}
	return &Correction{
		Image:    img.written,
		Options:  manifest.Options{Hosts: hostsOf(builds), Isolation: first},
		InMirror: img.inMirror,
		Err:      cmp.Or(img.err, img.sourceErr),
	}
}

// warnOfUncomparedImages warns of the mirror's images that could not be compared with their source.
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
	remains := func(node *kube.Node) bool { return !node.Replaced }
	isUpgraded := func(node *kube.Node) bool { return node.Host.Upgrade }
	for _, f := range findings {
		if f.Pause || f.StuckPod != nil || !slices.ContainsFunc(f.Nodes, remains) {
			continue
		}
		switch {
		case f.Selector == linuxSelector:
			needs = append(needs, ChangeSelector)
		case f.Selector != nil && !slices.ContainsFunc(f.Nodes, isUpgraded):
			// A selector does not help with an upgraded node, because the upgrade removes the nodes that it would select.
			needs = append(needs, ChangeSelector)
		default:
			needs = append(needs, f.needs...)
		}
	}
	inOrder := []Change{ChangeLabel, ChangeSelector, ChangeRebuild, ChangeRepin}
	return slices.DeleteFunc(inOrder, func(c Change) bool { return !slices.Contains(needs, c) })
}
