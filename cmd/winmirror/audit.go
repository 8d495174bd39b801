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
	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform/kube"
	"github.com/winmirror/winmirror/registry"
	"github.com/winmirror/winmirror/registry/mirror"
)

var auditFormats = []string{"text", "json", "junit", "sarif", "sync", "images"}

func auditCommand() *cli.Command {
	return &cli.Command{
		Name:      "audit",
		Category:  findCommands,
		Usage:     "find the workloads of a cluster that fail on its Windows nodes, and fix its mirror",
		ArgsUsage: "[FILE...]",
		Description: `Judges each workload on the Windows nodes that it may land on, together with
each node's pause image, and gives one fix for each problem. With --fix it also
copies corrected images into the mirror. It never changes the cluster.

With no FILE it reads the cluster that kubectl would. A FILE is the output of
'kubectl get -o json' or '-o yaml', 'helm template' or kustomize; a folder of
such files; or - for stdin. The --dest- flags are for the mirror.

It exits 1 if something could not be read or judged, else 3 if something fails.

  winmirror audit
  winmirror audit --fix --mirror 'registry.example.com/win/{registry}'
  winmirror audit --upgrade ltsc2025
  helm template shop ./chart | winmirror audit - --for ltsc2022 --ignore-file ignore.yaml`,
		Flags:  auditFlags(),
		Action: action(runAudit),
	}
}

func runAudit(inv *invocation) error {
	request, err := inv.readAuditFlags()
	if err != nil {
		return err
	}
	start := sync.OnceValues(inv.start) // so that one --timeout covers the cluster and the images
	source, err := inv.readCluster(start)
	if err != nil {
		return err
	}
	images := audit.Images(source.inventory)
	opts, err := inv.mirrorOptions(request, images)
	if err != nil {
		return err
	}

	ctx, stop := start()
	defer stop()
	if inv.Bool("pull-secrets") {
		var warnings []string
		opts.Logins, warnings = source.live.PullSecrets(ctx, images)
		inv.warn(warnings...)
	}
	if inv.format == "images" {
		return inv.listImages(ctx, source, opts)
	}
	report, err := inv.judge(ctx, source.inventory, opts, len(images))
	if err != nil {
		return explainSharedPrefix(err, request.mirror)
	}
	inv.showFailures(ctx, report.Written)
	if ctx.Err() != nil {
		inv.console.Error(auditStopped(ctx))
		return exitFailed
	}
	return inv.showAudit(inv.newAuditDisplay(report, source, request.mirror))
}

// auditStopped returns the error for a signal or a timeout. The usual messages are about a transfer.
func auditStopped(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errors.New("the --timeout ran out before the audit was complete")
	}
	return errors.New("interrupted before the audit was complete")
}

func explainSharedPrefix(err error, to input.NodeMirror) error {
	if errors.As(err, new(*mirror.SharedPrefixError)) {
		return fmt.Errorf("%w; give each registry a path of its own: %s", err, display.Command("--mirror", to.Flag()+"/{registry}"))
	}
	return err
}

func (inv *invocation) mirrorOptions(request auditRequest, images map[string][]*kube.Workload) (mirror.Options, error) {
	var sources []registry.Reference
	for name := range images {
		if image, err := registry.ParseReference("docker://" + name); err == nil { // reading it gives the error
			sources = append(sources, image)
		}
	}
	var targets []string
	if request.mirror.Registry() != "" {
		targets = []string{request.mirror.Registry()}
	}
	client, err := inv.clientOptionsFor(registriesOf(sources), targets)
	client.Target.PlainHTTP = client.Target.PlainHTTP || request.mirror.PlainHTTP
	return mirror.Options{Mirror: request.mirror.Mirror, Client: client, Audit: request.options}, err
}

func (inv *invocation) judge(ctx context.Context, inventory kube.Inventory, opts mirror.Options, images int) (*mirror.Report, error) {
	progress := inv.console.Progress()
	defer progress.Stop()
	done, stopCounting := progress.CountImages(images)
	defer stopCounting()
	opts.Audit.Done = done
	if !inv.Bool("fix") {
		return mirror.Audit(ctx, inventory, opts), nil
	}
	opts.Client.Events.Blob = progress.Blob
	opts.Client.Events.Finished = func(result registry.Result) {
		if ctx.Err() == nil {
			inv.console.Synced(result)
		}
	}
	return mirror.Fix(ctx, inventory, opts)
}

func (inv *invocation) listImages(ctx context.Context, source auditInput, opts mirror.Options) error {
	names, unknown := mirror.Images(ctx, source.inventory, opts)
	if ctx.Err() != nil {
		inv.console.Error(auditStopped(ctx))
		return exitFailed
	}
	for _, name := range names {
		inv.out.Line("%s", name)
	}
	for _, err := range unknown {
		inv.console.Error(err)
	}
	if unknown != nil || source.unread != nil {
		return exitFailed
	}
	return nil
}

func (inv *invocation) newAuditDisplay(report *mirror.Report, source auditInput, to input.NodeMirror) display.Audit {
	shown := display.Audit{
		Report: report, Nodes: source.inventory.Nodes, OtherKinds: source.inventory.OtherKinds, Errors: source.unread,
		Mirror: to, Fixed: inv.Bool("fix"), Locate: inv.files.Kube.Locate, CopyFlags: inv.copyFlags(),
		Upgrade:      slices.ContainsFunc(source.inventory.Nodes, func(node *kube.Node) bool { return node.Host.Upgrade }),
		KubectlFlags: inv.givenFlags(func(name string) bool { return name == "kubeconfig" || name == "context" }),
	}
	if to.PlainHTTP {
		shown.CopyFlags = append(shown.CopyFlags, "--dest-plain-http")
	}
	shown.FixCommand, shown.FixNotes = inv.fixCommand(to, report.SharedPrefix)
	return shown
}

func (inv *invocation) showAudit(report display.Audit) (err error) {
	inv.warn(report.AllWarnings(inv.format == "text")...)
	switch inv.format {
	case "text":
		inv.out.Audit(report)
	case "json":
		err = inv.out.AuditJSON(report, inv.warnings)
	case "junit":
		err = inv.out.AuditJUnit(report)
	case "sarif":
		err = inv.out.AuditSARIF(report, currentVersion(), inv.warnings)
	case "sync":
		err = inv.out.AuditSync(report)
		inv.console.AuditLeftOut(report)
	}
	if inv.format != "text" {
		inv.console.AuditErrors(report)
	}

	switch {
	case err != nil:
		return err
	case report.Errors != nil || report.Unread():
		return exitFailed
	case inv.format == "sync": // the sync that follows has its own verdict
		return nil
	case report.Incomplete():
		return exitFailed
	case report.Failed():
		return exitNo
	}
	// A copy that only prepares for an update may have failed, although all runs today.
	return exitCodeFor(report.Written...)
}
