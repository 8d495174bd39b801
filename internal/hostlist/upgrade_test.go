package hostlist_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/internal/hostlist"
	"github.com/winmirror/winmirror/platform"
)

func node(t *testing.T, name string, build platform.Build, runtime string) platform.Host {
	t.Helper()
	runtimes, err := platform.ParseRuntimes(runtime)
	if err != nil {
		t.Fatal(err)
	}
	return platform.Host{Node: name, Build: build, Architecture: "amd64", Runtimes: runtimes}
}

func TestUpgradedHosts(t *testing.T) {
	for texts, want := range map[string][]string{
		"":                        nil,
		"22621 26100":             nil,
		"containerd:1.7.27":       nil,
		"26200 win11-25h2":        {"26200 containerd:1.7.27"},
		"containerd:1.6.8":        {"26100 containerd:1.6.8"},
		"26200 27000":             {"26200 containerd:1.7.27", "27000 containerd:1.7.27"},
		"26200 containerd:2.2":    {"26100 containerd:2.2.0", "26200 containerd:1.7.27", "26200 containerd:2.2.0"},
		"22621 docker docker":     {"26100 docker"},
		"docker containerd:2.3.5": {"26100 docker", "26100 containerd:2.3.5"},
	} {
		var upgrades []platform.Upgrade
		for text := range strings.FieldsSeq(texts) {
			upgrade, err := platform.ParseUpgrade(text)
			if err != nil {
				t.Fatal(err)
			}
			upgrades = append(upgrades, upgrade)
		}
		var got []string
		for _, host := range hostlist.Upgraded([]platform.Host{node(t, "a", 26100, "containerd:1.7.27")}, upgrades) {
			got = append(got, fmt.Sprint(host.Build, " ", host.Runtimes[0]))
			if !host.Upgrade || host.Node != "a" || host.Architecture != "amd64" {
				t.Errorf("%q gave %+v, want node a marked as an upgrade", texts, host)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q gave %q, want %q", texts, got, want)
		}
	}
}

func TestMergedHostsAreDescribedLikeTheirNodes(t *testing.T) {
	hosts := []platform.Host{
		node(t, "c", 22000, "docker"), node(t, "b", 22000, "containerd:1.6.8"), node(t, "a", 22000, "docker"), node(t, "c", 22000, "docker"),
		node(t, "", 22000, "docker"), node(t, "", 22000, "docker"), node(t, "d", 22621, "docker"),
	}
	hosts = append(hosts, hostlist.Upgraded(hosts[:1], []platform.Upgrade{{Build: 22621}})...)
	merged := platform.MergeHosts(platform.MergeHosts(hosts))

	var names []string
	for _, host := range merged {
		names = append(names, fmt.Sprintf("%s%q", host.Node, host.NodeNames()))
	}
	if want := []string{`c["c" "a"]`, `b["b"]`, `[""]`, `d["d"]`, `c["c"]`}; !slices.Equal(names, want) {
		t.Errorf("merged into %v, want %v", names, want)
	}
	want := []string{"22000 (a, c), 22621 (d) on docker", "22000 (b) on containerd 1.6.8", "22621 (c) on docker after the upgrade"}
	for _, hosts := range [][]platform.Host{hosts, merged} {
		if got := hostlist.Describe(hosts...); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
