package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/winmirror/winmirror/platform"
)

func writeCompatibility(m *markdown) {
	m.prose(`# Windows builds, runtimes and images

A Windows container must pass two steps. The runtime **picks** one child of the index by its ´os.version´ label, or the pull
fails with ´no match for platform in manifest´. Windows then **starts** that child by the build of its files, or fails
with ´0xc0370101´. A new label helps with the first step only.

The tables on this page are generated from package ´platform´, which ´check´ and the planner use. Picks are simulated
from the runtimes' rules, and starts come from Microsoft's documentation. No Windows host was run.`)
	writeBuilds(m)
	writePicks(m)
	writeStarts(m)
}

func writeBuilds(m *markdown) {
	m.prose(`## Builds

Type a build as ´20348´, ´10.0.20348´, ´10.0.20348.169´ or one of its names, in any letter case. A build that is not
listed is accepted by its number. ´check´ shows the current builds when it is given no hosts.`)
	win11, _ := platform.ParseHosts("win11")
	var win11Builds []string
	for _, host := range win11 {
		win11Builds = append(win11Builds, host.Build.String())
	}
	rows := [][]string{{"Build", "Product", "Names", "Current"}}
	for _, release := range platform.Releases() {
		rows = append(rows, []string{release.Build.String(), release.Product, codeList(release.Names...), map[bool]string{true: "yes"}[release.Current]})
	}
	m.table(rows)
	m.prose(fmt.Sprintf(`´--for win11´ stands for %s. New releases of winmirror add to that list; see
[Planning for hosts](rewrite.md#planning-for-hosts).`, strings.Join(win11Builds, ", ")))
}

func writePicks(m *markdown) {
	m.prose(`## Which child a runtime picks

A runtime looks at the entries for its OS and architecture, keeps those that it accepts, and takes one. Ties go to the
earlier entry. It never falls back to a second pick, even when the first does not start.

The **stable ABI** began with Server 2022: a host takes any build from 20348 up to its own. A host below 20348 takes only
its own build.`)
	rows := [][]string{{"Runtime", "Accepts", "Takes"}}
	for _, runtime := range platform.Runtimes() {
		accepts, takes := runtime.Rule()
		rows = append(rows, []string{platform.DescribeRuntimes(runtime)[0], accepts, takes})
	}
	m.table(rows)
	m.prose(`´docker´ is Docker with its classic image store, the default on Windows; ´docker-containerd´ is Docker with the
containerd store. An entry with no platform at all is taken only when no other is accepted.

A tag that points at a single manifest is not matched against the host, so it is pulled whatever its build. Only
´docker´ refuses one, when its build is above the host's.

The rules are tested against 9,720 picks made by the runtimes' own matching code, built for Windows and run under Wine
with the host's build set. The ´docker-containerd´ rows before 29.6 and from 29.8 were read from source. A release
newer than this table is assumed to follow its runtime's newest rule. containerd before 1.5 is not supported.`)
}

var verdictMarks = map[platform.Verdict]string{platform.OK: "yes", platform.Unknown: "?", platform.WontStart: "-"}

func writeStarts(m *markdown) {
	m.prose(`## Which image starts

This follows Microsoft's "Windows container version compatibility". Each row is a host, and each column the build that
an image was really made for, whatever its label. ´yes´ starts, ´-´ does not, and ´?´ is a pair that Microsoft leaves
open, for which ´check´ says ´unknown´.`)
	for _, mode := range []struct {
		isolation platform.Isolation
		note      string
	}{
		{platform.Process, "The container shares the host's kernel, so no Server 2022 image starts on Windows 10. On 14393 the revisions must be\nequal too."},
		{platform.HyperV, "The container gets a kernel of its own. A pod's pause image and its containers must resolve to the same build."},
		{platform.HostProcess, "The container runs on the host's own system files. Such an image is meant to have no ´os.version´."},
	} {
		m.prose("### ´--isolation " + mode.isolation.String() + "´\n\n" + mode.note)
		rows, always := [][]string{{"Host"}}, true
		for _, host := range platform.Releases() {
			rows[0] = append(rows[0], host.Build.String())
			var marks []string
			for _, image := range platform.Releases() {
				marks = append(marks, verdictMarks[mode.isolation.Starts(host.Build, image.Build)])
			}
			always = always && !slices.ContainsFunc(marks, func(mark string) bool { return mark != verdictMarks[platform.OK] })
			rows = append(rows, append([]string{"**" + host.Build.String() + "**"}, marks...))
		}
		if always {
			m.block("Every image starts on every host.")
		} else {
			m.table(rows)
		}
	}
}
