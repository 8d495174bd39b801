package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/display"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/jobs"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/registry"
)

func checkCommand() *cli.Command {
	rules := ruleFlags(true)
	findFlag(rules, "platform").(*cli.GenericFlag).Usage = "the hosts' architecture, as a `PLATFORM` such as windows/arm64; repeatable"
	return &cli.Command{
		Name:      "check",
		Category:  findCommands,
		Usage:     "say which child each host picks, and whether it starts",
		ArgsUsage: "[IMAGE...]",
		Description: `Simulates each runtime's pick and Microsoft's start matrix, and reads no layers.
A verdict is ok, no-match (the pull fails), wont-start (0xc0370101) or unknown
(Microsoft does not say); the build in brackets is that of the picked child's
files. It exits 3 if a host of --for or --nodes cannot run an image. With neither
it shows the current Server and Windows 11 builds and exits 0. Hosts are amd64
unless a node or --platform says otherwise.

  winmirror check rancher/pause:3.6 --for win11
  winmirror check rancher/pause:3.6 --for win11-25h2 --runtime containerd:2.2
  kubectl get nodes -o json | winmirror check rancher/pause:3.6 --nodes -
  winmirror check --images images.txt --nodes nodes.json --upgrade win11-25h2`,
		Flags: everyday(slices.Concat(imageFlags(), rules, []cli.Flag{
			&cli.StringFlag{Category: rulesCategory, Name: "pause-image", Usage: "also check the hosts' pause `IMAGE`; under hyperv, each image must resolve to the same build as it"},
		}, commonFlags(sourceSide)), "for", "nodes", "runtime"),
		Action: action(runCheck),
	}
}

func runCheck(inv *invocation) error {
	entries, err := inv.readImages()
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return errors.New("check needs an image: name some, or pass --from, or --images with a file that lists some")
	}
	rules, err := inv.resolveRules(rulesFromFlags(inv.Context), true)
	if err != nil {
		return err
	}
	for _, filter := range rules.Options.Platforms {
		if filter.OS != "windows" || filter.Build != 0 {
			inv.warn(fmt.Sprintf("check takes only the hosts' architecture from --platform, as in windows/arm64, and filters nothing; it ignores the rest of %s", filter))
		}
	}
	hasPause := inv.IsSet("pause-image")
	if hasPause {
		pause := input.Image{Name: inv.String("pause-image")}
		if pause.Source, err = input.ParseImage(pause.Name); err != nil {
			return fmt.Errorf("--pause-image: %w", err)
		}
		entries = slices.Insert(entries, 0, pause)
	}
	opts, err := inv.clientOptionsFor(jobs.SourceRegistries(entries), nil)
	if err != nil {
		return err
	}

	results := inv.checkImages(entries, rules, opts)
	if hasPause {
		results = applyPause(results[0], results[1:])
	}
	if err := inv.showCheckResults(results); err != nil {
		return err
	}
	switch {
	case slices.ContainsFunc(results, func(c display.CheckResult) bool { return c.Err != nil }):
		return exitFailed
	case len(rules.Options.Hosts) > 0 && slices.ContainsFunc(results, anyFails):
		return exitNo
	}
	return nil
}

func (inv *invocation) checkImages(entries []input.Image, rules input.Resolved, opts registry.Options) []display.CheckResult {
	ctx, stop := inv.start()
	defer stop()
	client, hosts := registry.NewClient(opts), hostsToCheck(rules)
	var results, unlisted []display.CheckResult
	var sources []registry.Reference
	flags := inv.copyFlags()
	for _, image := range jobs.List(ctx, client, entries, opts.Concurrency) {
		if image.Err != nil {
			unlisted = append(unlisted, display.CheckResult{Image: image.Name, Err: stopReason(ctx, image.Err)})
			continue
		}
		results = append(results, display.CheckResult{Image: image.Name, Isolation: rules.Options.Isolation, NodeNames: rules.NodeNames, Flags: flags})
		sources = append(sources, image.Source)
	}
	errs := client.ReadEach(ctx, sources, func(i int, source manifest.Source) (err error) {
		results[i].Findings, err = manifest.Check(source, hosts, rules.Options.Isolation)
		return err
	})
	for i, err := range errs {
		results[i].Err = stopReason(ctx, err)
	}
	return append(results, unlisted...)
}

// applyPause checks each image together with the pause image. The pause image
// gets a result of its own only if it fails, so that its fix is shown.
func applyPause(pause display.CheckResult, images []display.CheckResult) []display.CheckResult {
	if pause.Err != nil {
		return []display.CheckResult{pause} // no verdict would be complete
	}
	if pause.Isolation == platform.HyperV {
		for _, image := range images {
			for i, finding := range image.Findings { // every image has the same hosts, in the same order
				image.Findings[i] = finding.WithPause(pause.Findings[i])
			}
		}
	}
	if anyFails(pause) && !slices.ContainsFunc(images, func(c display.CheckResult) bool { return c.Image == pause.Image }) {
		return slices.Insert(images, 0, pause)
	}
	return images
}

func anyFails(c display.CheckResult) bool {
	return slices.ContainsFunc(c.Findings, func(f manifest.Finding) bool { return f.Verdict.Fails() })
}

func (inv *invocation) showCheckResults(results []display.CheckResult) error {
	for i, c := range results {
		switch {
		case c.Err != nil:
			inv.console.Error(c.Err)
		case !inv.json:
			if i > 0 {
				inv.out.Line("")
			}
			inv.out.Check(c)
		}
		inv.warn(c.Warnings()...)
	}
	if inv.json {
		return inv.out.CheckJSON(results, inv.warnings)
	}
	return nil
}

// hostsToCheck returns the hosts of the rules, or else the current
// builds, each on the architectures that --platform names.
func hostsToCheck(rules input.Resolved) []platform.Host {
	named := rules.Options.Hosts
	if len(named) == 0 {
		for _, release := range platform.Releases() {
			if release.Current {
				named = append(named, platform.Host{Build: release.Build, Runtimes: rules.Runtimes})
			}
		}
	}
	var architectures []string
	for _, filter := range rules.Options.Platforms {
		// A copy's flags may be passed as they are, so a Linux platform is not an error.
		if filter.OS == "windows" && filter.Architecture != "" && !slices.Contains(architectures, filter.Architecture) {
			architectures = append(architectures, filter.Architecture)
		}
	}
	var hosts []platform.Host
	for _, host := range named {
		if host.Architecture != "" || architectures == nil {
			hosts = append(hosts, host)
			continue
		}
		for _, architecture := range architectures {
			host.Architecture = architecture
			hosts = append(hosts, host)
		}
	}
	return hosts
}
