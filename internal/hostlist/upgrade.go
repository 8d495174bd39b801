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
		builds, runtimeSets := []platform.Build{host.Build}, [][]platform.Runtime{host.Runtimes}
		for _, u := range upgrades {
			if u.Build > host.Build && !slices.Contains(builds, u.Build) {
				builds = append(builds, u.Build)
			}
			if len(u.Runtimes) > 0 && !slices.ContainsFunc(runtimeSets, func(set []platform.Runtime) bool { return slices.Equal(set, u.Runtimes) }) {
				runtimeSets = append(runtimeSets, u.Runtimes)
			}
		}
		for i, build := range builds {
			for j, runtimes := range runtimeSets {
				if i > 0 || j > 0 {
					host.Build, host.Runtimes, host.Upgrade = build, runtimes, true
					upgraded = append(upgraded, host)
				}
			}
		}
	}
	return upgraded
}
