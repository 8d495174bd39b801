package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	goBlock     = regexp.MustCompile("(?s)```go\n(.*?)```")
	declaration = regexp.MustCompile(`(?m)^(\w+(?:, \w+)*) := `)
)

// libraryPreamble has the imports of the manual's Go code, and the variables that the reader supplies.
const libraryPreamble = `package manual

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
	"github.com/winmirror/winmirror/registry"
	"github.com/winmirror/winmirror/registry/mirror"
	"github.com/winmirror/winmirror/registry/serve"
)

var (
	ctx                      context.Context
	dir                      string
	from, to                 name.Reference
	hosts                    []platform.Host
	indexes                  map[string]v1.ImageIndex
	inventory                kube.Inventory
	nodeJSON, deploymentJSON []byte
)
`

func TestTheGoCodeInTheManualCompiles(t *testing.T) {
	u := newUser(t)
	program := libraryPreamble
	for _, block := range goBlock.FindAllStringSubmatch(string(manualPages(t)["../docs/library.md"]), -1) {
		program += "\nfunc _() {\n" + block[1]
		// The manual leaves out what a program does with its results, and Go refuses an unused variable.
		for _, declared := range declaration.FindAllStringSubmatch(block[1], -1) {
			for variable := range strings.SplitSeq(declared[1], ", ") {
				program += fmt.Sprintf("_ = %s\n", variable)
			}
		}
		program += "}\n"
	}
	build := exec.CommandContext(t.Context(), "go", "build", filepath.Join(u.dir, u.writeFile("manual.go", program)))
	build.Dir = ".."
	if out, err := build.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s\n%s", err, out, program)
	}
}
