package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/jobs"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/syncfile"
	"github.com/winmirror/winmirror/registry"
)

func syncCommand() *cli.Command {
	return &cli.Command{
		Name:      "sync",
		Category:  correctCommands,
		Usage:     "mirror many images, correcting each",
		ArgsUsage: "[IMAGE...]",
		Description: `Each image goes to the prefix of --to plus its own repository path, as containerd
mirrors expect. {registry} in the prefix stands for the image's own registry. An
image with no Windows child is copied as it is. One failure stops no other image.
It prints REPOSITORY:TAG@DIGEST for each image; under --check, for the stale ones.
The rule flags and --to override a sync file's keys.

  winmirror sync --to 'registry.example.com/win/{registry}' --for win11 --foreign-layers embed rancher/pause:3.6 registry.k8s.io/pause:3.10
  winmirror sync -f examples/windows11.yaml --check

Across an air gap:
  winmirror sync -f examples/windows11.yaml --to oci-archive:win11.tar
  winmirror sync --from oci-archive:win11.tar --to 'registry.example.com/win/{registry}'
  winmirror sync -f examples/windows11.yaml --to oci-archive:next.tar --since oci-archive:win11.tar`,
		Flags: everyday(slices.Concat([]cli.Flag{
			&cli.StringFlag{Category: everydayCategory, Name: "to", Usage: "the `MIRROR`: REGISTRY[/PREFIX], where PREFIX may have {registry}; oci:DIR, oci-archive:FILE or docker-archive:FILE"},
			&cli.StringFlag{Category: everydayCategory, Name: "file", Aliases: []string{"f"}, Usage: "read images and rules from the sync `FILE`; - is stdin"},
			repeatable(transferCategory, "since", "leave out of a layout or archive the layers that the earlier `LAYOUT` holds"),
			switchFlag(transferCategory, "check", "write nothing, and exit 3 where a target is missing or stale"),
		}, imageFlags(), ruleFlags(false), writeFlags(), commonFlags(sourceSide, targetSide)), "for", "nodes", "foreign-layers", "check", "dry-run"),
		Action: action(runSync),
	}
}

// readSync reads and checks all the input of a sync. toVerify is set if only its targets will be read.
func (inv *invocation) readSync(toVerify bool) (*jobs.Sync, error) {
	// Check the flags first, so that their errors do not name a line of the sync file.
	request := jobs.Request{Rules: rulesFromFlags(inv.Context), ToVerify: toVerify}
	err := request.Rules.Check()
	if err != nil {
		return nil, err
	}
	if inv.IsSet("file") {
		if request.File, err = syncfile.Read(inv.files, inv.String("file")); err != nil {
			return nil, err
		}
	}
	if inv.IsSet("to") {
		if request.To, err = input.ParseTo(inv.String("to")); err != nil {
			return nil, fmt.Errorf("--to: %w", err)
		}
	}
	for _, text := range repeated(inv.Context, "since") {
		earlier, err := input.ParseLayout(text)
		if err != nil {
			return nil, fmt.Errorf("--since: %w", err)
		}
		request.Since = append(request.Since, earlier)
	}
	if request.Images, err = inv.readImages(); err != nil {
		return nil, err
	}
	return jobs.NewSync(request, func(rules input.Rules) (input.Resolved, error) { return inv.resolveRules(rules, false) })
}

func runSync(inv *invocation) error {
	sync, err := inv.readSync(false)
	if err != nil {
		return err
	}
	inv.warn(sync.Warnings...)
	opts, err := inv.clientOptionsFor(sync.Registries())
	if err != nil {
		return err
	}
	opts.Since = sync.Since
	if opts.Registries, err = sync.Connections(opts); err != nil {
		return err
	}

	ctx, stop := inv.start()
	defer stop()
	progress := inv.console.Progress()
	opts.Events.Blob = progress.Blob
	opts.Events.Finished = func(result registry.Result) {
		if ctx.Err() == nil {
			inv.console.Synced(result)
		}
	}
	client := registry.NewClient(opts)
	results, err := sync.Run(ctx, client, opts.Concurrency, opts.Events.Finished)
	transferred := progress.Stop()
	if err != nil {
		return err
	}

	inv.warn(sync.LoadWarnings(results)...)
	changed := map[registry.Mode]registry.Status{registry.Write: registry.Pushed, registry.DryRun: registry.Planned, registry.Compare: registry.Stale}[opts.Mode]
	inv.showFailures(ctx, results)
	inv.console.Summary(results, changed, transferred)
	if inv.json {
		if err := inv.out.SyncJSON(results, inv.warnings); err != nil {
			return err
		}
		return exitCodeFor(results...)
	}
	for _, result := range results {
		if result.Status == changed || (result.Status == registry.Unchanged && opts.Mode != registry.Compare) {
			inv.out.Line("%s", result.Target.Pinned(result.Digest))
		}
	}
	return exitCodeFor(results...)
}

// showFailures prints why each image failed. An interrupt is printed once, however many images it stopped.
func (inv *invocation) showFailures(ctx context.Context, results []registry.Result) {
	stopped := false
	for i := range results {
		result := &results[i]
		result.Err = stopReason(ctx, result.Err)
		if result.Err == nil {
			continue
		}
		if errors.Is(result.Err, context.Cause(ctx)) {
			stopped = true
		} else {
			inv.console.Failed(*result)
		}
	}
	if stopped {
		inv.console.Error(context.Cause(ctx))
	}
}
