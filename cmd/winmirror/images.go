package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/registry"
)

// imageFlags are the flags that readImages reads.
func imageFlags() []cli.Flag {
	return []cli.Flag{
		repeatable(everydayCategory, "images", "read images from `FILE`, one a line, with # comments; - is stdin"),
		repeatable(everydayCategory, "from", "take every image of `LAYOUT`: oci:DIR, oci-archive:FILE or docker-archive:FILE"),
	}
}

// readImages returns the images of --images, the arguments and --from, in that
// order. Each --from is one entry, which jobs.List expands.
func (inv *invocation) readImages() ([]input.Image, error) {
	var images []input.Image
	for _, path := range repeated(inv.Context, "images") {
		listed, err := inv.files.ReadList(path)
		if err != nil {
			return nil, err
		}
		images = append(images, listed...)
	}
	refs, err := inv.argumentReferences()
	if err != nil {
		return nil, err
	}
	for i, ref := range refs {
		images = append(images, input.Image{Name: inv.Args().Get(i), Source: ref})
	}
	for _, text := range repeated(inv.Context, "from") {
		layout, err := input.ParseLayout(text)
		if err != nil {
			return nil, fmt.Errorf("--from: %w", err)
		}
		source, _ := registry.ParseReference(text) // every layout is a reference too
		images = append(images, input.Image{Source: source, From: layout})
	}
	return images, nil
}

// fileFlags has the flag that reads a file, by the file's extension.
var fileFlags = map[string]string{".yaml": "-f", ".yml": "-f", ".txt": "--images"}

// argumentReferences parses each argument as an image.
func (inv *invocation) argumentReferences() ([]registry.Reference, error) {
	refs := make([]registry.Reference, inv.NArg())
	for i, arg := range inv.Args().Slice() {
		flag := fileFlags[strings.ToLower(filepath.Ext(arg))]
		_, err := os.Stat(arg)
		if err == nil && findFlag(inv.Command.Flags, strings.TrimLeft(flag, "-")) != nil {
			return nil, fmt.Errorf("%s is a file, not an image: pass it with %s", arg, flag)
		}
		if refs[i], err = input.ParseImage(arg); err != nil {
			return nil, err
		}
	}
	return refs, nil
}
