package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/winmirror/winmirror"

// goList returns the words that go list prints, with this module's name left out.
func goList(t *testing.T, args ...string) []string {
	t.Helper()
	var stderr strings.Builder
	command := exec.Command("go", append([]string{"list"}, args...)...)
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil || len(out) == 0 {
		t.Fatalf("go list %s: %v\n%s", args, err, stderr.String())
	}
	return strings.Fields(strings.ReplaceAll(string(out), module+"/", ""))
}

func within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return path == root || strings.HasPrefix(path, root+"/") })
}

func TestImportsRunOneWay(t *testing.T) {
	layers := []string{"examples", "cmd", "registry", "manifest", "platform"}
	for i, layer := range layers[1:] {
		for _, dependency := range goList(t, "-deps", module+"/"+layer+"/...") {
			if within(dependency, layers[:i+1]...) {
				t.Errorf("%s depends on %s", layer, dependency)
			}
		}
	}
}

func TestTheLibrariesDragInNothingOfTheCommandLine(t *testing.T) {
	for _, library := range []string{"manifest", "registry"} {
		for _, dependency := range goList(t, "-deps", module+"/"+library) {
			if strings.Contains(dependency, "yaml") || within(dependency, "github.com/urfave", "github.com/spf13", "github.com/vbauerster", "github.com/fatih") {
				t.Errorf("%s depends on %s", library, dependency)
			}
		}
	}
}

func TestThePurePackagesImportNothingThatDoesIO(t *testing.T) {
	for _, pure := range []string{"platform", "manifest"} {
		for _, imported := range goList(t, "-f", `{{join .Imports " "}}`, module+"/"+pure+"/...") {
			// Package runtime would tell the local machine's platform.
			if imported != "net/url" && within(imported, "os", "net", "syscall", "log", "runtime", "io/fs", "io/ioutil", "path/filepath",
				"golang.org/x/sys", "github.com/sirupsen/logrus", "github.com/google/go-containerregistry/pkg/v1/remote") {
				t.Errorf("%s imports %s", pure, imported)
			}
		}
	}
}
