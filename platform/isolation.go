package platform

import (
	"fmt"
	"strings"
)

// Verdict says what happens when a host is given an image.
type Verdict string

// The verdicts.
const (
	// OK means that the runtime picks a child and Windows starts it.
	OK Verdict = "ok"
	// NoMatch means that the pull fails: "no match for platform in manifest".
	NoMatch Verdict = "no-match"
	// WontStart means that the pull works and the start fails, with 0xc0370101.
	WontStart Verdict = "wont-start"
	// Unknown means that the pull works and Microsoft does not say whether it starts.
	Unknown Verdict = "unknown"
)

// Fails reports whether the host is known not to run the image.
func (v Verdict) Fails() bool { return v == NoMatch || v == WontStart }

// Isolation is the way a host runs a container. The zero value is [Process].
type Isolation int

// The isolation modes.
const (
	// Process shares the host's kernel.
	Process Isolation = iota
	// HyperV gives the container a small virtual machine of its own build.
	HyperV
	// HostProcess runs the image's programs on the host's own system files.
	HostProcess
)

// String returns "process", "hyperv" or "hostprocess".
func (i Isolation) String() string {
	switch i {
	case Process:
		return "process"
	case HyperV:
		return "hyperv"
	case HostProcess:
		return "hostprocess"
	}
	return fmt.Sprintf("Isolation(%d)", int(i))
}

// ParseIsolation reads what [Isolation.String] writes, and also Microsoft's
// spelling "Hyper-V".
func ParseIsolation(s string) (Isolation, error) {
	name := strings.ReplaceAll(strings.TrimSpace(s), "-", "")
	for _, isolation := range []Isolation{Process, HyperV, HostProcess} {
		if strings.EqualFold(name, isolation.String()) {
			return isolation, nil
		}
	}
	return 0, fmt.Errorf("%q is not an isolation mode: write process, hyperv or hostprocess", s)
}

// startMatrix is Microsoft's "Windows container version compatibility". The
// first row that applies decides, and where none does the image won't start.
var startMatrix = []struct {
	isolation Isolation
	applies   func(host, image Build) bool
	verdict   Verdict
}{
	{HostProcess, func(_, _ Build) bool { return true }, OK},

	{HyperV, func(_, image Build) bool { return image == 0 }, Unknown},
	{HyperV, func(host, image Build) bool { return host == server23H2 && image < server2022 }, Unknown},
	{HyperV, func(host, image Build) bool { return image <= host }, OK},

	{Process, func(_, image Build) bool { return image == 0 }, Unknown},
	// Server 2016 also requires the revisions to be equal.
	{Process, func(host, image Build) bool { return host == server2016 && image == host }, Unknown},
	{Process, stableABI, OK},
	// These Windows 10 builds share one kernel.
	{Process, func(host, image Build) bool {
		return (image == windows2004 || image == windows20H2) && windows2004 <= host && host <= lastWindows10
	}, Unknown},
}

// Starts says whether an image starts on a host: [OK], [WontStart] or [Unknown].
// image is the build that the image was really made for, whatever its label says.
func (i Isolation) Starts(host, image Build) Verdict {
	for _, row := range startMatrix {
		if row.isolation == i && row.applies(host, image) {
			return row.verdict
		}
	}
	return WontStart
}

// stableABI reports whether the image has the host's build, or an older one that the host can
// run. Windows keeps its kernel interface (ABI) stable from Server 2022 on.
func stableABI(host, image Build) bool {
	return image == host || (server2022 <= image && image <= host)
}
