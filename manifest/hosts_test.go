package manifest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/internal/hostlist"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

func hasMap(t *testing.T, plan *manifest.Plan, want string) {
	t.Helper()
	equal(t, "Plan.Map", strings.Trim(fmt.Sprint(plan.Map), "[]"), want)
}

func TestWhatWin11Adds(t *testing.T) {
	opts := manifest.Options{Hosts: hosts("win11")}
	for want, children := range map[string][]child{
		"20348=22000 20348=22621 20348=22631 20348=26100 20348=26200 20348=26300 20348=28000": {ltsc2019, ltsc2022},
		"20348=22000 20348=22621 20348=22631 26100=26200 26100=26300 26100=28000":             {ltsc2019, ltsc2022, ltsc2025},
	} {
		inBothFamilies(t, func(t *testing.T, f family) {
			source := f.index(children...)
			result, plan := rewrite(t, source, opts)
			hasMap(t, plan, want)
			equal(t, "verdicts", verdicts(check(t, result, opts.Hosts, platform.Process)), "ok")
			equal(t, "MapOptions", plan.MapOptions, &manifest.Options{Map: plan.Map})
			pinned, _ := rewrite(t, source, manifest.Options{Map: plan.Map})
			equal(t, "the result of Plan.Map", string(pinned.root), string(result.root))
		})
	}

	_, plan := rewrite(t, oci.index(ltsc2025), opts)
	hasMap(t, plan, "26100=26200 26100=26300 26100=28000")
	hasProblem(t, plan.Warnings, manifest.CauseUnserved, "22000, 22621, 22631 cannot run")

	hasProblem(t, refusal(t, oci.index(ltsc2019), opts), manifest.CauseNeedsHyperV, "no label helps", "Hyper-V isolation can run 17763")
	hasProblem(t, refusal(t, oci.index(linux("amd64")), opts), manifest.CauseNoWindows)
}

func TestWin11Serves26H1And26H2(t *testing.T) {
	result, _ := rewrite(t, pause(docker), manifest.Options{Hosts: hosts("win11")})
	equal(t, "verdicts", verdicts(check(t, result, hosts("26300", "28000"), platform.Process)), "ok")
}

func TestANamedHostMustBeServedOnEveryArchitecture(t *testing.T) {
	source := oci.index(ltsc2022, ltsc2025.on("arm64"))
	hasProblem(t, refusal(t, source, manifest.Options{Hosts: hosts("win11", "22000")}), manifest.CauseUnserved, "22000/arm64")

	_, plan := rewrite(t, source, manifest.Options{Hosts: []platform.Host{{Build: 22000, Architecture: "x86_64"}}})
	hasClones(t, plan, "amd64 10.0.20348.169>10.0.22000.0")
	_, plan = rewrite(t, source, manifest.Options{Hosts: hosts("26200")})
	hasClones(t, plan, "amd64 10.0.20348.169>10.0.26200.0", "arm64 10.0.26100.1742>10.0.26200.0")
}

func TestOnlyARuntimeThatFailsGetsAClone(t *testing.T) {
	for runtime, before := range map[string]platform.Verdict{
		"containerd:1.6.8": platform.NoMatch, "containerd:1.7.27": platform.OK, "docker": platform.WontStart,
	} {
		asked := hostOn(22000, runtime)
		_, plan := rewrite(t, pause(docker), manifest.Options{Hosts: asked})
		equal(t, runtime+" gets a clone", len(plan.Clones) == 1, before.Fails())
		asked[0].Architecture = "amd64"
		equal(t, "hosts", plan.Hosts, []manifest.HostChange{{Host: asked[0], Runtime: asked[0].Runtimes[0], Before: before, After: platform.OK}})
	}
}

func TestHostsCountWhatTheRulesAdd(t *testing.T) {
	_, plan := rewrite(t, pause(docker), manifest.Options{Map: rules("20348=22000.5"), Hosts: hosts("22000", "22621")})
	hasClones(t, plan, "amd64 10.0.20348.169>10.0.22000.5", "amd64 10.0.20348.169>10.0.22621.0")
}

func TestAnEntryWithoutOSVersionDoesNotServeItsOwnBuild(t *testing.T) {
	_, plan := rewrite(t, docker.index(ltsc2022.labelled("")), manifest.Options{Hosts: hostOn(20348, "containerd:1.6.8")})
	hasClones(t, plan, "amd64 10.0.20348.169>10.0.20348.0")
}

func TestHostProcessPrefersAChildThatAlsoStartsUnderProcessIsolation(t *testing.T) {
	_, plan := rewrite(t, oci.index(ltsc2022, ltsc2025), manifest.Options{Hosts: hosts("22000"), Isolation: platform.HostProcess})
	hasMap(t, plan, "20348=22000")
}

func TestAClusterOfWindows10And11(t *testing.T) {
	var opts manifest.Options
	for i, build := range []platform.Build{19044, 19044, 22000, 22000} {
		node := hostOn(build, "containerd://1.6.14-k3s1")[0]
		node.Node, node.Architecture = fmt.Sprint("node-", i), "amd64"
		opts.Hosts = append(opts.Hosts, node)
	}
	problems := refusal(t, pause(docker), opts)
	equal(t, "problems", len(problems), 1)
	hasProblem(t, problems, manifest.CauseNeedsHyperV, "19044 (node-0, node-1) on containerd 1.6.14 cannot", "no label helps")

	opts.AllowUnmatched = true
	_, plan := rewrite(t, pause(docker), opts)
	hasMap(t, plan, "20348=22000")
	equal(t, "warnings", plan.Warnings, problems)

	opts.AllowUnmatched, opts.Isolation = false, platform.HyperV
	_, plan = rewrite(t, pause(docker), opts)
	hasMap(t, plan, "17763=19044 20348=22000")
	_, pinned := rewrite(t, pause(docker), *plan.MapOptions)
	equal(t, "the digest of MapOptions", pinned.Digest, plan.Digest)
}

func TestACloneThatCannotStartIsRefusedUnlessForced(t *testing.T) {
	for rule, host := range map[string]string{"20348=19044": "19044", "17763=22000": "22000"} {
		opts := mapping(rule)
		opts.AllowUnmatched = true
		hasProblem(t, refusal(t, pause(docker), opts), manifest.CauseUnsafe, "does not start on "+host, "0xc0370101")

		opts.Force = true
		result, plan := rewrite(t, pause(docker), opts)
		hasProblem(t, plan.Warnings, manifest.CauseUnsafe, "does not start on "+host)
		equal(t, "verdicts", verdicts(check(t, result, hostOn(opts.Map[0].To.Build, "containerd:1.6.8"), platform.Process)), "wont-start")
	}
}

func TestAnOlderImageMayBeRelabelledForHyperV(t *testing.T) {
	_, plan := rewrite(t, docker.index(ltsc2019), manifest.Options{Map: rules("17763=20348"), Isolation: platform.HyperV})
	hasMap(t, plan, "17763=20348")
}

func TestACloneMayNotBreakProcessIsolatedHosts(t *testing.T) {
	for _, isolation := range []platform.Isolation{platform.HyperV, platform.HostProcess} {
		opts := manifest.Options{Map: rules("17763=22000"), Isolation: isolation}
		const says = "hosts that work under process isolation would pick the 17763 image"
		hasProblem(t, refusal(t, pause(docker), opts), manifest.CauseUnsafe, says, "22000")
		opts.Force = true
		_, plan := rewrite(t, pause(docker), opts)
		hasProblem(t, plan.Warnings, manifest.CauseUnsafe, says)
	}
}

func TestATargetBuildOutsideTheTableIsSimulatedToo(t *testing.T) {
	// Docker on 19500 takes the first entry, which starts there, until a clone outranks it.
	source := oci.index(windows("10.0.19500.1").labelled("10.0.19400.1"), ltsc2022)
	opts := manifest.Options{Map: rules("20348=19500"), Isolation: platform.HostProcess}
	hasProblem(t, refusal(t, source, opts), manifest.CauseUnsafe, "19500 on docker")
}

func TestLossesThatAreOnlyWarnings(t *testing.T) {
	for name, test := range map[string]struct {
		source *image
		opts   manifest.Options
		cause  manifest.Cause
		says   []string
	}{
		"wrapping": {docker.single(ltsc2022), mapping("20348=22000"),
			manifest.CauseSideEffect, []string{"will find no match", "22621"}},
		"filling": {docker.index(ltsc2022.labelled(""), ltsc2019.labelled("")), manifest.Options{FillOSVersion: true},
			manifest.CauseSideEffect, []string{"will find no match", "22000"}},
		"older content": {docker.index(ltsc2022, ltsc2025), mapping("20348=26200"),
			manifest.CauseSideEffect, []string{"from the 26100 image to the older 20348 one", "26200"}},
		"an undocumented pair, by rule": {docker.index(windows("10.0.19042.1")), mapping("19042=19044"),
			manifest.CauseUndocumented, []string{"19042 image starts on 19044"}},
		"an undocumented pair, by host": {docker.index(windows("10.0.14393.1")), manifest.Options{Hosts: hosts("14393")},
			manifest.CauseUndocumented, []string{"14393 image starts on 14393"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, plan := rewrite(t, test.source, test.opts)
			hasProblem(t, plan.Warnings, test.cause, test.says...)
			if slices.ContainsFunc(plan.Warnings, func(p manifest.Problem) bool { return p.Cause == manifest.CauseUnsafe }) {
				t.Errorf("called unsafe: %q", plan.Warnings)
			}
		})
	}
}

func TestAnImageWithNothingToCloneSaysWhy(t *testing.T) {
	opts := manifest.Options{Hosts: hosts("22621")}
	hasProblem(t, refusal(t, oci.index(windows("")), opts), manifest.CauseUnserved, "states no valid os.version", "a newer runtime", "hostprocess")
}

func TestAHostProcessImageWithoutAnyVersionIsClonedForOldRuntimes(t *testing.T) {
	source, host := oci.index(windows("")), hostOn(22000, "containerd:1.6.14")
	finding := check(t, source, host, platform.HostProcess)[0]
	equal(t, "verdict", finding.Verdict, platform.NoMatch)
	equal(t, "fix", finding.Fix, &manifest.Fix{})

	for _, indexOnly := range []bool{false, true} {
		opts := manifest.Options{Hosts: hosts("22000"), Isolation: platform.HostProcess, IndexOnly: indexOnly}
		result, plan := rewrite(t, source, opts)
		hasEntries(t, result, "windows/amd64", "windows/amd64:10.0.22000.0")
		hasMap(t, plan, "")
		equal(t, "as HostProcess", verdicts(check(t, result, opts.Hosts, platform.HostProcess)), "ok")
		equal(t, "under process isolation", verdicts(check(t, result, opts.Hosts, platform.Process)), "unknown")
		equal(t, "known as a clone", must(manifest.Inspect(result))[2].Clone, true)
	}
}

func TestAChildForAnotherPlatformNeverStartsAndIsNotCloned(t *testing.T) {
	for _, isolation := range []platform.Isolation{platform.Process, platform.HyperV, platform.HostProcess} {
		for _, wrong := range []child{ltsc2025.configuredFor("linux", "amd64"), ltsc2025.configuredFor("windows", "arm64")} {
			equal(t, "verdicts", verdicts(check(t, oci.index(wrong), hosts("26100"), isolation)), "wont-start")
			_, plan := rewrite(t, oci.index(ltsc2022, wrong), manifest.Options{Hosts: hostOn(26200, "containerd:1.6.8"), Isolation: isolation})
			hasMap(t, plan, "20348=26200")
		}
	}
	equal(t, "another spelling", verdicts(check(t, oci.index(ltsc2022.configuredFor("Windows", "x86_64")), hosts("20348"), platform.Process)), "ok")
}

func TestMergedNodesArePlannedOnceAndAllNamed(t *testing.T) {
	var nodes []platform.Host
	for i := range 5000 {
		node := hostOn([]platform.Build{19044, 22000}[i%2], "containerd://1.6.14-k3s1")[0]
		node.Node, node.Architecture = fmt.Sprintf("node-%04d", i), "amd64"
		nodes = append(nodes, node)
	}
	nodes = append(nodes, hostlist.Upgraded(nodes, []platform.Upgrade{{Build: 19045}})...)
	_, each := rewrite(t, pause(docker), manifest.Options{Hosts: nodes, AllowUnmatched: true})
	_, merged := rewrite(t, pause(docker), manifest.Options{Hosts: platform.MergeHosts(nodes), AllowUnmatched: true})
	equal(t, "hosts in the plans", []int{len(each.Hosts), len(merged.Hosts)}, []int{7500, 3})
	equal(t, "digest", merged.Digest, each.Digest)
	equal(t, "warnings", merged.Warnings, each.Warnings)
	hasProblem(t, merged.Warnings, manifest.CauseNeedsHyperV, "19044 (node-0000, node-0002,", "2480 more) on containerd 1.6.14 after the upgrade")
	equal(t, "findings", len(check(t, pause(docker), platform.MergeHosts(nodes), platform.Process)), 3)
}
