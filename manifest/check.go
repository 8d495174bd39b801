package manifest

import (
	"cmp"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/internal/sourcekind"
	"github.com/winmirror/winmirror/platform"
)

// Finding is the result of checking an image on one host with one runtime.
type Finding struct {
	// Host is the host asked about, with its architecture filled in.
	Host    platform.Host
	Runtime platform.Runtime
	Verdict platform.Verdict
	// Picked is the child that the runtime pulls. It is nil for [platform.NoMatch].
	Picked *Child
	// Reason explains any verdict but [platform.OK]. Hosts that fail in the same way get the same text.
	Reason string
	// A failure has either a Fix or an Obstacle, which says why there is none.
	Fix      *Fix
	Obstacle *Problem
	// Warning is set if the picked child is an old clone ([CauseOldClone]).
	Warning *Problem
	// Builds is for [Finding.WithPause], and is set only under Hyper-V isolation.
	// The first is the real build that the host gets, after the Fix if there is
	// one. The rest are the image's other builds that start on the host, newest first.
	Builds []platform.Build
}

// Check says, for each host and each of its runtimes, which child is picked
// and whether it starts. It uses a child's real build, so a wrong label does
// not change the answer. Where every host runs an original child, it reads only
// the children that are picked. Otherwise, and always under Hyper-V isolation, it
// reads all that may be for Windows.
//
// For a large cluster, pass the hosts through [platform.MergeHosts] first.
func Check(source Source, hosts []platform.Host, isolation platform.Isolation) ([]Finding, error) {
	if err := (Options{Hosts: hosts, Isolation: isolation}).Validate(); err != nil {
		return nil, err
	}
	hosts = slices.Clone(hosts)
	var distinct []hostRuntime
	known := map[hostRuntime]Finding{}
	total := 0
	for i := range hosts {
		hosts[i].Architecture = normalArchitecture(cmp.Or(hosts[i].Architecture, "amd64"))
		for _, h := range hostRuntimes(hosts[i]) {
			if _, seen := known[h]; !seen {
				known[h] = Finding{}
				distinct = append(distinct, h)
			}
			total++
		}
	}
	slices.SortStableFunc(distinct, func(a, b hostRuntime) int { return cmp.Compare(a.build, b.build) })

	image, err := loadToCheck(source, distinct, isolation)
	if err != nil {
		return nil, err
	}
	image.rememberPicks() // Every trial of a fix asks again what each host picks from this image.
	c := checker{image: image, isolation: isolation, oldClones: image.oldClones()}
	if archive, ok := source.(sourcekind.DockerArchive); ok {
		c.dockerChild = new(archive.DockerChild())
	}
	// Only one fixFinder exists at a time, because each holds rewritten images in memory.
	var fixes *fixFinder
	for i, h := range distinct {
		if i == 0 || h.build != distinct[i-1].build {
			fixes = c.newFixFinder(h.build)
		}
		known[h] = c.check(h, fixes)
	}
	c.combineFixes(distinct, known)

	findings := slices.Grow([]Finding(nil), total)
	for _, host := range hosts {
		for _, h := range hostRuntimes(host) {
			finding := known[h]
			finding.Host = host
			findings = append(findings, finding)
		}
	}
	return findings, nil
}

type checker struct {
	image     *childTree
	isolation platform.Isolation
	oldClones map[*child]*child
	// dockerChild is nil unless the image is a Docker archive.
	dockerChild *v1.Hash
}

func (c checker) check(h hostRuntime, fixes *fixFinder) Finding {
	picked := c.image.pick(h)
	finding := Finding{Runtime: h.runtime, Verdict: h.verdict(picked, c.isolation)}
	if c.dockerChild != nil && h.runtime.LoadsOneChild() {
		picked, finding.Verdict, finding.Reason = c.checkLoaded(h, *c.dockerChild)
	} else if finding.Verdict.Fails() {
		finding.Reason = c.reason(h, picked)
	}
	var resolved platform.Build
	if picked != nil {
		finding.Picked = new(picked.export())
		resolved = picked.real.Build
	}
	if newer := c.oldClones[picked]; newer != nil {
		finding.Warning = oldCloneWarning(picked, newer)
	}
	switch {
	case finding.Verdict == platform.Unknown:
		finding.Reason = undocumentedMessage(picked.real.Build, h.build, c.isolation)
	case finding.Verdict.Fails():
		finding.Fix, resolved, finding.Obstacle = fixes.find(h)
	}
	if c.isolation == platform.HyperV && finding.Obstacle == nil {
		finding.Builds = c.image.hyperVBuilds(h, resolved)
	}
	return finding
}

func (c checker) reason(h hostRuntime, picked *child) string {
	const noMatch = `the pull fails with "no match for platform in manifest"`
	children := c.image.windows[h.architecture]
	switch {
	case picked == nil && c.image.single():
		return "the runtime refuses the image, which is a single manifest for " + describePlatforms(c.image.root.entry)
	case picked == nil && len(children) == 0:
		return noMatch
	case picked == nil:
		var labels []string
		for _, child := range children {
			labels = append(labels, child.label())
		}
		return fmt.Sprintf("%s: the runtime accepts none of the Windows entries (%s)", noMatch, list(labels, "and"))
	case picked.architecture != h.architecture:
		return fmt.Sprintf("the image is a single manifest for %s, which is pulled unmatched and does not start on %s", picked.architecture, h.architecture)
	}
	how := "the image is a single manifest, which is pulled unmatched"
	if !c.image.single() {
		how = fmt.Sprintf("the runtime picks entry %d (%s)", picked.path[0], picked.label())
	}
	return c.startFailure(how, picked)
}

// startFailure says why the picked child does not start. The message begins with how, which says why that child is picked.
func (c checker) startFailure(how string, picked *child) string {
	if picked.wrongPlatform {
		return fmt.Sprintf("%s; %s, so it does not start", how, wrongPlatformMessage(picked))
	}
	built := "it was built for " + picked.real.Build.String()
	if picked.real != picked.stated {
		built += " (according to its config's history)"
	}
	return fmt.Sprintf("%s; %s, so under %s the start fails with 0xc0370101", how, built, isolationName(c.isolation))
}
