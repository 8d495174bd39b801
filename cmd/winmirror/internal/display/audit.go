package display

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/kubefile"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/textfile"
	"github.com/winmirror/winmirror/internal/hostlist"
	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform/kube"
	"github.com/winmirror/winmirror/registry"
	"github.com/winmirror/winmirror/registry/mirror"
)

// maxListed is the number of workloads or images that one line of a report names.
const maxListed = 10

// Audit is an audit's report, with what its advice needs.
type Audit struct {
	*mirror.Report
	Nodes      []*kube.Node
	OtherKinds map[schema.GroupKind]int
	// Errors are for the parts of the cluster that could not be read.
	Errors []error
	// Mirror is zero if the audit used none.
	Mirror input.NodeMirror
	// Fixed is set for the report of --fix, and Upgrade for one with --upgrade.
	Fixed, Upgrade bool
	// Locate finds the image of a finding in the files that were read.
	Locate func(origin kube.Origin, container, image string) kubefile.Location
	// CopyFlags and KubectlFlags are the connection flags that suggested commands need too.
	CopyFlags, KubectlFlags []string
	// FixCommand is this audit with --fix, and FixNotes say what it needs.
	FixCommand string
	FixNotes   []string
}

func (a Audit) count(verdict audit.Verdict) (n int) {
	for _, result := range a.Results {
		if result.Verdict == verdict {
			n++
		}
	}
	return n
}

// AllWarnings returns the report's warnings, and one for each thing that could not be judged.
// The text report has an entry for each workload that could not be judged, so asText leaves those out.
func (a Audit) AllWarnings(asText bool) []string {
	var warnings []string
	for _, p := range a.Problems {
		if !a.isWarning(p) || p.Ignored != nil || (asText && len(p.Workloads) > 0) {
			continue
		}
		subject := workloadList(p.Workloads)
		if p.Pause {
			subject = "nodes " + strings.Join(hostlist.Describe(p.Hosts...), "; ")
		}
		warnings = append(warnings, subject+": "+warningText(p))
	}
	return append(warnings, a.Warnings...)
}

// isWarning reports whether a problem is shown as a warning, because it has no fix to show.
func (a Audit) isWarning(p *audit.Problem) bool {
	return p.Cause == audit.Undecided || (p.Cause == audit.Unreadable && a.isNote(p))
}

// isNote reports whether a problem leaves the exit code alone, because both its node and its pause image are assumed.
func (a Audit) isNote(p *audit.Problem) bool {
	return p.Pause && len(p.Workloads) == 0 && !slices.ContainsFunc(a.PauseFindings, func(f audit.Finding) bool { return f.Problem == p })
}

func warningText(p *audit.Problem) string {
	switch {
	case p.Pause && p.Image == "":
		return p.Reason + "; name it with --pause-image"
	case p.Pause && p.Err != nil:
		return "no workload lands there, and the pause image could not be read: " + reasonOf(p)
	}
	return strings.TrimPrefix(p.Image+": ", ": ") + reasonOf(p)
}

// reasonOf says why a problem exists, and starts with what a node has reported, if one has.
func reasonOf(p *audit.Problem) string {
	reason := p.Reason
	var failure *registry.Error
	switch {
	case errors.As(p.Err, &failure):
		reasons, _ := Explain(failure)
		reason = strings.Join(reasons, "; ")
		// An audit has no target. The error has that side so that its hints name the mirror's flags.
		if rest, inMirror := strings.CutPrefix(reason, string(registry.SideTarget)+" "); inMirror {
			reason = "mirror " + rest
		}
	case p.Err != nil:
		reason = fmt.Sprintf("%q: %v", p.Image, p.Err)
	case p.Cause == audit.Observed:
		reason = observation(p.Observed) + "; " + reason
	case p.Observed != nil:
		reason += "; " + observation(p.Observed)
	}
	if p.SomeRuntimes {
		reason += "; only some of the runtimes that are assumed for --for have this problem, and --runtime narrows them"
	}
	return reason
}

// maxQuoted is more than the longest message of containerd about one image.
const maxQuoted = 700

func observation(f *kube.Failure) string {
	// Docker appends the container's whole configuration.
	message, _, _ := strings.Cut(f.Message, "extra info")
	if runes := []rune(message); len(runes) > maxQuoted {
		message = string(runes[:maxQuoted]) + "..."
	}
	return fmt.Sprintf("node %s reports for pod %s: %s", f.Node.Name, f.Pod, strings.TrimRight(message, "( \n."))
}

// titleOf names what a finding is about.
func titleOf(p *audit.Problem) string {
	switch {
	case p.Image != "" && p.Pause:
		return p.Image + ", the pause image"
	case p.Image != "":
		return p.Image
	case p.Pause:
		return "the pause image"
	case p.Cause == audit.WrongOS:
		return "spec.os.name"
	case p.Cause == audit.Unreadable:
		return "a container with no image"
	case p.Cause == audit.WontStart:
		return "Hyper-V isolation"
	}
	return "the workload"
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

// locate returns where the image of a finding is written, or its workload if the image is the node's.
func (a Audit) locate(f audit.Finding) kubefile.Location {
	if f.Pause {
		return a.Locate(f.Origin, "", "")
	}
	return a.Locate(f.Origin, f.Container, f.Image)
}

func locationText(at kubefile.Location) string {
	text := textfile.Name(at.File)
	if at.Line > 0 {
		text += fmt.Sprint(":", at.Line)
	}
	if at.Template != "" {
		text += " (from " + at.Template + ")"
	}
	return text
}

// AuditErrors shows each image that could not be read.
func (c *Console) AuditErrors(a Audit) {
	var lines, hints []string
	for _, p := range a.Problems {
		if p.Cause == audit.Unreadable && p.Ignored == nil && !a.isNote(p) {
			lines = appendNew(lines, "error: "+reasonOf(p))
			for _, hint := range readHints(p) {
				hints = appendNew(hints, "hint: "+hint)
			}
		}
	}
	c.write(append(lines, hints...)...)
}
