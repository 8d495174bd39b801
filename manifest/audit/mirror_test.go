package audit_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

// mirroredFor returns a source that has app and a pause image that needs no correction, and a mirror that was corrected for the nodes.
func mirroredFor(builds, app string) (source, mirror *fakeRegistry) {
	source = newRegistry(map[string]string{"pause": "17763 20348 22000 22621 22631 25398 26100 26200 26300 28000", "app": app})
	return source, applyCorrections(run(inventory("pause", builds, runs("app")), audit.Options{Read: source.read}), source)
}

func TestWhatBecomesOfAMirroredImageWhenItsSourceChanges(t *testing.T) {
	for name, c := range map[string]struct{ nodes, now, want, after string }{
		"nothing changes":          {"25398", "17763 20348", "ok", "ok"},
		"a monthly patch":          {"25398", "17763.2 20348.2", "broken; stale app n25398, process for 25398", "ok"},
		"the vendor fixes it":      {"25398", "17763 20348 25398", "broken; stale app n25398, process for", "ok"},
		"another cluster's patch":  {"20348", "17763.2 20348.2", "broken; stale app n20348, process for 25398", "ok"},
		"a patch and another node": {"26100", "17763.2 20348.2", "broken; no-match app n26100, process for 25398 26100; stale app n26100, process for 25398 26100", "ok"},
		"a build can be cloned":    {"20348", "17763.2 20348.2 26100", "broken; stale app n20348, process for 25398", "ok"},
		"a build is gone":          {"25398", "20348.2", "broken; stale app n25398", "broken; stale app n25398"},
		"the clone's build is":     {"17763", "17763.2 26100", "broken; stale app n17763", "broken; stale app n17763"},
	} {
		source, mirror := mirroredFor("25398", "17763 20348")
		source.images["app"] = index(c.now)
		cluster, opts := inventory("pause", c.nodes, runs("app")), audit.Options{Read: source.read, ReadMirror: mirror.read}
		before := run(cluster, opts)
		mirror.apply(before, source)
		after := run(cluster, opts)
		if got := describe(before.Results[0]) + " | " + describe(after.Results[0]); got != c.want+" | "+c.after || after.Corrections != nil {
			t.Errorf("%s:\ngot  %s, with %d corrections left\nwant %s | %s", name, got, len(after.Corrections), c.want, c.after)
		}
	}
}

func TestACorrectionMakesClonesAsTheMirrorHasThem(t *testing.T) {
	for _, indexOnly := range []bool{false, true} {
		for name, c := range map[string]struct{ nodes, now string }{
			"nothing changes":         {"25398", "17763 20348"},
			"a monthly patch":         {"25398", "17763.2 20348.2"},
			"another cluster's patch": {"20348", "17763.2 20348.2"},
			"another node":            {"26100", "17763 20348"},
		} {
			source, mirror := mirroredFor("25398", "17763 20348")
			rules := manifest.Options{Hosts: []platform.Host{{Build: 25398}}, IndexOnly: indexOnly}
			copied, _, err := manifest.Rewrite(source.images["app"], rules)
			mirror.images["app"] = must(copied, err)
			source.images["app"] = index(c.now)

			report := run(inventory("pause", c.nodes, runs("app")), audit.Options{Read: source.read, ReadMirror: mirror.read, ListCurrent: true})
			mirror.apply(report, source)
			entries := must(mirror.images["app"].IndexManifest()).Manifests
			original, lastClone := entries[1], entries[len(entries)-1]
			if len(entries) < 3 || (lastClone.Digest == original.Digest) != indexOnly || report.Corrections[0].Digest != must(mirror.images["app"].Digest()) {
				t.Errorf("%s, index-only is %t: got %+v from %+v", name, indexOnly, entries, report.Corrections[0])
			}
		}
	}
}

func TestARefreshThatWouldLoseABuildSaysWhich(t *testing.T) {
	source, mirror := mirroredFor("25398", "17763 20348")
	source.images["app"] = index("20348.2")
	p := run(inventory("pause", "25398", runs("app")), audit.Options{Read: source.read, ReadMirror: mirror.read}).Problems[0]
	if p.Correction != nil || p.LossyCorrection == nil || !strings.Contains(p.Obstacle.Message, "serves 17763,") {
		t.Errorf("got %+v", p)
	}
}

func TestAnImageThatFailsOnlyAfterAnUpdateOfWindows11IsCorrectedToday(t *testing.T) {
	source := newRegistry(map[string]string{"pause": "26100", "app": "22631"})
	report := run(inventoryOf(kube.Options{PauseImage: "pause"}, node("22631", "containerd://2.1.6"), pod("p", runs("app")), pod("q", runs("pause"))), audit.Options{Read: source.read})
	if got := describe(report.Results[0]); !strings.HasPrefix(got, "broken; no-match pause") || strings.Contains(got, "app") {
		t.Errorf("got %s", got)
	}
	c := report.Corrections[0]
	if c.Image != "app" || len(c.Options.Hosts) != 3 || c.Options.Hosts[0].Build != 26200 || !strings.Contains(fmt.Sprint(report.Warnings), "app runs now, and will fail once") {
		t.Errorf("got %+v and %q", c, report.Warnings)
	}
}

func TestWhatAnErrorOfEitherRegistryMeans(t *testing.T) {
	_, mirror := mirroredFor("25398", "20348")
	source, _ := mirroredFor("20348", "20348")
	mirror.images["pause"] = source.images["pause"]
	denied := failing(errors.New("denied"))
	for name, c := range map[string]struct {
		source, mirror audit.Reader
		want, warning  string
	}{
		"an air gap":              {failing(audit.ErrUnreachable), mirror.read, "ok", "[docker.io could not be reached, so 2 of the mirror's images may be out of date]"},
		"a tag that was deleted":  {failing(audit.ErrNotFound), mirror.read, "ok", "app is only in the mirror"},
		"a login that expired":    {denied, mirror.read, "unknown; unreadable pause n25398; unreadable app n25398", ""},
		"a mirror that denies":    {source.read, denied, "unknown; unreadable pause n25398; unreadable app n25398", ""},
		"a mirror that is absent": {source.read, failing(audit.ErrUnreachable), "unknown; unreadable pause n25398; unreadable app n25398", ""},
	} {
		report := run(inventory("pause", "25398", runs("app")), audit.Options{Read: c.source, ReadMirror: c.mirror})
		if got := describe(report.Results[0]); got != c.want || !strings.Contains(fmt.Sprint(report.Warnings), c.warning) || report.Incomplete() != (c.want != "ok") {
			t.Errorf("%s: got %s, %q", name, got, report.Warnings)
		}
		if written := mirror.apply(report, source); written != 0 || len(report.Corrections) != 2 {
			t.Errorf("%s: %d of %d corrections would be written", name, written, len(report.Corrections))
		}
	}
}

func TestTheListOfCorrectionsCanIncludeWhatIsRightAlready(t *testing.T) {
	source, mirror := mirroredFor("25398", "20348")
	report := run(inventory("pause", "20348", runs("app")), audit.Options{Read: source.read, ReadMirror: mirror.read, ListCurrent: true})
	if c := report.Corrections; len(c) != 1 || !c[0].Current || c[0].Digest != must(mirror.images["app"].Digest()) || report.Failed() {
		t.Errorf("got %+v", c)
	}
}

func TestDockerGetsTheSourcesImageUnlessItCanUseTheMirror(t *testing.T) {
	// Docker takes the first entry that is not newer than its host, unless one has its own build.
	source, mirror := mirroredFor("25398", "17763 20348")
	cluster := inventoryOf(kube.Options{PauseImage: "pause"}, node("25398", "docker://20.10.9"), pod("p", runs("app")))
	for _, c := range []struct {
		hasPrefix bool
		source    audit.Reader
		want      string
	}{{false, source.read, "ok"}, {true, source.read, "broken; wont-start app n25398"}, {true, failing(audit.ErrUnreachable), "unknown; unreadable pause n25398; unknown app n25398"}} {
		report := run(cluster, audit.Options{Read: c.source, ReadMirror: mirror.read, MirrorHasPrefix: c.hasPrefix})
		if got := describe(report.Results[0]); got != c.want {
			t.Errorf("with a prefix: %t: got %s, want %s", c.hasPrefix, got, c.want)
		}
	}
}
