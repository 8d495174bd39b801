package display

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
	"github.com/winmirror/winmirror/registry"
)

// maxListed is the number of workloads or images that one line of a report names.
const maxListed = 10

// Audit is an audit's report, with what its advice needs.
type Audit struct {
	*audit.Report
	Nodes []*kube.Node
	// Errors are for the parts of the cluster that could not be read.
	Errors []error
	// Mirror is zero if the audit used none.
	Mirror registry.Mirror
	// CopyFlags and KubectlFlags are the connection flags that suggested commands need too.
	CopyFlags, KubectlFlags []string
	// SyncPipeline is the suggested command that corrects all images at once, and SyncNotes say what it needs.
	SyncPipeline string
	SyncNotes    []string
}

// Count returns the number of workloads with a verdict.
func (a Audit) Count(verdict audit.Verdict) (n int) {
	for _, result := range a.Results {
		if result.Verdict == verdict {
			n++
		}
	}
	return n
}

// Incomplete reports whether something that a workload depends on could not be read.
func (a Audit) Incomplete() bool {
	return len(a.Errors) > 0 || slices.ContainsFunc(a.Problems, isReadError)
}

func isReadError(p *audit.Problem) bool { return p.Cause == audit.Unreadable && len(p.Workloads) > 0 }

// isWarning reports whether a problem leaves the exit code alone, and has no fix to show.
func isWarning(p *audit.Problem) bool {
	return p.Cause == audit.Undecided || (p.Cause == audit.Unreadable && !isReadError(p))
}

// AllWarnings returns the report's warnings, and one for each thing that could not be judged.
func (a Audit) AllWarnings() []string {
	var warnings []string
	for _, p := range a.Problems {
		if !isWarning(p) {
			continue
		}
		subject := workloadList(p.Workloads)
		if p.Pause {
			subject = "nodes " + strings.Join(platform.DescribeHosts(p.Hosts...), "; ")
		}
		warnings = append(warnings, subject+": "+warningText(p))
	}
	_, clashes := a.corrections()
	for _, images := range clashes {
		warnings = append(warnings, strings.Join(images, " and ")+" differ, and would have the same name in a mirror, so the sync file leaves them out; give each registry its own mirror prefix")
	}
	return append(warnings, a.Warnings...)
}

func warningText(p *audit.Problem) string {
	switch {
	case p.Pause && p.Image == "":
		return p.Reason + "; name it with --pause-image"
	case p.Pause && p.Err != nil:
		return "no workload lands there, and the pause image could not be read: " + reasonOf(p)
	}
	return strings.TrimPrefix(p.Image+": ", ": ") + p.Reason
}

// Audit writes the summary, then one entry for each distinct problem.
func (o *Output) Audit(a Audit) {
	o.Line("%s", a.summary())
	// Problems that have the same fix and differ only in the image share an entry.
	type entryKey struct {
		cause    audit.Cause
		registry string
		own      *audit.Problem
	}
	var entries groups[entryKey, *audit.Problem]
	for _, p := range a.Problems {
		var failure *registry.Error
		switch {
		case isWarning(p):
		case p.StuckPod != nil:
			entries.add(entryKey{own: p}, p)
		case belongsOnLinux(p):
			entries.add(entryKey{cause: audit.LinuxImage}, p)
		case errors.As(p.Err, &failure) && !p.Pause:
			entries.add(entryKey{cause: audit.Cause(failure.Cause), registry: failure.Reference.Registry()}, p)
		default:
			entries.add(entryKey{own: p}, p)
		}
	}
	for _, key := range entries.keys {
		o.Line("")
		o.auditEntry(a, entries.values[key])
	}

	o.Line("")
	for _, line := range pauseLines(a.Nodes) {
		o.Line("%s", line)
	}
	if corrections, _ := a.corrections(); len(corrections) > 1 {
		o.Line("To correct these %d images at once: %s", len(corrections), a.SyncPipeline)
		for _, note := range a.SyncNotes {
			o.Line("  %s", commentPrefix+note)
		}
	}
	if len(a.Registries) > 0 {
		o.Line("Registries to give node-config, so that the nodes use the mirror: %s", strings.Join(a.Registries, " "))
	}
}

func (a Audit) summary() string {
	landing := 0
	for _, result := range a.Results {
		if len(result.Workload.Nodes) > 0 {
			landing++
		}
	}
	line := fmt.Sprintf("%s: %d broken, %d unknown, %d ok; %d may land on the %s", count(len(a.Results), "workload"),
		a.Count(audit.Broken), a.Count(audit.Unknown), a.Count(audit.OK), landing, count(len(nodeNames(a.Nodes)), "Windows node"))
	if len(a.Errors) > 0 {
		line += "; part of the cluster could not be read"
	}
	return line
}

func (o *Output) auditEntry(a Audit, problems []*audit.Problem) {
	var causes, images, reasons []string
	var workloads []*kube.Workload
	var hosts []platform.Host
	seen := map[*kube.Workload]bool{}
	for _, p := range problems {
		causes, hosts = appendNew(causes, string(p.Cause)), append(hosts, p.Hosts...)
		if p.Image != "" {
			images = append(images, p.Image)
		}
		if reason := reasonOf(p); len(problems) > 1 && p.Cause == audit.LinuxImage {
			reasons = appendNew(reasons, "an image has no Windows child, and nothing keeps the pod off Windows nodes")
		} else if p.Err == nil || reasons == nil {
			reasons = appendNew(reasons, reason)
		}
		for _, w := range p.Workloads {
			if !seen[w] {
				seen[w], workloads = true, append(workloads, w)
			}
		}
	}
	first, title := problems[0], shortList(images)
	switch {
	case first.Pause:
		title += ", the pause image"
	case title == "":
		title = subjectWithoutImage(first)
	}
	color := platform.NoMatch
	if first.Cause == audit.Unreadable {
		color = platform.Unknown
	}
	fmt.Fprintf(o.out, "%s: %s\n", o.colorize(cell{strings.Join(causes, ", "), color}), Printable(title))
	field := func(name string, lines ...string) {
		for _, line := range lines {
			o.Line("  %-11s%s", name, line)
			name = ""
		}
	}
	field("why:", reasons...)
	field("workloads:", workloadList(workloads))
	field("nodes:", platform.DescribeHosts(platform.MergeHosts(hosts)...)...)
	if belongsOnLinux(first) {
		field("fix:", a.linuxFixes(workloads)...)
	} else {
		field("fix:", a.fix(first, nil)...)
	}
}

func subjectWithoutImage(p *audit.Problem) string {
	if p.Cause == audit.WrongOS {
		return "spec.os.name"
	}
	return "a container with no image"
}

func reasonOf(p *audit.Problem) string {
	switch {
	case p.Err == nil:
		return p.Reason
	case !errors.As(p.Err, new(*registry.Error)):
		return fmt.Sprintf("%q: %v", p.Image, p.Err)
	}
	reasons, _ := Explain(p.Err)
	return strings.Join(reasons, "; ")
}

func workloadList(workloads []*kube.Workload) string {
	if len(workloads) == 0 {
		return "none yet"
	}
	names := make([]string, len(workloads))
	for i, w := range workloads {
		names[i] = w.String()
	}
	return shortList(names)
}

func shortList(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}

// nodeNames returns each name once. The nodes are sorted by name.
func nodeNames(nodes []*kube.Node) []string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return slices.Compact(names)
}

var pauseOrigins = map[kube.PauseOrigin]string{
	kube.PauseGiven:      "from --pause-image",
	kube.PauseNodeArgs:   "from the node's pause-image setting",
	kube.PauseNodeImages: "from the node's status.images",
	kube.PauseDefault:    "assumed to be the runtime's default; --pause-image overrides it",
}

func pauseLines(nodes []*kube.Node) (lines []string) {
	type pauseKey struct {
		kube.Pause
		changed bool // by an upgrade
	}
	var byPause groups[pauseKey, *kube.Node]
	today := map[string]kube.Pause{}
	for _, node := range nodes { // a node comes before its upgrades
		if !node.Host.Upgrade {
			today[node.Name] = node.Pause
		}
		byPause.add(pauseKey{node.Pause, node.Pause != today[node.Name]}, node)
	}
	for _, pause := range byPause.keys {
		names := shortList(nodeNames(byPause.values[pause]))
		if pause.changed {
			names += " after the upgrade"
		}
		if pause.Image == "" {
			lines = append(lines, fmt.Sprintf("Pause image of %s: not known", names))
		} else {
			lines = append(lines, fmt.Sprintf("Pause image of %s: %s (%s)", names, pause.Image, pauseOrigins[pause.Origin]))
		}
	}
	return lines
}
