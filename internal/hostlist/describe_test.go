package hostlist_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/internal/hostlist"
	"github.com/winmirror/winmirror/platform"
)

func TestDescribeHosts(t *testing.T) {
	on := func(build platform.Build, node string, names ...string) platform.Host {
		host := platform.Host{Build: build, Node: node}
		for _, name := range names {
			runtimes, err := platform.ParseRuntimes(name)
			if err != nil {
				t.Fatal(err)
			}
			host.Runtimes = append(host.Runtimes, runtimes...)
		}
		return host
	}
	for _, test := range []struct {
		name  string
		hosts []platform.Host
		want  []string
	}{
		{"no hosts", nil, nil},
		{"sorted, and each once", []platform.Host{on(22621, ""), on(22000, ""), on(22621, "")}, []string{"22000, 22621"}},
		{"amd64 is left out", []platform.Host{{Build: 22000, Architecture: "arm64"}, {Build: 22000, Architecture: "amd64"}},
			[]string{"22000, 22000/arm64"}},
		{"all runtimes are left out", []platform.Host{on(22000, "", "containerd", "docker"), on(22000, "", "docker-containerd")}, []string{"22000"}},
		{"neighbouring ranges join", []platform.Host{on(22000, "", "containerd:1.6"), on(22000, "", "containerd:1.5", "containerd:1.6.8")},
			[]string{"22000 on containerd 1.5.0-1.6.x"}},
		{"other ranges stay apart", []platform.Host{on(22000, "", "containerd:1.6.8", "containerd:1.6.10", "docker-containerd")},
			[]string{"22000 on containerd 1.6.8, containerd 1.6.10, docker-containerd 27.5.0+"}},
		{"a line for each set of runtimes", []platform.Host{on(22000, "", "docker"), on(22621, ""), on(26100, "", "docker")},
			[]string{"22000, 26100 on docker", "22621"}},
		{"nodes under their build", []platform.Host{on(19044, "b", "containerd://1.6.14-k3s1"), on(19044, "a", "containerd:1.6.14")},
			[]string{"19044 (a, b) on containerd 1.6.14"}},
	} {
		if got := hostlist.Describe(test.hosts...); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestDescribeHostsNamesTwentyNodesAtMost(t *testing.T) {
	var hosts []platform.Host
	for i := range 500 {
		hosts = append(hosts, platform.Host{Build: 22000, Node: fmt.Sprintf("n%03d", i)})
	}
	if got := hostlist.Describe(hosts...); len(got) != 1 || !strings.HasSuffix(got[0], "n018, n019 and 480 more)") {
		t.Errorf("got %q", got)
	}
}
