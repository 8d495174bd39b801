package mirror_test

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"pgregory.net/rapid"

	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/registry"
	"github.com/winmirror/winmirror/registry/mirror"
)

func init() {
	must(0, flag.Set("rapid.seed", "22000"))
	must(0, flag.Set("rapid.checks", "25"))
}

func registries(t *testing.T) (source, target *testRegistry) {
	source, target = startRegistry(), startRegistry()
	t.Cleanup(source.Close)
	t.Cleanup(target.Close)
	return source, target
}

func TestSecretsAreTriedInTurnAndNeverAtTheMirror(t *testing.T) {
	// The mirror is on the very registry that the secrets name.
	shared, _ := registries(t)
	pause, app, other := shared.push("pause:1", "25398.1"), shared.push("app:1", "20348.1"), shared.push("other:1", "25398.1")
	shared.reset(func(w http.ResponseWriter, r *http.Request) bool {
		isPrivate := strings.HasPrefix(r.URL.Path, "/v2/app/") || strings.HasPrefix(r.URL.Path, "/v2/other/") || r.URL.Path == "/v2/"
		return isPrivate && needsPassword("good")(w, r)
	})
	opts := shared.options()
	opts.Logins = map[string][]authn.AuthConfig{app: {{Username: "a", Password: "stale"}, {Username: "a", Password: "good"}}}

	report := must(mirror.Fix(t.Context(), cluster("25398", pause, app, other), opts))
	if len(report.Written) != 1 || report.Results[0].Verdict != audit.OK || report.Results[1].Verdict != audit.Unknown {
		t.Errorf("got %+v and %+v", report.Written, report.Results)
	}
	sent := map[string]bool{}
	for _, r := range shared.reset(nil) {
		if _, password, ok := r.BasicAuth(); ok {
			sent[password+" "+strings.Split(r.URL.Path+"/", "/")[2]] = true
		}
	}
	for login, want := range map[string]bool{"stale app": true, "good app": true, "good other": false, "good win": false, "stale win": false} {
		if sent[login] != want {
			t.Errorf("%s: sent is %t", login, sent[login])
		}
	}
}

func TestAPodsImageIsNeverALocalFolder(t *testing.T) {
	source, target := registries(t)
	opts := target.options()
	opts.Mirror = must(registry.ParseMirror(target.host))
	target.push("app:1", "20348.1")
	// The mirror is asked first, and its answer ends the read.
	target.reset(needsPassword("none"))
	mirror.Audit(t.Context(), cluster("20348", source.host+"/pause:1", "oci:5000/app:1"), opts)
	if !slices.ContainsFunc(target.reset(nil), func(r *http.Request) bool { return r.URL.String() == "/v2/app/manifests/1?ns=oci%3A5000" }) {
		t.Error("the mirror was not asked for the image of the registry oci:5000")
	}
}

func TestAMirrorThatCannotBeReadIsNeverEmptyAndGetsNoWrite(t *testing.T) {
	for name, c := range map[string]struct {
		intercept  func(http.ResponseWriter, *http.Request) bool
		unreadable bool
	}{
		"it wants a login": {needsPassword("secret"), true},
		"a gateway has no route": {func(w http.ResponseWriter, r *http.Request) bool {
			http.NotFound(w, r)
			return true
		}, true},
		"it denies a tag that its list lacks": {func(w http.ResponseWriter, r *http.Request) bool {
			denied := strings.HasSuffix(r.URL.Path, "/app/manifests/1") && r.Method != http.MethodPut && r.URL.RawQuery != ""
			if denied {
				w.WriteHeader(http.StatusForbidden)
			}
			return denied
		}, false},
	} {
		source, target := registries(t)
		inventory := cluster("25398", source.push("pause:1", "20348.1"), source.push("app:1", "20348.1"))
		target.reset(func(w http.ResponseWriter, r *http.Request) bool {
			return strings.Contains(r.URL.Path, "/app/") && c.intercept(w, r)
		})
		opts := target.options()
		opts.Client.Mode = registry.DryRun
		report := must(mirror.Fix(t.Context(), inventory, opts))
		if report.Unread() != c.unreadable || (len(report.Written) == 1) != c.unreadable || writes(target.reset(nil)) != 0 {
			t.Errorf("%s: unread is %t, and %d copies are planned", name, report.Unread(), len(report.Written))
		}
	}
}

func TestTheReportSaysWhetherNodesNeedALogin(t *testing.T) {
	source, target := registries(t)
	inventory, opts := cluster("25398", source.push("pause:1", "20348.1")), target.options()
	opts.Client.Target.Auth = &authn.Basic{Username: "a", Password: "secret"}
	onlyForWrites := func(w http.ResponseWriter, r *http.Request) bool {
		return writes([]*http.Request{r}) > 0 && needsPassword("secret")(w, r)
	}
	target.reset(onlyForWrites)
	if report := must(mirror.Fix(t.Context(), inventory, opts)); report.NeedsLogin || report.Failed() {
		t.Errorf("a mirror that everyone may read: %+v", report)
	}
	target.reset(needsPassword("secret"))
	if !mirror.Audit(t.Context(), inventory, opts).NeedsLogin {
		t.Error("a private mirror needs no login")
	}
}

func TestOnePrivateRepositoryIsEnoughToNeedALogin(t *testing.T) {
	source, target := registries(t)
	inventory := cluster("25398", source.push("pause:1", "20348.1"), source.push("app:1", "20348.1"), source.push("web:1", "20348.1"))
	opts := target.options()
	opts.Client.Target.Auth = &authn.Basic{Username: "a", Password: "secret"}
	must(mirror.Fix(t.Context(), inventory, opts))
	for _, private := range []string{"/app/", "/pause/", "/web/"} {
		target.reset(func(w http.ResponseWriter, r *http.Request) bool {
			return strings.Contains(r.URL.Path, private) && needsPassword("secret")(w, r)
		})
		if report := mirror.Audit(t.Context(), inventory, opts); !report.NeedsLogin || report.Failed() || report.Incomplete() {
			t.Errorf("only %s is private: %+v", private, report)
		}
	}
}

func TestAFixThatWritesAsksOnlyOnceWhetherNodesNeedALogin(t *testing.T) {
	source, target := registries(t)
	pause, opts := source.push("pause:1", "20348.1"), target.options()
	opts.Client.Target.Auth = &authn.Basic{Username: "a", Password: "secret"}
	must(mirror.Fix(t.Context(), cluster("25398", pause), opts))

	var loggedIn atomic.Bool
	var anonymousLookups atomic.Int64
	target.reset(func(w http.ResponseWriter, r *http.Request) bool {
		refused := needsPassword("secret")(w, r)
		if strings.Contains(r.URL.Path, "/app/manifests/") || strings.Contains(r.URL.Path, "/pause/manifests/") {
			if refused && loggedIn.Load() {
				anonymousLookups.Add(1)
			}
			loggedIn.CompareAndSwap(false, !refused)
		}
		return refused
	})
	opts.Audit.Concurrency = 1 // so that no look-up is still on its way when the client first logs in
	report := must(mirror.Fix(t.Context(), cluster("25398", pause, source.push("app:1", "20348.1")), opts))
	if !report.NeedsLogin || len(report.Written) != 1 || anonymousLookups.Load() != 1 {
		t.Errorf("%d look-ups without a login, for %+v", anonymousLookups.Load(), report)
	}
}

func TestSeveralRegistriesNeedAPathEach(t *testing.T) {
	source, target := registries(t)
	other, _ := registries(t)
	opts := target.options()
	opts.Mirror = must(registry.ParseMirror(target.host + "/win"))
	_, err := mirror.Fix(t.Context(), cluster("25398", source.push("pause:1", "20348.1"), other.push("app:1", "20348.1")), opts)
	if !errors.As(err, new(*mirror.SharedPrefixError)) || writes(target.reset(nil)) != 0 {
		t.Errorf("got %v", err)
	}
}

func TestARunWithNothingToDoTakesThreeRequestsAnImage(t *testing.T) {
	source, target := registries(t)
	inventory := cluster("22000", source.push("pause:1", "17763.1", "20348.1"), source.push("app:1", "20348.1"), source.push("right:1", "22000.1", "22621.1", "22631.1", "26100.1", "26200.1", "26300.1", "28000.1"))
	opts := target.options()
	opts.Client.CacheDir = t.TempDir()
	must(mirror.Fix(t.Context(), inventory, opts))
	source.reset(nil)
	target.reset(nil)
	report := must(mirror.Fix(t.Context(), inventory, opts))
	if requests := append(source.reset(nil), target.reset(nil)...); len(requests) != 9 || report.Failed() || report.Written != nil {
		t.Errorf("%d requests, and %d copies", len(requests), len(report.Written))
	}

	// The cache does not hide that the mirror has lost the child that the node picks.
	target.reset(func(w http.ResponseWriter, r *http.Request) bool {
		lost := strings.Contains(r.URL.Path, "/app/manifests/sha256:")
		if lost {
			http.Error(w, `{"errors": [{"code": "MANIFEST_UNKNOWN"}]}`, http.StatusNotFound)
		}
		return lost
	})
	if report := mirror.Audit(t.Context(), inventory, opts); !report.Unread() || report.Results[0].Verdict != audit.Unknown {
		t.Errorf("got %+v", report.Results[0])
	}
}

// listedBuilds returns the builds that an image in the mirror has entries for.
func listedBuilds(opts mirror.Options, image string) (builds []platform.Build) {
	index, err := remote.Index(must(name.ParseReference(must(opts.Mirror.Target(must(registry.ParseReference(image)))).String())))
	if err != nil {
		return nil
	}
	for _, entry := range must(index.IndexManifest()).Manifests {
		builds = append(builds, must(platform.ParseOSVersion(entry.Platform.OSVersion)).Build)
	}
	return builds
}

func TestPropertyNoRunRemovesABuildAndARepeatedRunWritesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sources, target := []*testRegistry{startRegistry(), startRegistry()}, startRegistry()
		for _, r := range append(sources, target) {
			defer r.Close()
		}
		revision := 0
		publish := func(source *testRegistry, builds []string) string {
			revision++
			var versions []string
			for _, build := range builds {
				versions = append(versions, fmt.Sprint(build, ".", revision))
			}
			return source.push("shop:1", versions...)
		}
		// Both registries have the same path.
		images := []string{publish(sources[0], []string{"17763", "20348"}), publish(sources[1], []string{"20348"})}
		opts, nodes := target.options(), rapid.SampledFrom([]string{"17763", "20348", "22000", "22631", "25398", "26100", "26200"})

		for range rapid.IntRange(2, 6).Draw(t, "runs") {
			if rapid.Bool().Draw(t, "a tag moves") {
				builds := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"17763", "20348", "22000", "26100"}), 1, 3, rapid.ID).Draw(t, "builds")
				publish(rapid.SampledFrom(sources).Draw(t, "source"), builds)
			}
			inventory := cluster(nodes.Draw(t, "the cluster's node"), images...)
			before := [][]platform.Build{listedBuilds(opts, images[0]), listedBuilds(opts, images[1])}

			// The mirror may stop answering at any point, which also stands for a run that is killed.
			allowed, fails := rapid.IntRange(0, 30).Draw(t, "requests"), rapid.IntRange(0, 3).Draw(t, "fault") == 0
			if fails {
				target.reset(func(w http.ResponseWriter, r *http.Request) bool {
					target.mu.Lock()
					defer target.mu.Unlock()
					return len(target.requests) > allowed && needsPassword("none")(w, r)
				})
			}
			first := must(mirror.Fix(t.Context(), inventory, opts))
			target.reset(nil)
			for i, image := range images {
				if after := listedBuilds(opts, image); slices.ContainsFunc(before[i], func(b platform.Build) bool { return !slices.Contains(after, b) }) {
					t.Fatalf("%s had %v, and has %v", image, before[i], after)
				}
			}
			if fails {
				continue
			}
			for _, result := range first.Written {
				if result.Status != registry.Pushed {
					t.Fatalf("%s is %s: %v", result.Source, result.Status, result.Err)
				}
			}
			if again := must(mirror.Fix(t.Context(), inventory, opts)); again.Written != nil || writes(target.reset(nil)) > 0 {
				t.Fatalf("a repeated run wrote %+v", again.Written)
			}
		}
	})
}
