package main

import (
	"strings"
	"testing"
)

func TestFlagsWorkBeforeBetweenAndAfterTheArguments(t *testing.T) {
	inTempDir(t, nil)
	want := winmirror("copy --map 20348=22000,22621 --dry-run --quiet oci:pause oci:out:1")
	if want.code != 0 || want.stderr != "" || want == winmirror("copy --map 20348=22000 --dry-run --quiet oci:pause oci:out:1") {
		t.Fatalf("got %+v, which should depend on both builds", want)
	}
	for _, line := range []string{
		"copy oci:pause oci:out:1 --map 20348=22000,22621 --dry-run --quiet",
		"copy oci:pause --map 20348=22000,22621 --dry-run oci:out:1 -q",
		"--map 20348=22000,22621 -q copy --dry-run oci:pause oci:out:1",
		"copy --map=20348=22621 oci:pause --dry-run=true oci:out:1 --map 20348=22000 -q",
		"copy -q --dry-run --map 20348=22000,22621 -- oci:pause oci:out:1",
		"copy -q --quiet -j 2 --concurrency 3 --dry-run --map 20348=22000,22621 oci:pause oci:out:1",
		"--cache-dir sync copy -q --dry-run --map 20348=22000,22621 oci:pause oci:out:1",
	} {
		if got := winmirror(line); got != want {
			t.Errorf("%s: got %+v, want %+v", line, got, want)
		}
	}
}

func TestAfterTwoDashesEverythingIsAnArgument(t *testing.T) {
	if got := winmirror("inspect -- --help"); got.code != exitUsage || !strings.Contains(got.stderr, `"--help" is not an image reference`) {
		t.Errorf("got %+v", got)
	}
}

func TestAPasswordInAnArgumentIsRefusedAndNotRepeated(t *testing.T) {
	for _, line := range []string{"copy oci:a oci:b --src-password=hunter2", "--dest-password hunter2 copy oci:a oci:b", "sync --src-creds me:hunter2"} {
		got := winmirror(line)
		if got.code != exitUsage || !strings.Contains(got.stderr, "--src-password-stdin") || strings.Contains(got.stderr, "hunter2") {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestAnUnknownFlagSuggestsAnotherOnlyIfItIsClose(t *testing.T) {
	for typed, want := range map[string]string{
		"fro": "for", "node": "nodes", "Dry_Run": "dry-run", "upgrades": "upgrade", "foreign": "foreign-layers", "plain": "plain-http", "hlep": "help",
		"x": "", "all": "", "target": "", "recursive": "", "arch": "", "registry": "", "delete": "", "user": "", "port": "",
	} {
		got := winmirror("copy oci:a oci:b --" + typed)
		line, _, _ := strings.Cut(got.stderr, "\n")
		if _, suggested, _ := strings.Cut(line, "the nearest is --"); got.code != exitUsage || suggested != want {
			t.Errorf("--%s: got %+v, want the suggestion %q", typed, got, want)
		}
	}
}

func TestAnUnknownFlagNamesAllThatAreOneTypingErrorAway(t *testing.T) {
	for line, want := range map[string]string{
		"copy oci:a oci:b --fore win11":    "the nearest are --for, --force\n",
		"check oci:a --fro win11":          "the nearest are --for, --from\n",
		"sync --form oci:a":                "the nearest are --for, --from\n",
		"copy oci:a oci:b --src-usernme a": "the nearest is --src-username\n",
	} {
		wantExit(t, exitUsage, line, want)
	}
}
