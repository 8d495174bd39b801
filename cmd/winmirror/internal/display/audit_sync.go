package display

import (
	"fmt"
	"strings"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/syncfile"
	"github.com/winmirror/winmirror/internal/hostlist"
	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

func newSyncEntry(c *audit.Correction) syncfile.Entry {
	opts := c.Options
	entry := syncfile.Entry{
		Source: Printable(sourceName(c.Image)), For: hostNames(opts.Hosts), Map: mapArguments(opts.Map),
		FillOSVersion: opts.FillOSVersion, CorrectLabels: opts.CorrectLabels, IndexOnly: opts.IndexOnly, AllowUnmatched: opts.AllowUnmatched,
	}
	for _, filter := range opts.Platforms {
		entry.Platform = append(entry.Platform, filter.String())
	}
	if opts.Isolation != platform.Process {
		entry.Isolation = opts.Isolation.String()
	}
	if opts.EmbedForeignLayers {
		entry.ForeignLayers = "embed"
	}
	return entry
}

// AuditSync writes a sync file with the images that --fix would keep current.
func (o *Output) AuditSync(a Audit) error {
	var to string
	if a.Mirror.Registry() != "" && !a.Serve {
		to = a.Mirror.String()
	}
	var images []syncfile.Entry
	for _, c := range a.Corrections {
		images = append(images, newSyncEntry(c))
	}
	return syncfile.Write(o.out, to, images)
}

// AuditLeftOut warns of what a sync file does not fix.
func (c *Console) AuditLeftOut(a Audit) {
	var linux []*kube.Workload
	seen := map[*kube.Workload]bool{}
	for _, p := range a.Problems {
		switch {
		case p.Ignored != nil:
			c.Warn(fmt.Sprintf("%s (%s) is ignored for %s: %s", titleOf(p), p.Cause, workloadList(p.Workloads), exceptionText(p.Ignored)))
		case !needsOtherFix(p):
		case belongsOnLinux(p):
			for _, w := range p.Workloads {
				if !seen[w] {
					seen[w] = true
					linux = append(linux, w)
				}
			}
		default:
			c.Warn(fmt.Sprintf("a mirror cannot fix %s (%s) on %s, for %s: %s", titleOf(p), p.Cause,
				strings.Join(hostlist.Describe(p.Hosts...), "; "), workloadList(p.Workloads), strings.Join(a.fix(p, nil).lines(), "; ")))
		}
	}
	if linux != nil {
		c.Warn("a mirror cannot fix the workloads that belong on Linux nodes: " + workloadList(linux))
	}
}
