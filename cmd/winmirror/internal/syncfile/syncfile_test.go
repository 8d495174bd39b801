package syncfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/filetest"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/textfile"
	"github.com/winmirror/winmirror/registry"
)

const syncExample = `version: 1
to: registry.example.com/win11
defaults: {for: [win11], foreign-layers: embed}
registries:
  registry.example.com: {ca-file: corp.pem, username: ci, password-env: MIRROR_PASSWORD}
images:
  - source: rancher/pause:3.6
    target: registry.example.com/win11/rke2-pause:3.6
  - source: registry.k8s.io/pause
    tags: {semver: ">=3.9"}        # or regex:, exclude:, or a plain list, where 3.10 stays "3.10"
  - source: mcr.microsoft.com/windows/nanoserver:ltsc2022
    map: {20348: [22000]}
`

func piped(text string) *input.Files { return input.NewFiles(strings.NewReader(text)) }

func sources(images []input.Image) (names []string) {
	for _, image := range images {
		names = append(names, image.Source.String())
	}
	return names
}

// readBeside reads a sync file that has corp.pem beside it.
func readBeside(t *testing.T, text string) (file File, folder string) {
	t.Helper()
	path := filetest.Saved(t, "sync.yaml", text)
	if err := os.WriteFile(filepath.Join(filepath.Dir(path), "corp.pem"), []byte(filetest.KeyPair(t)), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Read(piped(""), path)
	if err != nil {
		t.Fatal(err)
	}
	return file, filepath.Dir(path)
}

func connected(t *testing.T, file File, host string) registry.Connection {
	t.Helper()
	if file.Registries[host] == nil {
		t.Fatalf("%s is not among the registries", host)
	}
	connection, err := file.Registries[host](true)
	if err != nil {
		t.Fatal(err)
	}
	return connection
}

func TestTheExampleReadsAlikeHoweverItWasSaved(t *testing.T) {
	t.Setenv("MIRROR_PASSWORD", "secret")
	texts := filetest.Savings(t, syncExample)
	texts["document markers"] = "---\n" + syncExample + "...\n---\n"
	texts["repeated lines"] = "version: 1\nto: registry.example.com/win11\n" + syncExample
	texts["capitals"] = strings.NewReplacer("source:", "Source:", "images:", "IMAGES:").Replace(syncExample)
	for saving, text := range texts {
		t.Run(saving, func(t *testing.T) {
			file, _ := readBeside(t, text)
			filetest.WantEqual(t, "to", file.To.String(), "registry.example.com/win11")
			filetest.WantEqual(t, "defaults", file.Defaults, input.Rules{"for": {"win11"}, "foreign-layers": {"embed"}})
			connection := connected(t, file, "registry.example.com")
			filetest.WantEqual[authn.Authenticator](t, "login", connection.Auth, &authn.Basic{Username: "ci", Password: "secret"})
			filetest.WantEqual(t, "has the authority", connection.RootCAs != nil, true)
			filetest.WantEqual(t, "sources", sources(file.Images), []string{"docker.io/rancher/pause:3.6", "registry.k8s.io/pause", "mcr.microsoft.com/windows/nanoserver:ltsc2022"})
			filetest.WantEqual(t, "target", file.Images[0].Target.String(), "registry.example.com/win11/rke2-pause:3.6")
			filetest.WantEqual(t, "semver", file.Images[1].Filter.Semver.String(), ">=3.9")
			filetest.WantEqual(t, "map", file.Images[2].Rules, input.Rules{"map": {"20348=22000"}})
		})
	}
}

func TestEveryRuleFlagIsAKeyOfDefaultsAndOfAnImage(t *testing.T) {
	const keys = `for: [win11, 1809], nodes: "-", upgrade: [26200, "containerd:2.2"], runtime: docker, isolation: hyperv, map: [20348=22000], platform: [windows/amd64],
  foreign-layers: keep, fill-os-version: yes, correct-labels: on, index-only: true, referrers: true, allow-unmatched: true, force: false, overwrite: true`
	want := input.Rules{
		"for": {"win11", "1809"}, "nodes": {"-"}, "upgrade": {"26200", "containerd:2.2"}, "runtime": {"docker"}, "isolation": {"hyperv"}, "map": {"20348=22000"}, "platform": {"windows/amd64"},
		"foreign-layers": {"keep"}, "fill-os-version": {"yes"}, "correct-labels": {"on"}, "index-only": {"true"}, "referrers": {"true"}, "allow-unmatched": {"true"}, "force": {"false"}, "overwrite": {"true"},
	}
	filetest.WantEqual(t, "number of keys", len(input.RuleKeys), len(want))
	file, _ := readBeside(t, "defaults: {"+keys+"}\nimages: [{source: pause, "+keys+"}]")
	filetest.WantEqual(t, "defaults", file.Defaults, want)
	filetest.WantEqual(t, "image", file.Images[0].Rules, want)
}

func TestEveryKeyOfARegistry(t *testing.T) {
	file, _ := readBeside(t, `registries:
  Index.Docker.IO: {insecure: true}
  lab:5000: {plain-http: true, cert-file: corp.pem, key-file: corp.pem}`)
	filetest.WantEqual(t, "Docker Hub", connected(t, file, "docker.io"), registry.Connection{Insecure: true})
	if lab := connected(t, file, "lab:5000"); !lab.PlainHTTP || lab.Insecure || lab.Certificate == nil {
		t.Errorf("lab:5000 is %+v", lab)
	}
}

func TestValuesThatLookLikeNumbersStayAsTyped(t *testing.T) {
	file, _ := readBeside(t, "images: [{source: pause, tags: [3.10, 1.0, 010, 1e3, 2024-01-02, no], map: {20348.170: 22000.100}}]")
	filetest.WantEqual(t, "tags", file.Images[0].Tags, []string{"3.10", "1.0", "010", "1e3", "2024-01-02", "no"})
	filetest.WantEqual(t, "map", file.Images[0].Rules["map"], []string{"20348.170=22000.100"})
}

func TestExcludeTakesAListAsWholeTagsAndOneValueAsAPattern(t *testing.T) {
	for exclude, want := range map[string][]string{"[3.1]": {"3.1"}, "[3.1, -rc$]": {"3.1", "3.2-rc"}, "rc": {"3.2-rc"}} {
		file, _ := readBeside(t, "images: [{source: pause, tags: {regex: ^3, exclude: "+exclude+"}}]")
		filter := file.Images[0].Filter
		var dropped []string
		for _, tag := range []string{"3.1", "3.10", "3.2-rc"} {
			for _, pattern := range filter.Exclude {
				if pattern.MatchString(tag) {
					dropped = append(dropped, tag)
				}
			}
		}
		filetest.WantEqual(t, exclude, dropped, want)
		filetest.WantEqual(t, "regex", filter.Regex.String(), "^3")
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	file, _ := readBeside(t, `images:
  - &first {source: one, for: &hosts [22000, 22621], force: true}
  - {force: false, <<: *first, source: two}
  - {source: three, for: *hosts}
  - &self {<<: [*self, {for: 26100}, *first], source: four}
  - five`)
	var got []string
	for _, image := range file.Images {
		got = append(got, fmt.Sprint(strings.TrimPrefix(image.Source.String(), "docker.io/library/"), image.Rules["for"], image.Rules["force"]))
	}
	filetest.WantEqual(t, "images", got, []string{"one[22000 22621] [true]", "two[22000 22621] [false]", "three[22000 22621] []", "four[26100] [true]", "five[] []"})
}

func TestAnEmptyListTurnsADefaultOff(t *testing.T) {
	file, _ := readBeside(t, "defaults: {for: win11, force: true}\nimages: [{source: pause, for: []}]")
	filetest.WantEqual(t, "rules", file.Defaults.Overlay(file.Images[0].Rules), input.Rules{"for": nil, "force": {"true"}})
}

func TestOnlyRelativePathsStartFromTheFilesFolder(t *testing.T) {
	file, folder := readBeside(t, "to: oci:out\ndefaults: {nodes: [nodes.json, /etc/nodes.json]}\nimages: [{source: 'oci-archive:in.tar:3.6'}]")
	filetest.WantEqual(t, "to", file.To.String(), "oci:"+filepath.Join(folder, "out"))
	filetest.WantEqual(t, "nodes", file.Defaults["nodes"], []string{filepath.Join(folder, "nodes.json"), "/etc/nodes.json"})
	filetest.WantEqual(t, "source", file.Images[0].Source.Path(), filepath.Join(folder, "in.tar"))
}

func TestTheFilesFolderMayHaveAColon(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows allows no colon in a name")
	}
	folder := filepath.Join(t.TempDir(), "12:30")
	path := filepath.Join(folder, "sync.yaml")
	text := "version: 1\nto: oci:out\nimages: ['oci:in:3.6']"
	if err := errors.Join(os.Mkdir(folder, 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	file, err := Read(piped(""), path)
	if err != nil {
		t.Fatal(err)
	}
	filetest.WantEqual(t, "to", file.To.String(), "oci:"+filepath.Join(folder, "out"))
	filetest.WantEqual(t, "source", file.Images[0].Source.Path(), filepath.Join(folder, "in"))
}

func FuzzSyncFile(f *testing.F) {
	f.Add(syncExample)
	f.Add("images: [&a {<<: *a, source: a, tags: {exclude: [a], regex: b}}, *a]")
	f.Add("images: &a [*a]")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Read(piped(text), textfile.Stdin)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "standard input") {
				t.Errorf("error %q does not name the file", err)
			}
			return
		}
		if slices.Contains(sources(file.Images), "") {
			t.Error("an image has no source")
		}
		for _, image := range file.Images {
			if err := file.Defaults.Overlay(image.Rules).Check(); err != nil {
				t.Errorf("a bad rule got past its line: %v", err)
			}
		}
	})
}
