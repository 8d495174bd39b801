package audit

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

// isolations are in the order in which they win a conflict.
var isolations = []platform.Isolation{platform.Process, platform.HyperV, platform.HostProcess}

// A need is a machine that has to run an image under an isolation.
type need struct {
	isolation platform.Isolation
	machine   int
}

// verdicts has a finding for each machine, under each isolation that is needed.
type verdicts map[platform.Isolation][]manifest.Finding

func (v verdicts) of(n need) manifest.Finding { return v[n.isolation][n.machine] }

// failing counts the needs that fail.
func (v verdicts) failing(needs map[need]bool) (count int) {
	for n := range needs {
		if v.of(n).Verdict.Fails() {
			count++
		}
	}
	return count
}

type image struct {
	name, repository, registry string
	written                    string // the first spelling that was met
	pinned                     bool
	workloads                  []*kube.Workload
	// laterNeeds are the needs that Windows 11 nodes will have after they update themselves.
	// A correction serves these needs too, but they give no finding.
	needs, laterNeeds map[need]bool
	// isolatedOn are the nodes that run the image under process isolation, on their own kernel.
	isolatedOn []*nodeGroup
	// bypassed is set if some node does not use the mirror for this image.
	bypassed bool

	err error
	// missing is set if err is the registry's answer that it has no such image.
	missing  bool
	hasLinux bool
	builds   []platform.Build // of its Windows children
	// Both inMirror and notInMirror are false in an audit without a mirror.
	inMirror, notInMirror bool
	// stale says how the mirror's copy differs from the source's image.
	stale string
	// sourceErr is why the source of an image in the mirror could not be read, or a correction could not be tried.
	sourceErr error

	// served has the verdicts on the image that the nodes get now, upstream those on the image at its own
	// registry, and corrected those on the result of correction. The last two are set only where they are needed.
	served, upstream, corrected verdicts
	correction                  *Correction
	// lossy is set in place of correction if the best rewrite would break builds that run the image now.
	// lost lists those builds.
	lossy *Correction
	lost  []platform.Build
}

// read judges the image that the nodes get, and looks for a correction if it needs one.
func (a *auditor) read(ctx context.Context, img *image) error {
	if a.opts.ReadMirror != nil {
		mirrored, err := a.opts.ReadMirror(ctx, img.name)
		if err == nil {
			return a.readMirrored(ctx, img, a.sources.share(place{img.repository, true}, mirrored))
		}
		if !errors.Is(err, ErrNotFound) {
			return err
		}
		img.notInMirror = true
	}
	opened, err := a.opts.Read(ctx, img.name)
	if err != nil {
		img.missing = errors.Is(err, ErrNotFound)
		return err
	}
	source := a.sources.share(place{img.repository, false}, opened)
	if err := a.judge(img, source); err != nil {
		return err
	}
	img.upstream = img.served
	if img.fails() {
		img.sourceErr = a.correct(img, source, nil)
	}
	return nil
}

// readMirrored does the work of read for an image that the mirror has.
// The verdicts on the mirror's copy stay valid even if the source cannot be read.
func (a *auditor) readMirrored(ctx context.Context, img *image, mirrored *cachedSource) error {
	img.inMirror = true
	if err := a.judge(img, mirrored); err != nil {
		return err
	}
	if img.pinned { // a digest names the same image everywhere
		img.upstream = img.served
		if img.fails() {
			img.sourceErr = a.correct(img, mirrored, nil)
		}
		return nil
	}
	opened, err := a.opts.Read(ctx, img.name)
	if err == nil {
		err = a.compare(img, mirrored, a.sources.share(place{img.repository, false}, opened))
	}
	img.sourceErr = err
	return nil
}

func (a *auditor) compare(img *image, mirrored, source *cachedSource) (err error) {
	if img.stale, err = manifest.Outdated(mirrored, source); err != nil {
		return err
	}
	wantsCorrection := img.stale != "" || img.fails() || a.opts.ListCurrent
	if !wantsCorrection && !img.bypassed {
		return nil
	}
	img.upstream, err = a.check(img, source)
	if err != nil || !wantsCorrection {
		return err
	}
	served, err := buildsServedBy(mirrored)
	if err != nil {
		return err
	}
	return a.correct(img, source, served)
}

// judge sets the verdicts on the image that the nodes get.
func (a *auditor) judge(img *image, source *cachedSource) error {
	served, err := a.check(img, source)
	if err != nil {
		return err
	}
	for n := range img.needs {
		if picked := served.of(n).Picked; picked != nil && len(picked.Path) > 0 {
			if err := source.confirm(picked.Descriptor); err != nil {
				return err
			}
		}
	}
	img.served = served
	for _, p := range listedPlatforms(source) {
		version, _ := platform.ParseOSVersion(p.OSVersion) // zero for other systems
		img.builds = append(img.builds, version.Build)
		img.hasLinux = img.hasLinux || strings.EqualFold(p.OS, "linux")
	}
	for _, findings := range served {
		for _, f := range findings {
			if f.Picked != nil && !slices.Contains(img.builds, f.Picked.Real.Build) { // an image without an index lists no platforms
				img.builds = append(img.builds, f.Picked.Real.Build)
			}
		}
	}
	return nil
}

// check also judges the machines that do not need the image, because a selector could send a workload to them.
func (a *auditor) check(img *image, source manifest.Source) (verdicts, error) {
	v := verdicts{}
	for n := range img.needs {
		if v[n.isolation] != nil {
			continue
		}
		var err error
		if v[n.isolation], err = manifest.Check(source, a.machines, n.isolation); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// fails reports whether a node cannot run the image that it gets, now or after it has updated itself.
func (img *image) fails() bool {
	return img.served.failing(img.needs) > 0 || (!img.pinned && img.served.failing(img.laterNeeds) > 0)
}

// final returns the verdicts on the image after its correction, or the present verdicts if it has no correction.
func (img *image) final() verdicts {
	if img.correction != nil {
		return img.corrected
	}
	return img.served
}

// lacksWindows reports whether the image has no Windows child at all.
func lacksWindows(f manifest.Finding) bool {
	return f.Obstacle != nil && f.Obstacle.Cause == manifest.CauseNoWindows
}

// listedPlatforms returns the platforms of the image's top index.
// It ignores a root that cannot be read, because manifest.Check reports that error.
func listedPlatforms(source manifest.Source) (listed []v1.Platform) {
	raw, _ := source.Root()
	index, err := v1.ParseIndexManifest(bytes.NewReader(raw))
	if err != nil {
		return nil
	}
	for _, entry := range index.Manifests {
		if entry.Platform != nil {
			listed = append(listed, *entry.Platform)
		}
	}
	return listed
}

// newestBuildUpTo returns the newest build of the image that is not newer than a host's, or zero.
func (img *image) newestBuildUpTo(host platform.Build) (newest platform.Build) {
	for _, build := range img.builds {
		if build <= host {
			newest = max(newest, build)
		}
	}
	return newest
}
