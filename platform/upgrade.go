package platform

import (
	"fmt"
	"strings"
)

// Upgrade is a planned change to hosts: a newer Windows build, or another
// runtime. Exactly one field is set.
type Upgrade struct {
	Build    Build
	Runtimes []Runtime
}

// ParseUpgrade reads a build as [ParseVersion] does, or a runtime as
// [ParseRuntimes] does.
func ParseUpgrade(s string) (Upgrade, error) {
	text := strings.ToLower(strings.TrimSpace(s))
	if strings.HasPrefix(text, containerd) || strings.HasPrefix(text, docker) {
		runtimes, err := ParseRuntimes(s)
		return Upgrade{Runtimes: runtimes}, err
	}
	v, err := ParseVersion(s)
	// The errors for an ambiguous name and for "win11" are kept, because they say what to write instead.
	if err != nil && !isAmbiguous(text) && text != windows11 {
		err = fmt.Errorf("%q is neither a Windows build nor a runtime: write it like win11-25h2, 26200 or containerd:2.2", s)
	}
	return Upgrade{Build: v.Build}, err
}
