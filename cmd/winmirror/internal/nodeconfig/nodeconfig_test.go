package nodeconfig

import (
	"fmt"
	"testing"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
)

func TestAMirrorsEndpoint(t *testing.T) {
	for text, want := range map[string]string{
		"r.example":                "https://r.example false",
		"HTTP://R.example:80/a/b/": "http://r.example:80/v2/a/b true",
		"docker.io/team":           "https://registry-1.docker.io/v2/team true",
	} {
		mirror, err := input.ParseNodeMirror(text)
		if url, hasPrefix := endpoint(mirror); err != nil || fmt.Sprint(url, " ", hasPrefix) != want {
			t.Errorf("%s: got %s, %t, %v; want %s", text, url, hasPrefix, err, want)
		}
	}
}

func TestARegistrysFolderHasNoColon(t *testing.T) {
	for name, want := range map[string]string{"docker.io": "docker.io", "r.example:5000": "r.example_5000_", "[fd00::1]:5000": "[fd001]_5000_"} {
		if got := hostFolder(name); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
