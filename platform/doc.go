// Package platform knows Windows builds and container runtimes. It does no
// I/O and never looks at the machine it runs on.
//
// Two separate questions decide whether a Windows container runs:
//
//   - The runtime picks a child of the index by its os.version label.
//     [Runtime.Pick] answers that. When it finds none, the pull fails with
//     "no match for platform in manifest".
//   - Windows then decides whether the child starts, by the build that it was really
//     made for. [Isolation.Starts] answers that. A failure has the code 0xc0370101.
//
// Relabelling changes only the first answer.
//
// # What users type
//
//	build    20348 | 10.0.20348 | 10.0.20348.169 | ltsc2022 | win11-24h2   [ParseVersion]
//	hosts    a build, or win11 for every Windows 11 build                  [ParseHosts]
//	runtime  containerd:1.6.8 | containerd://1.7.27-k3s1 | docker          [ParseRuntimes]
//	upgrade  a build or a runtime                                          [ParseUpgrade]
//	filter   windows | linux/arm/v7 | windows/amd64:10.0.20348             [ParseFilter]
//
// Letter case never matters.
package platform
