package main

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestTheBareNameOfAnArchiveIsNeverSentToDockerHub_Large(t *testing.T) {
	for _, name := range []string{"win11.tar", "win11.tar.gz", "win11.tgz", "win11.tar.zst", "Win11.TAR", "./win11.tar", "usb/win11.tar", "win11.tar:3.6"} {
		inTempDir(t, map[string]string{"list.txt": name, "source.yaml": "images: ['" + name + "']"})
		must(t, os.Mkdir("usb", 0o700))
		file, _, _ := strings.Cut(name, ":")
		wantAdvice := func(lines ...string) {
			t.Helper()
			for _, line := range lines {
				// The timeout ends a command that wrongly goes to the network before it sends anything.
				got := winmirror(strings.ReplaceAll(line, "NAME", name) + " --timeout 1ns")
				if got.code != exitUsage || !strings.Contains(got.stderr, "oci-archive:"+name) {
					t.Errorf("%s with %s: got %+v", line, name, got)
				}
			}
		}
		wantAdvice("copy oci:pause NAME", "sync oci:pause --to NAME") // a target need not exist
		must(t, os.WriteFile(file, nil, 0o600))
		wantAdvice("inspect NAME", "verify NAME", "check oci:pause --pause-image NAME", "check NAME", "copy NAME oci:out", "sync NAME --to oci:out", "sync --from NAME --to oci:out",
			"sync --images list.txt --to oci:out", "check --images list.txt", "check --from NAME", "sync -f source.yaml --to oci:out")
	}
}

func TestARepositoryMayBeNamedLikeAnArchive(t *testing.T) {
	inTempDir(t, map[string]string{"win11.tar": ""})
	withInvocation(t, "check other.tar docker://win11.tar docker.io/library/win11.tar", "", func(inv *invocation) error {
		_, err := inv.argumentReferences()
		return err
	})
}

func TestCheckReadsImagesFromAListAndALayout(t *testing.T) {
	inTempDir(t, map[string]string{"list.txt": "# images\r\noci:pause\r\n", "empty.txt": "# none\n"})
	for _, name := range []string{"a.example/old:1", "a.example/new:1 --for 22000"} {
		wantExit(t, 0, "copy oci:pause oci-archive:all.tar:"+name)
	}
	var got []string
	for _, result := range checkJSON(t, exitNo, "--images list.txt --from oci-archive:all.tar --for 22000 --runtime containerd:1.6.8").Results {
		got = append(got, result.Image+" "+result.Verdict)
	}
	slices.Sort(got)
	if want := []string{"oci-archive:all.tar:a.example/new:1 ok", "oci-archive:all.tar:a.example/old:1 no-match", "oci:pause no-match"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	if doc := checkJSON(t, exitFailed, "oci:pause --from oci:missing"); len(doc.Errors) != 1 || doc.Errors[0].Image != "oci:missing" || len(doc.Results) == 0 {
		t.Errorf("a missing layout gave %+v", doc)
	}
	wantExit(t, exitUsage, "check --images empty.txt", "check needs an image")
	wantExit(t, exitUsage, "check list.txt", "pass it with --images")
	wantExit(t, exitUsage, "check --images - --nodes -", "each need standard input")
}
