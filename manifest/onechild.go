package manifest

import (
	"cmp"
	"fmt"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/platform"
)

// Docker's archive format has no indexes. Its manifest.json names one child of
// each image, and Docker's classic store loads that child on every host.

// ChooseDockerChild returns the child that manifest.json should name: one that starts
// on every one of opts.Hosts that can run the image at all. Among several, it prefers
// amd64, and then the newest. It returns zero if no child starts on any of the hosts.
//
// If the hosts need different children, it returns a [*RefusedError]. Under
// opts.AllowUnmatched, it returns the child that serves most hosts, and a warning.
//
// It serves package registry, and may change in any release.
func ChooseDockerChild(source Source, opts Options) (digest v1.Hash, warnings []Problem, err error) {
	l := &loader{source: source, withConfigs: true}
	root, err := l.root((*entry).mayBeWindows)
	if err != nil {
		return v1.Hash{}, nil, err
	}
	children := slices.DeleteFunc(newChildTree(root).all, func(c *child) bool { return !c.isWindows() })
	servesNone := func(host platform.Host) bool {
		return !slices.ContainsFunc(children, func(c *child) bool { return c.startsAlone(host, opts.Isolation) })
	}
	hosts := slices.DeleteFunc(slices.Clone(opts.Hosts), servesNone) // The rewrite has reported the hosts that no child serves.
	if len(hosts) == 0 {
		return v1.Hash{}, nil, nil
	}
	failing := map[*child][]platform.Host{}
	for _, c := range children {
		failing[c] = slices.DeleteFunc(slices.Clone(hosts), func(host platform.Host) bool { return c.startsAlone(host, opts.Isolation) })
	}
	best := slices.MinFunc(children, func(a, b *child) int {
		return cmp.Or(
			cmp.Compare(len(failing[a]), len(failing[b])),
			ordered.TrueFirst(a.architecture == "amd64", b.architecture == "amd64"),
			b.real.Compare(a.real),
			ordered.TrueFirst(!a.isClone, !b.isClone))
	})
	if len(failing[best]) == 0 {
		return best.desc.Digest, nil, nil
	}
	problems := []Problem{{CauseUnserved, fmt.Sprintf("a Docker archive names one child, and none starts on all the hosts: the %s one does not start on %s; "+
		"write one archive for each build, or an OCI archive", best.real.Build, describeHosts(failing[best]))}}
	if !opts.AllowUnmatched {
		return v1.Hash{}, nil, &RefusedError{Problems: problems}
	}
	return best.desc.Digest, problems, nil
}

// startsAlone reports whether c may start on a host that gets it without its index.
func (c *child) startsAlone(host platform.Host, isolation platform.Isolation) bool {
	h := hostRuntime{build: host.Build, architecture: normalArchitecture(cmp.Or(host.Architecture, c.architecture))}
	return !c.isNewerThan(host.Build) && !h.verdict(c, isolation).Fails()
}

// isNewerThan reports whether c's config names a newer build than the host's. Docker reads the config, and refuses such an image.
func (c *child) isNewerThan(host platform.Build) bool {
	return versionOf(c.config.platform.OSVersion).Build > host
}

// checkLoaded returns the outcome for a runtime that loads only the child that a Docker archive names.
func (c checker) checkLoaded(h hostRuntime, named v1.Hash) (picked *child, verdict platform.Verdict, reason string) {
	at := slices.IndexFunc(c.image.all, func(other *child) bool { return other.desc.Digest == named && other.isWindows() })
	if at < 0 {
		return nil, platform.NoMatch, "Docker loads only the child that the archive's manifest.json names, and it names no Windows child"
	}
	picked = c.image.all[at]
	how := fmt.Sprintf("Docker loads only the child that the archive's manifest.json names (%s)", picked.label())
	verdict = h.verdict(picked, c.isolation)
	switch {
	case picked.architecture != h.architecture:
		return picked, verdict, fmt.Sprintf("%s, which is for %s", how, picked.architecture)
	case verdict.Fails():
		return picked, verdict, c.startFailure(how, picked)
	case picked.isNewerThan(h.build):
		return picked, platform.WontStart, how + ", which is newer than the host"
	}
	return picked, verdict, ""
}
