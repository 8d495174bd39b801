package main

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/registry"
)

func copyCommand() *cli.Command {
	return &cli.Command{
		Name:      "copy",
		Usage:     "mirror one image, correcting its index",
		ArgsUsage: "SRC DST",
		Description: `SRC and DST are REGISTRY/REPOSITORY[:TAG][@DIGEST], oci:DIR[:TAG] or
oci-archive:FILE[:TAG], and may be the same. A DST with no tag takes SRC's.
It prints REPOSITORY@DIGEST. Without a rule it copies the image as it is.

Make an image run on every Windows 11:
  winmirror copy rancher/pause:3.6 registry.example.com/pause:3.6 --for win11 --foreign-layers embed

Make it run on the nodes of a cluster:
  kubectl get nodes -o json | winmirror copy rancher/pause:3.6 registry.example.com/pause:3.6 --nodes - --foreign-layers embed

See what one clone would come to, and write nothing:
  winmirror copy rancher/pause:3.6 oci:mirror --map 20348=22000 --dry-run`,
		Flags:  slices.Concat(ruleFlags(false), writeFlags(), commonFlags(sourceSide, targetSide)),
		Action: action(runCopy),
	}
}

func runCopy(s *session) error {
	if s.NArg() != 2 {
		return fmt.Errorf("copy takes two arguments, SRC and DST, and got %d: %q", s.NArg(), s.Args().Slice())
	}
	if err := input.CheckTarget(s.Args().Get(1)); err != nil {
		return err
	}
	refs, err := s.references()
	if err != nil {
		return err
	}
	rules, err := s.resolve(rulesOf(s.Context), false)
	if err != nil {
		return err
	}
	opts, err := s.options(refs[:1], refs[1:])
	if err != nil {
		return err
	}

	ctx, end := s.begin()
	defer end()
	meter := s.console.Meter()
	opts.Events.Planned, opts.Events.Blob = s.console.Plan, meter.Blob
	result, err := registry.NewClient(opts).Copy(ctx, registry.Job{Source: refs[0], Target: refs[1], Rewrite: rules.Options, Referrers: rules.Referrers})
	moved := meter.Stop()

	if result.Err = realCause(ctx, err); err != nil {
		s.console.Failed(result)
	} else {
		s.console.Copied(result, moved)
	}
	if s.json {
		if err := s.page.CopyJSON(result, s.warnings); err != nil {
			return err
		}
	} else if err == nil {
		s.page.Line("%s", result.Target.WithDigest(result.Digest))
	}
	return exitFor(result)
}

// exitFor is 1 if any image failed, else 3 if any was refused or is stale.
func exitFor(results ...registry.Result) error {
	has := func(statuses ...registry.Status) bool {
		return slices.ContainsFunc(results, func(r registry.Result) bool { return slices.Contains(statuses, r.Status) })
	}
	switch {
	case has(registry.Failed):
		return exitFailed
	case has(registry.Refused, registry.Stale):
		return exitNo
	}
	return nil
}
