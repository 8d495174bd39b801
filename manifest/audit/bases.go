package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

const (
	day = 24 * time.Hour
	// The report warns of a base whose support ends within supportNotice.
	supportNotice = 180 * day
)

// listBases reports the Windows inside each child that a node picks.
func (r *reporter) listBases(images []*image) {
	for _, img := range images {
		if img.err != nil {
			continue
		}
		var bases []Base
		for n := range img.needs {
			if picked := img.served.of(n).Picked; picked != nil {
				base := Base{Image: img.written, Version: picked.Real, Patched: picked.Patched, SupportEnds: picked.Real.Build.SupportEnds()}
				if !slices.Contains(bases, base) {
					bases = append(bases, base)
				}
			}
		}
		r.out.Bases = append(r.out.Bases, bases...)
		r.warnOfNewerRevisions(img)
	}
	slices.SortFunc(r.out.Bases, func(a, b Base) int {
		if a.Patched.IsZero() != b.Patched.IsZero() {
			return b.Patched.Compare(a.Patched) // the undated one goes last
		}
		return cmp.Or(a.Patched.Compare(b.Patched), strings.Compare(a.Image, b.Image), a.Version.Compare(b.Version))
	})
	r.warnOfBases()
}

// warnOfBases gives one warning for each build whose support ends, and one for the bases that MaxBaseAge cannot judge.
func (r *reporter) warnOfBases() {
	ending := map[platform.Build][]string{}
	var undated []string
	for _, base := range r.out.Bases {
		if !base.SupportEnds.IsZero() && base.SupportEnds.Sub(r.opts.Now) <= supportNotice {
			ending[base.Version.Build] = append(ending[base.Version.Build], base.Image)
		}
		if base.Patched.IsZero() && r.opts.MaxBaseAge > 0 {
			undated = append(undated, base.Image)
		}
	}
	for build, images := range ending {
		verb := "ends"
		if r.opts.Now.Sub(build.SupportEnds()) >= day {
			verb = "ended"
		}
		r.warn("support for the %s base %s on %s; it is in %s", build.Product(), verb, build.SupportEnds().Format(time.DateOnly), someOf(images))
	}
	if undated != nil {
		r.warn("the base is undated, so its age was not judged, in %s", someOf(undated))
	}
}

// someOf names the first few images.
func someOf(images []string) string {
	const maxNamed = 10
	images = sortedSet(images)
	if len(images) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(images[:maxNamed], ", "), len(images)-maxNamed)
	}
	return strings.Join(images, ", ")
}

// warnOfNewerRevisions warns of an image that has newer patches than its node. Microsoft says
// that revisions need not match, and yet such a start has failed (microsoft/Windows-Containers#591).
func (r *reporter) warnOfNewerRevisions(img *image) {
	var oldest *nodeGroup
	var picked *manifest.Child
	for _, group := range img.isolatedOn {
		child := img.served.of(need{platform.Process, group.machines[0]}).Picked
		if child == nil || !group.version.HasRevision {
			continue
		}
		isNewer := child.Real.Build == group.version.Build && child.Real.Revision > group.version.Revision
		if isNewer && (oldest == nil || group.version.Compare(oldest.version) < 0) {
			oldest, picked = group, child
		}
	}
	if oldest != nil {
		r.warn("%s has Windows %s, which is newer than the %s of node %s; if it fails to start with 0xc0370106, update the node",
			img.written, picked.Real, oldest.version, oldest.nodes[0].Name)
	}
}

// age applies Options.MaxBaseAge to the child that the machine picks.
func (r *reporter) age(img *image, s situation) Problem {
	picked := img.served.of(s.need).Picked
	if picked == nil || picked.Patched.IsZero() {
		return Problem{}
	}
	age := r.opts.Now.Sub(picked.Patched)
	if age < r.opts.MaxBaseAge+day { // only whole days count
		return Problem{}
	}
	p := Problem{
		Cause:    OldBase,
		Reason:   fmt.Sprintf("its Windows, %s, was last patched on %s, which is %d days ago", picked.Real, picked.Patched.Format(time.DateOnly), age/day),
		Obstacle: unserved("use an image that was built on a base with the current patches"),
		needs:    img.rebuild(),
	}
	if !s.isPause {
		p.BaseTags = baseTagsFor(picked.Real.Build)
	}
	return p
}

// baseTagsFor returns the newest long-term base that starts on a host under process isolation, if there is one.
func baseTagsFor(host platform.Build) []string {
	for _, release := range slices.Backward(platform.Releases()) {
		if tag := release.Names[0]; strings.HasPrefix(tag, "ltsc") && !platform.Process.Starts(host, release.Build).Fails() {
			return []string{tag}
		}
	}
	return nil
}
