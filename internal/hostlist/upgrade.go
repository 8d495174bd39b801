package hostlist

import (
	"slices"

	"github.com/winmirror/winmirror/platform"
)

// Upgraded returns each host as it will be after each upgrade, and after
// each pair of a build and a runtime. The results have Upgrade set. They do not
// include the hosts as they are now.
//
// A build applies only to hosts that are older. A runtime applies to every host
// that runs another, because a runtime can also be rolled back.
func Upgraded(hosts []platform.Host, upgrades []platform.Upgrade) []platform.Host {
	var upgraded []platform.Host
	for _, host := range hosts {
		builds := []platform.Build{host.Build}
		runtimeSets := [][]platform.Runtime{host.Runtimes}
		for _, u := range upgrades {
			if u.Build > host.Build && !slices.Contains(builds, u.Build) {
				builds = append(builds, u.Build)
			}
			sameRuntimes := func(set []platform.Runtime) bool { return slices.Equal(set, u.Runtimes) }
			if len(u.Runtimes) > 0 && !slices.ContainsFunc(runtimeSets, sameRuntimes) {
				runtimeSets = append(runtimeSets, u.Runtimes)
			}
		}
		for i, build := range builds {
			for j, runtimes := range runtimeSets {
				if i == 0 && j == 0 {
					continue // This pair is the host as it is now.
				}
				host.Build = build
				host.Runtimes = runtimes
				host.Upgrade = true
				upgraded = append(upgraded, host)
			}
		}
	}
	return upgraded
}
