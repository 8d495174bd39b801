package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/syncfile"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/textfile"
	"github.com/winmirror/winmirror/registry"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A fakeClient has tags and layouts in memory, and records the jobs that it is given.
type fakeClient struct {
	tags     map[string][]string          // by repository path
	layouts  map[string][]registry.Stored // by mirror
	conflict *registry.ConflictError
	jobs     []registry.Job
}

var errMissing = errors.New("missing")

func (c *fakeClient) Tags(_ context.Context, repository registry.Reference, filter registry.TagFilter) (images []registry.Reference, err error) {
	tags, ok := c.tags[repository.Repository()]
	if !ok {
		return nil, errMissing
	}
	for _, tag := range tags {
		if filter.Semver == nil || filter.Semver.Check(semver.MustParse(tag)) {
			images = append(images, must(repository.WithTag(tag)))
		}
	}
	return images, nil
}

func (c *fakeClient) Contents(_ context.Context, from registry.Mirror) ([]registry.Stored, error) {
	contents, ok := c.layouts[from.String()]
	if !ok {
		return nil, errMissing
	}
	return contents, nil
}

func (c *fakeClient) Sync(_ context.Context, jobs []registry.Job) ([]registry.Result, error) {
	if c.jobs = jobs; c.conflict != nil {
		return nil, c.conflict
	}
	return nil, nil
}

func stored(name, hexDigit string) registry.Stored {
	return registry.Stored{Reference: must(registry.ParseReference(name + "@sha256:" + strings.Repeat(hexDigit, 64)))}
}

func newSync(syncFile string, layouts ...string) (*Sync, error) {
	files := input.NewFiles(strings.NewReader(syncFile))
	request := Request{File: must(syncfile.Read(files, textfile.Stdin))}
	for _, text := range layouts {
		layout := must(input.ParseLayout(text))
		request.Images = append(request.Images, input.Image{Source: must(registry.ParseReference(text)), From: layout})
	}
	return NewSync(request, files.Resolve)
}

// run returns a line for each job, then one for each entry that gave none.
func run(t *testing.T, s *Sync, client *fakeClient) (lines []string) {
	t.Helper()
	reported := 0
	failures := must(s.Run(t.Context(), client, 2, func(registry.Result) { reported++ }))
	if reported != len(failures) {
		t.Errorf("%d of %d failures were reported", reported, len(failures))
	}
	for _, job := range client.jobs {
		lines = append(lines, fmt.Sprintf("%s referrers=%t", job.Target, job.Referrers))
	}
	for _, failure := range failures {
		name, _, _ := strings.Cut(failure.Source.String(), "@")
		lines = append(lines, fmt.Sprint(failure.Status, " ", name))
	}
	return lines
}

func TestEntriesExpandInOrderAndOneFailureStopsNoOther(t *testing.T) {
	signed := stored("oci:in:b.example/signed:1", "a")
	signed.Referrers = true
	client := &fakeClient{
		tags:    map[string][]string{"pause": {"3.6", "3.9", "3.10"}},
		layouts: map[string][]registry.Stored{"oci:in": {signed, stored("oci:in:unnamed", "b")}, "oci:empty": nil},
	}
	got := run(t, must(newSync(`to: m.example/win
images:
  - {source: a.example/gone, tags: {regex: .}}
  - {source: a.example/pause, tags: {semver: ">=3.9"}}
  - {source: a.example/pause, tags: {semver: ">=4"}}
  - {source: a.example/app, target: c.example/own, tags: [2, 1], referrers: true}
  - a.example/plain`, "oci:in", "oci:empty", "oci:gone")), client)
	want := []string{
		"m.example/win/pause:3.9 referrers=false", "m.example/win/pause:3.10 referrers=false",
		"c.example/own:2 referrers=true", "c.example/own:1 referrers=true",
		"m.example/win/plain:latest referrers=false", "m.example/win/signed:1 referrers=true",
		"failed a.example/gone", "refused a.example/pause", "failed oci:in:unnamed", "failed oci:empty", "failed oci:gone",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestOnlyAnExplicitlyEmptyListOfImagesIsValid(t *testing.T) {
	for text, valid := range map[string]bool{"images: []": true, "to: m.example": false, "to: m.example\nimages:": false} {
		if _, err := newSync(text); (err == nil) != valid {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestRegistriesIncludeTheTargetOfAWholeLayout(t *testing.T) {
	s := must(newSync("to: m.example/win\nimages: [{source: b.example/a, target: c.example/a}, {source: b.example/b, target: 'oci:out'}]", "oci:in"))
	if got, want := fmt.Sprint(s.Registries()), "[b.example] [c.example m.example]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAConflictNamesTheLinesOfBothEntries(t *testing.T) {
	s := must(newSync("to: m.example\nimages:\n  - {source: a.example/app, tags: [1, 2]}\n  - b.example/app:2"))
	_, err := s.Run(t.Context(), &fakeClient{conflict: &registry.ConflictError{First: 1, Second: 2}}, 1, nil)
	if err == nil || !strings.HasPrefix(err.Error(), "standard input, line 4: ") || !strings.HasSuffix(err.Error(), "line 3)") {
		t.Errorf("got %v", err)
	}
}

func TestImagesThatDifferButWouldShareANameGetAWarning(t *testing.T) {
	client := &fakeClient{layouts: map[string][]registry.Stored{"oci:out": {
		stored("oci:out:a.example/app:1", "a"), stored("oci:out:b.example/app:1", "a"), stored("oci:out:c.example/app:1", "c"),
		stored("oci:out:a.example/app", "d"), stored("oci:out:b.example/app", "e"), stored("oci:out:1", "f"),
	}}}
	sync := must(newSync("to: oci:out\nimages: []"))
	got := sync.LoadWarnings(must(sync.Run(t.Context(), client, 1, nil)))
	replacement := stored("oci:out:c.example/app:1", "a").Reference
	if got := sync.LoadWarnings([]registry.Result{{Target: must(replacement.WithTag("1")), Digest: replacement.Digest()}}); got != nil {
		t.Errorf("after the image was replaced: got %q", got)
	}
	if len(got) != 1 || !strings.HasPrefix(got[0], "oci:out:a.example/app:1 and oci:out:c.example/app:1 ") {
		t.Errorf("got %q", got)
	}
}

func TestARangeThatMissesOnlySuffixedTagsSaysHowToIncludeThem(t *testing.T) {
	client := &fakeClient{tags: map[string][]string{"app": {"v1.2.0-windows", "v1.3.1-windows"}}}
	listError := func(constraint string) error {
		return List(t.Context(), client, must(newSync(fmt.Sprintf("to: m.example\nimages: [{source: a.example/app, tags: {semver: %q}}]", constraint))).entries, 1)[0].Err
	}
	for constraint, want := range map[string]string{
		">=1.2":          ">=1.2-0",
		">= v1.2, <2":    ">=v1.2-0 <2-0",
		"~1.3":           "~1.3-0",
		"1.x":            "1.x-0",
		"^0.1 || ^1.3.0": "^0.1-0 || ^1.3.0-0",
		"1.2 - 1.4":      ">=1.2-0 <=1.4-0",
		">=2":            "",
		">=1.2 <1.3.1":   ">=1.2-0 <1.3.1-0",
		"<=1.2.0":        "<1.2.1-0",
		">1.2.0":         ">=1.2.1-0",
		"1.3.1":          ">=1.3.1-0 <1.3.2-0",
		"<1.2.0":         "",
		">1.3.1":         "",
		">=1.2 !=1.3.1":  "",
	} {
		err := listError(constraint)
		_, hint, _ := strings.Cut(fmt.Sprint(err), "semver: ")
		if !errors.Is(err, errNoTag) || strings.Trim(hint, `"`) != want {
			t.Errorf("%s: got %v, want the range %q", constraint, err, want)
		} else if want != "" && listError(want) != nil {
			t.Errorf("%s passes no tag either", want)
		}
	}
}

func TestAWidenedRangeHasTheSameBounds(t *testing.T) {
	for _, operator := range []string{"", "=", ">", ">=", "=>", "<", "<=", "=<", "~", "~>", "^"} {
		for _, bound := range []string{"1", "1.x", "1.10", "v1.10.0", "1.10.1", "0.1.0"} {
			given := must(semver.NewConstraint(operator + bound))
			wide := must(semver.NewConstraint(widened(given)))
			for _, version := range strings.Fields("0.1.0 0.1.1 0.2.0 1.0.0 1.9.9 1.10.0 1.10.1 1.10.2 1.11.0 2.0.0") {
				for _, tag := range []string{version, version + "-ltsc2022", version + "-1809"} {
					if want := given.Check(semver.MustParse(version)); wide.Check(semver.MustParse(tag)) != want {
						t.Errorf("%s for %s: %s passes: want %v", wide, given, tag, want)
					}
				}
			}
		}
	}
}
