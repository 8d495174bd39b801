package platform_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/platform"
)

func TestParseUpgrade(t *testing.T) {
	for text, want := range map[string]string{
		"Win11-25H2": "{26200 []}", "10.0.26100.1": "{26100 []}",
		"Containerd:2.2": "{0 [containerd:2.2.0]}", "docker": "{0 [docker]}", "containerd:1.7": "{0 [containerd:1.7.0 containerd:1.7.6]}",
	} {
		if got, err := platform.ParseUpgrade(text); err != nil || fmt.Sprint(got) != want {
			t.Errorf("ParseUpgrade(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
	for text, says := range map[string]string{
		"": "neither", "cri-o:1.30": "neither", "2.2": "neither",
		"win11": "several builds", "22h2": "ambiguous", "containerd:1.4": "oldest known", "containerd=2": "not a known runtime",
	} {
		if got, err := platform.ParseUpgrade(text); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("ParseUpgrade(%q) = %v, %v; want an error that says %q", text, got, err, says)
		}
	}
}

func FuzzParseUpgrade(f *testing.F) {
	for _, seed := range []string{"win11-25h2", "containerd:2.2", "docker", "22h2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if u, err := platform.ParseUpgrade(text); err == nil && (u.Build == 0) == (len(u.Runtimes) == 0) {
			t.Errorf("%q reads as %+v, want a build or runtimes", text, u)
		}
	})
}
