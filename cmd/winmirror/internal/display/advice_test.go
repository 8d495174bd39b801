package display

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry"
)

// registryCauses come from the source, so that a new one cannot be forgotten here.
func registryCauses(t *testing.T) []registry.Cause {
	t.Helper()
	paths, err := filepath.Glob("../../../../registry/*.go")
	if err != nil {
		t.Fatal(err)
	}
	declaration := regexp.MustCompile(`\bCause\w+ +Cause += "(.+?)"`)
	var causes []registry.Cause
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			causes = append(causes, registry.Cause(match[1]))
		}
	}
	if len(causes) <= len(causeAdvice) {
		t.Fatalf("found only the causes %q", causes)
	}
	return causes
}

func TestEveryCauseButOtherHasAdvice(t *testing.T) {
	for _, cause := range registryCauses(t) {
		_, hints := Explain(&registry.Error{Side: registry.SideSource, Cause: cause, Err: errors.New("failed")})
		if (len(hints) == 0) != (cause == registry.CauseOther) {
			t.Errorf("%s has the advice %q", cause, hints)
		}
	}
}

func TestAFailureNamesTheSideTheImageAndThatSidesFlag(t *testing.T) {
	image, err := registry.ParseReference("a.example/pause:3.6")
	if err != nil {
		t.Fatal(err)
	}
	for side, flag := range map[registry.Side]string{registry.SideSource: "--src-ca-file", registry.SideTarget: "--dest-ca-file"} {
		reasons, hints := Explain(&registry.Error{Side: side, Reference: image, Cause: registry.CauseUntrusted, Err: errors.New("unknown authority")})
		if want := string(side) + " a.example/pause:3.6: unknown authority"; !slices.Equal(reasons, []string{want}) {
			t.Errorf("got %q, want %q", reasons, want)
		}
		if len(hints) != 1 || !strings.Contains(hints[0], flag) {
			t.Errorf("%s: the advice %q lacks %s", side, hints, flag)
		}
	}
}

func TestARefusalOffersOnlyTheFlagThatOverridesIt(t *testing.T) {
	for cause, want := range map[manifest.Cause]string{
		manifest.CauseUnsafe: "--force", manifest.CauseUnserved: "--allow-unmatched", manifest.CauseNothingLeft: "--platform",
	} {
		reasons, hints := Explain(&manifest.RefusedError{Problems: []manifest.Problem{{Cause: cause, Message: "one"}, {Cause: cause, Message: "two"}}})
		if !slices.Equal(reasons, []string{"one", "two"}) || len(hints) != 1 || !strings.Contains(hints[0], want) {
			t.Errorf("%s: got %q and %q, want one hint with %s", cause, reasons, hints, want)
		}
	}
}
