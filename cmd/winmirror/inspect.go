package main

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/display"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry"
)

func inspectCommand() *cli.Command {
	return &cli.Command{
		Name:      "inspect",
		Usage:     "list the children of an image",
		ArgsUsage: "IMAGE",
		Description: `Shows each child's platform and os.version, and marks clones with their real
build. It reads no layers. --format json has the whole digests.

  winmirror inspect rancher/pause:3.6
  winmirror inspect registry.example.com/pause:3.6 --format json`,
		Flags:  commonFlags(sourceSide),
		Action: action(runInspect),
	}
}

func runInspect(s *session) error {
	if s.NArg() != 1 {
		return fmt.Errorf("inspect takes one image, and got %d", s.NArg())
	}
	refs, err := s.references()
	if err != nil {
		return err
	}
	opts, err := s.options(refs, nil)
	if err != nil {
		return err
	}

	ctx, end := s.begin()
	defer end()
	image := display.Inspection{Image: s.Args().First()}
	err = registry.NewClient(opts).Read(ctx, refs[0], func(source manifest.Source) (err error) {
		image.All, err = manifest.Inspect(source)
		return err
	})
	switch {
	case err != nil:
		s.console.Error(realCause(ctx, err))
		return exitFailed
	case s.json:
		return s.page.InspectJSON(image)
	}
	s.page.Inspect(image)
	return nil
}
