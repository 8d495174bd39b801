package audit

import (
	"cmp"
	"errors"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/internal/tree"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

// A trial is a rewrite that has been simulated.
type trial struct {
	correction *Correction
	verdicts   verdicts
	// lost are the builds that run the image now, and would not run it afterwards.
	lost []platform.Build
	// score ranks trials that lose equally many builds. Its items are compared in order, and higher is better.
	score []int
}

// correct finds the rewrite that serves the most needs. A tag holds one index,
// so one rewrite must serve every isolation. In a conflict, process isolation wins.
// mirror is nil for an image that is not in the mirror.
func (a *auditor) correct(img *image, source manifest.Source, mirror *mirrorBuilds) error {
	candidates, err := img.candidates(source, mirror)
	if err != nil {
		return err
	}
	var best *trial
	for _, candidate := range candidates {
		t, err := a.try(img, source, candidate, mirror)
		if errors.As(err, new(*manifest.RefusedError)) {
			continue
		}
		if err != nil {
			return err
		}
		if best == nil || t.beats(best) {
			best = t
		}
		if img.cannotBeImproved(best) {
			break
		}
	}
	if best == nil {
		return nil
	}

	helps := slices.Compare(img.servedNeeds(best.verdicts), img.servedNeeds(img.served)) > 0
	best.correction.Current = mirror != nil && img.stale == "" && !helps
	switch {
	case mirror == nil && !helps:
		// A copy would be no better than the original.
	case best.lost != nil:
		img.lossy, img.lost = best.correction, best.lost
	default:
		img.correction, img.corrected = best.correction, best.verdicts
	}
	return nil
}

func (a *auditor) try(img *image, source manifest.Source, opts manifest.Options, mirror *mirrorBuilds) (*trial, error) {
	// The mirror's owner may allow only signed children, and a clone with its own digest would have no signature.
	opts.IndexOnly = mirror != nil && mirror.indexOnly
	result, digest, err := rewrite(source, opts)
	if err == nil && mirror != nil {
		var changed bool
		opts, changed, err = mirror.keeping(result, opts)
		if changed {
			result, digest, err = rewrite(source, opts)
		}
	}
	if err != nil {
		return nil, err
	}
	t := &trial{correction: &Correction{Image: img.written, Options: opts, Digest: digest, InMirror: img.inMirror}}
	if t.verdicts, err = a.check(img, result); err != nil {
		return nil, err
	}
	for _, needs := range []map[need]bool{img.needs, img.laterNeeds} {
		for n := range needs {
			if img.served.of(n).Verdict.Fails() && !t.verdicts.of(n).Verdict.Fails() {
				t.correction.Gains = append(t.correction.Gains, a.machines[n.machine].Build)
			}
		}
	}
	t.correction.Gains = sortedSet(t.correction.Gains)
	t.score = append(img.servedNeeds(t.verdicts), -img.changedHyperVBuilds(t.verdicts))
	if mirror != nil {
		lost, err := mirror.lostIn(result)
		if err != nil {
			return nil, err
		}
		for _, findings := range lost {
			for _, f := range findings {
				t.lost = append(t.lost, f.Host.Build)
			}
		}
	}
	for n := range img.needs {
		if t.verdicts.of(n).Verdict.Fails() && !img.served.of(n).Verdict.Fails() {
			t.lost = append(t.lost, a.machines[n.machine].Build)
		}
	}
	t.lost = sortedSet(t.lost)
	return t, nil
}

func rewrite(source manifest.Source, opts manifest.Options) (manifest.Source, v1.Hash, error) {
	root, plan, err := manifest.RewriteSource(source, opts)
	if err != nil {
		return nil, v1.Hash{}, err
	}
	return tree.Source(root, source.Config), plan.Digest, nil
}

func (t *trial) beats(other *trial) bool {
	if len(t.lost) != len(other.lost) {
		return len(t.lost) < len(other.lost)
	}
	return slices.Compare(t.score, other.score) > 0
}

// servedNeeds counts the needs that do not fail. It returns three counts, the most important
// first: the needs under process isolation, all of img.needs, and img.laterNeeds.
func (img *image) servedNeeds(v verdicts) []int {
	process := 0
	for n := range img.needs {
		if n.isolation == platform.Process && !v.of(n).Verdict.Fails() {
			process++
		}
	}
	return []int{process, len(img.needs) - v.failing(img.needs), len(img.laterNeeds) - v.failing(img.laterNeeds)}
}

// changedHyperVBuilds counts the needs under Hyper-V that would get another build than the mirror
// gives them now. The image would then no longer have the same build as the other images of its pod.
func (img *image) changedHyperVBuilds(v verdicts) (count int) {
	for n := range img.needs {
		before, after := img.served.of(n), v.of(n)
		runsNow := img.inMirror && n.isolation == platform.HyperV && !before.Verdict.Fails()
		if runsNow && (after.Picked == nil || after.Picked.Real.Build != before.Picked.Real.Build) {
			count++
		}
	}
	return count
}

// cannotBeImproved reports whether a trial serves every need that some rewrite could serve.
func (img *image) cannotBeImproved(t *trial) bool {
	for _, needs := range []map[need]bool{img.needs, img.laterNeeds} {
		for n := range needs {
			if t.verdicts.of(n).Verdict.Fails() && img.upstream.of(n).Obstacle == nil {
				return false
			}
		}
	}
	return t.lost == nil && img.changedHyperVBuilds(t.verdicts) == 0
}

// conflicts reports whether some rewrite could serve a need, although the chosen correction does not.
func (img *image) conflicts(n need) bool {
	if img.upstream == nil || img.sourceErr != nil || img.lossy != nil {
		return false // the need may fail for one of these reasons instead
	}
	return img.final().of(n).Verdict.Fails() && img.upstream.of(n).Obstacle == nil
}

// candidates returns the rewrites to try. The first ones serve all the builds that
// need a rewrite. The later ones leave some builds out.
func (img *image) candidates(source manifest.Source, mirror *mirrorBuilds) ([]manifest.Options, error) {
	wanted := verdicts{} // the findings for the source, on each host that the result must serve
	if mirror != nil {
		var err error
		if wanted, err = mirror.lostIn(source); err != nil {
			return nil, err
		}
	}
	for _, needs := range []map[need]bool{img.needs, img.laterNeeds} {
		for n := range needs {
			wanted[n.isolation] = append(wanted[n.isolation], img.upstream.of(n))
		}
	}

	var base manifest.Options
	var all []platform.Build
	builds := map[platform.Isolation][]platform.Build{}
	for isolation, findings := range wanted {
		for _, f := range findings {
			base.EmbedForeignLayers = base.EmbedForeignLayers || (f.Picked != nil && f.Picked.ForeignLayers > 0)
			if f.Fix == nil {
				continue
			}
			builds[isolation] = append(builds[isolation], f.Host.Build)
			all = append(all, f.Host.Build)
			base = base.With(*f.Fix)
		}
	}

	options := func(isolation platform.Isolation, builds []platform.Build, partial bool) manifest.Options {
		opts := base
		opts.Isolation = isolation
		opts.Hosts = hostsOf(builds)
		opts.AllowUnmatched = base.AllowUnmatched || partial
		return opts
	}
	var whole, parts []manifest.Options
	for _, isolation := range isolations {
		if own := builds[isolation]; own != nil {
			whole = append(whole, options(isolation, all, false))
			parts = append(parts, options(isolation, own, false), options(isolation, all, true), options(isolation, own, true))
		}
	}
	if mirror == nil {
		return append(whole, parts...), nil
	}
	if wanted[platform.HyperV] != nil {
		// The mirror's copy may have the pause image's build only because a platform filter removed other children.
		for _, f := range wanted[platform.HyperV] {
			all = append(all, f.Host.Build)
		}
		filtered := options(platform.HyperV, all, true)
		filtered.Platforms = mirror.platforms
		parts = append(parts, filtered)
	}
	// The source's image may also be right as it is.
	parts = append(parts, manifest.Options{EmbedForeignLayers: base.EmbedForeignLayers})
	return append(whole, parts...), nil
}

// hostsOf returns one host for each distinct build, in order.
func hostsOf(builds []platform.Build) (hosts []platform.Host) {
	for _, build := range sortedSet(builds) {
		hosts = append(hosts, platform.Host{Build: build})
	}
	return hosts
}

// sortedSet returns each value once, sorted.
func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
