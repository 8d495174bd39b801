package pauseimage_test

import (
	"testing"

	"github.com/winmirror/winmirror/internal/pauseimage"
)

func TestRevisionsAreComparedAsNumbers(t *testing.T) {
	for release, want := range map[string]string{
		"v1.33.13+rke2r1":  "rancher/mirrored-pause:3.6",
		"v1.33.13+rke2r2":  "rancher/mirrored-pause:3.10.2",
		"v1.33.13+rke2r10": "rancher/mirrored-pause:3.10.2",
	} {
		if got := pauseimage.Default("rke2", release); got != want {
			t.Errorf("%s: got %s, want %s", release, got, want)
		}
	}
}
