package audit

import (
	"bytes"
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

type image struct {
	name      string
	registry  string
	pinned    bool
	needs     map[need]bool
	workloads []*kube.Workload

	err      error
	hasLinux bool
	// Both inMirror and notInMirror are false in an audit without a mirror.
	inMirror, notInMirror bool
	// clones are the builds that the mirror serves by clones. Workloads outside the audit may need them.
	clones map[platform.Isolation][]platform.Build
	// served is the image as nodes get it now. upstream is the image at its own
	// registry, and corrected is the same after correction. The last two are set
	// only where served fails.
	served, upstream, corrected verdicts
	correction                  *Correction
	// correctionErr is why no correction could be tried.
	correctionErr error
}

func (img *image) require(w *kube.Workload, isolation platform.Isolation, group *nodeGroup) {
	for _, m := range group.machines {
		img.needs[need{isolation, m}] = true
	}
	if w != nil && (img.workloads == nil || img.workloads[len(img.workloads)-1] != w) {
		img.workloads = append(img.workloads, w)
	}
}

func (img *image) read(opts Options, machines []platform.Host) error {
	judge := func(source manifest.Source) (err error) {
		img.hasLinux = hasLinuxChild(source)
		img.served, err = img.check(source, machines)
		return err
	}
	if opts.ReadMirror != nil {
		err := opts.ReadMirror(img.name, func(source manifest.Source) error {
			img.inMirror, source = true, newCachedSource(source)
			err := judge(source)
			if err == nil && img.fails(img.served) {
				img.clones = clonedBuilds(source)
			}
			return err
		})
		if img.inMirror && (err != nil || !img.fails(img.served)) {
			return err
		}
		img.notInMirror = !img.inMirror
	}
	err := opts.Read(img.name, func(source manifest.Source) (err error) {
		source = newCachedSource(source)
		if img.inMirror {
			img.upstream, err = img.check(source, machines)
		} else {
			err = judge(source)
			img.upstream = img.served
		}
		if err == nil && img.fails(img.served) {
			img.correctionErr = img.correct(source, machines)
		}
		return err
	})
	if img.inMirror && err != nil { // the mirror's verdicts still hold
		img.upstream, img.correctionErr, err = nil, err, nil
	}
	return err
}

// check judges every machine, needed or not: the others are where a selector could send a workload.
func (img *image) check(source manifest.Source, machines []platform.Host) (verdicts, error) {
	v := verdicts{}
	for n := range img.needs {
		if v[n.isolation] != nil {
			continue
		}
		var err error
		if v[n.isolation], err = manifest.Check(source, machines, n.isolation); err != nil {
			return nil, err
		}
	}
	return v, nil
}

func (img *image) fails(v verdicts) bool {
	for n := range img.needs {
		if v.of(n).Verdict.Fails() {
			return true
		}
	}
	return false
}

// final is the image once its correction, if it has one, is in place.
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

// hasLinuxChild reports whether the image's index lists Linux. Check reports a root that cannot be read.
func hasLinuxChild(source manifest.Source) bool {
	raw, _ := source.Root()
	index, err := v1.ParseIndexManifest(bytes.NewReader(raw))
	return err == nil && slices.ContainsFunc(index.Manifests, func(d v1.Descriptor) bool {
		return d.Platform != nil && strings.EqualFold(d.Platform.OS, "linux")
	})
}
