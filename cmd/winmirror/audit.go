package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/display"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/pull"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform/kube"
	"github.com/winmirror/winmirror/registry"
)

func auditCommand() *cli.Command {
	return &cli.Command{
		Name:      "audit",
		Category:  findCommands,
		Usage:     "find the workloads of a cluster that fail on its Windows nodes",
		ArgsUsage: "[FILE...]",
		Description: `Judges each workload on the Windows nodes that it may land on, together with
each node's pause image, and gives one fix for each problem. With no FILE it
reads the cluster that kubectl would, and only lists and gets. A FILE is the
output of 'kubectl get -o json' or '-o yaml', 'helm template' or kustomize; a
folder of such files; or - for stdin. It exits 1 if something could not be read,
else 3 if a workload is broken, except with --format sync. The --dest- flags are
for the mirror.

  winmirror audit
  winmirror audit --format sync | winmirror sync -f - --to registry.example.com/win
  winmirror audit --mirror registry.example.com/win
  helm template shop ./chart | winmirror audit - --for ltsc2022 --format junit`,
		Flags:  auditFlags(),
		Action: action(runAudit, "junit", "sync"),
	}
}

func auditFlags() []cli.Flag {
	const clusterCategory = "1. Cluster"
	namespace := &cli.GenericFlag{
		Category: clusterCategory, Name: "namespace", Aliases: []string{"n"}, Value: &values{},
		Usage: "only the workloads of `NAMESPACE` (default: all); repeatable",
	}
	flags := slices.Concat([]cli.Flag{
		&cli.StringFlag{Category: clusterCategory, Name: "kubeconfig", Usage: "find the cluster in `FILE`, in place of $KUBECONFIG"},
		&cli.StringFlag{Category: clusterCategory, Name: "context", Usage: "use the kubeconfig's context `NAME`"},
		namespace,
		switchFlag(clusterCategory, "pull-secrets", "read images with the pull secrets of pods and service accounts"),
		&cli.StringFlag{Category: rulesCategory, Name: "pause-image", Usage: "the pause `IMAGE` of every node (default: detected for each)"},
		repeatable(rulesCategory, "hyperv-class", "the RuntimeClass `NAME` runs pods under Hyper-V isolation"),
		&cli.StringFlag{Category: rulesCategory, Name: "mirror", Usage: "read images as nodes with `MIRROR` do: [http://]REGISTRY[/PREFIX]"},
	}, slices.DeleteFunc(ruleFlags(true), func(f cli.Flag) bool {
		return !slices.Contains([]string{"for", "nodes", "runtime", "upgrade"}, f.Names()[0])
	}), commonFlags(sourceSide, targetSide))
	findFlag(flags, "format").(*cli.StringFlag).Usage = "print the result as `FORMAT`: text, json, junit, or sync for a sync file"
	findFlag(flags, "for").(*cli.GenericFlag).Usage = "add a node for each of the Windows `HOSTS`: builds, or names such as ltsc2022 and win11; repeatable"
	return flags
}

func runAudit(inv *invocation) error {
	var mirror input.NodeMirror
	if inv.IsSet("mirror") {
		var err error
		if mirror, err = input.ParseNodeMirror(inv.String("mirror")); err != nil {
			return fmt.Errorf("--mirror: %w", err)
		}
	}
	start := sync.OnceValues(inv.start) // so that one --timeout covers the cluster and the images
	source, err := inv.readCluster(start)
	if err != nil {
		return err
	}
	images := audit.Images(source.inventory)
	reader, err := inv.imageReader(images, mirror)
	if err != nil {
		return err
	}

	ctx, stop := start()
	defer stop()
	if inv.Bool("pull-secrets") {
		var warnings []string
		reader.Secrets, warnings = source.live.PullSecrets(ctx, images)
		inv.warn(warnings...)
	}
	report := display.Audit{
		Report: inv.judge(ctx, source.inventory, reader, len(images)), Nodes: source.inventory.Nodes, Errors: source.unread,
		Mirror: mirror.Mirror, CopyFlags: inv.copyFlags(),
		KubectlFlags: inv.givenFlags(func(name string) bool { return name == "kubeconfig" || name == "context" }),
	}
	if ctx.Err() != nil {
		inv.console.Error(auditStopped(ctx))
		return exitFailed
	}
	if mirror.PlainHTTP {
		report.CopyFlags = append(report.CopyFlags, "--dest-plain-http")
	}
	report.SyncPipeline, report.SyncNotes = inv.syncPipeline(mirror.Mirror, report.CopyFlags)
	if err := reader.MirrorError(); err != nil {
		inv.warn(display.MirrorWarning(err))
	}
	return inv.showAudit(report)
}

// auditStopped returns the error for a signal or a timeout. The usual messages are about a transfer.
func auditStopped(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errors.New("the --timeout ran out before the audit was complete")
	}
	return errors.New("interrupted before the audit was complete")
}

func (inv *invocation) imageReader(images map[string][]*kube.Workload, mirror input.NodeMirror) (*pull.Reader, error) {
	var sources []registry.Reference
	for name := range images {
		if image, err := pull.Parse(name); err == nil { // reading it gives the error
			sources = append(sources, image)
		}
	}
	var targets []string
	if mirror.Registry() != "" {
		targets = []string{mirror.Registry()}
	}
	opts, err := inv.clientOptionsFor(registriesOf(sources), targets)
	opts.Target.PlainHTTP = opts.Target.PlainHTTP || mirror.PlainHTTP
	return &pull.Reader{Options: opts, Mirror: mirror.Mirror}, err
}

func (inv *invocation) judge(ctx context.Context, inventory kube.Inventory, reader *pull.Reader, images int) *audit.Report {
	done, stop := inv.console.CountImages(images)
	defer stop()
	opts := audit.Options{
		Read:        func(name string, use func(manifest.Source) error) error { return reader.Upstream(ctx, name, use) },
		Concurrency: reader.Options.Concurrency, Done: done,
	}
	if reader.Mirror.Registry() != "" {
		opts.ReadMirror = func(name string, use func(manifest.Source) error) error { return reader.Mirrored(ctx, name, use) }
	}
	return audit.Run(inventory, opts)
}

func (inv *invocation) showAudit(report display.Audit) (err error) {
	inv.warn(report.AllWarnings()...)
	switch inv.format {
	case "text":
		inv.out.Audit(report)
	case "json":
		err = inv.out.AuditJSON(report, inv.warnings)
	case "junit":
		err = inv.out.AuditJUnit(report)
	case "sync":
		inv.out.AuditSync(report)
		inv.console.AuditLeftOut(report)
	}
	if inv.format != "text" {
		inv.console.AuditErrors(report)
	}
	switch {
	case err != nil:
		return err
	case report.Incomplete():
		return exitFailed
	case report.Count(audit.Broken) > 0 && inv.format != "sync":
		return exitNo
	}
	return nil
}
