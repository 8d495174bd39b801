package display

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/winmirror/winmirror/internal/hostlist"
	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
	"github.com/winmirror/winmirror/registry"
)

// maxLocations is the number of places in files that one entry names.
const maxLocations = 3

// Audit writes the summary, one entry for each distinct problem, and the next step.
func (o *Output) Audit(a Audit) {
	if a.Upgrade {
		o.upgradeTable(a)
		o.Line("")
	}
	o.Line("%s", a.summary())
	for _, entry := range a.entries() {
		o.Line("")
		o.auditEntry(a, entry)
	}
	for _, section := range [][]string{a.notes(), a.writtenLines(), a.nextSteps()} {
		if len(section) > 0 {
			o.Line("")
		}
		for _, line := range section {
			o.Line("%s", line)
		}
	}
}

func (a Audit) summary() string {
	landing := 0
	for _, result := range a.Results {
		if len(result.Workload.Nodes) > 0 {
			landing++
		}
	}
	line := fmt.Sprintf("%s: %d broken, %d unknown, %d ok", count(len(a.Results), "workload"), a.count(audit.Broken), a.count(audit.Unknown), a.count(audit.OK))
	if ignored := a.count(audit.Ignored); ignored > 0 {
		line += fmt.Sprintf(", %d ignored", ignored)
	}
	line += fmt.Sprintf("; %d may land on the %s", landing, count(len(nodeNames(a.Nodes)), "Windows node"))
	if a.Failed() && a.count(audit.Broken) == 0 {
		line += "; a pause image fails"
	}
	if len(a.Errors) > 0 {
		line += "; part of the input could not be read"
	}
	return line
}

// An entry is the problems that have the same fix and differ only in the image.
type entry struct {
	problems []*audit.Problem
	// findings are the first few of theirs.
	findings []audit.Finding
}

// entries returns the open problems, and then the accepted ones.
func (a Audit) entries() []*entry {
	type key struct {
		cause    audit.Cause
		registry string
		ignored  *audit.Exception
		own      *audit.Problem
	}
	var open, accepted []*entry
	byKey, byProblem := map[key]*entry{}, map[*audit.Problem]*entry{}
	for _, p := range a.Problems {
		k := key{own: p}
		var failure *registry.Error
		switch {
		case a.isWarning(p) && p.Ignored == nil && len(p.Workloads) == 0:
			continue
		case p.StuckPod != nil:
		case belongsOnLinux(p):
			k = key{cause: audit.LinuxImage, ignored: p.Ignored}
		case errors.As(p.Err, &failure) && !p.Pause:
			k = key{cause: audit.Cause(failure.Cause), registry: failure.Reference.Registry(), ignored: p.Ignored}
		}
		if byKey[k] == nil {
			byKey[k] = &entry{}
			if p.Ignored == nil {
				open = append(open, byKey[k])
			} else {
				accepted = append(accepted, byKey[k])
			}
		}
		byKey[k].problems, byProblem[p] = append(byKey[k].problems, p), byKey[k]
	}
	for _, result := range a.Results {
		for _, f := range result.Findings {
			if e := byProblem[f.Problem]; e != nil && !f.Pause && f.Origin.File != "" && len(e.findings) <= maxLocations {
				e.findings = append(e.findings, f)
			}
		}
	}
	return append(open, accepted...)
}

func (o *Output) auditEntry(a Audit, e *entry) {
	var causes, titles, reasons []string
	var workloads []*kube.Workload
	var hosts []platform.Host
	seen := map[*kube.Workload]bool{}
	for _, p := range e.problems {
		causes, hosts = appendNew(causes, string(p.Cause)), append(hosts, p.Hosts...)
		if p.Image != "" || len(e.problems) == 1 {
			titles = append(titles, titleOf(p))
		}
		switch {
		case len(e.problems) > 1 && p.Cause == audit.LinuxImage:
			reasons = appendNew(reasons, "an image has no Windows child, and nothing keeps the pod off Windows nodes")
		case p.Cause == audit.Undecided && p.Image == "":
			reasons = appendNew(reasons, warningText(p))
		case p.Err == nil || reasons == nil:
			reasons = appendNew(reasons, reasonOf(p))
		}
		for _, w := range p.Workloads {
			if !seen[w] {
				seen[w], workloads = true, append(workloads, w)
			}
		}
	}
	first := e.problems[0]
	if titles == nil {
		titles = []string{titleOf(first)}
	}
	heading := cell{strings.Join(causes, ", "), platform.NoMatch}
	switch {
	case first.Ignored != nil:
		heading = cell{text: "ignored " + heading.text}
	case a.isNote(first):
		heading = cell{text: "note: " + heading.text}
	case first.Cause == audit.Unreadable || first.Cause == audit.Undecided:
		heading.verdict = platform.Unknown
	}
	fmt.Fprintf(o.out, "%s: %s\n", o.colorize(heading), Printable(shortList(titles)))

	field := func(name string, lines ...string) {
		for _, line := range lines {
			o.Line("  %-11s%s", name, line)
			name = ""
		}
	}
	field("why:", reasons...)
	field("workloads:", workloadList(workloads))
	if places := a.locationList(e.findings); places != "" {
		field("where:", places)
	}
	field("nodes:", hostlist.Describe(platform.MergeHosts(hosts)...)...)
	switch {
	case first.Ignored != nil:
		field("ignored:", exceptionText(first.Ignored))
	case belongsOnLinux(first):
		field("fix:", a.linuxFixes(workloads).lines()...)
	case first.Cause == audit.Undecided:
	default:
		field("fix:", a.fix(first, nil).lines()...)
	}
}

// locationList is empty for a live cluster.
func (a Audit) locationList(findings []audit.Finding) string {
	var places []string
	for _, f := range findings[:min(len(findings), maxLocations)] {
		places = appendNew(places, locationText(a.locate(f)))
	}
	if len(findings) > maxLocations {
		return strings.Join(places, ", ") + " and more, which --format json has"
	}
	return strings.Join(places, ", ")
}

func exceptionText(e *audit.Exception) string {
	if e.Until.IsZero() {
		return e.Reason
	}
	return e.Reason + " (until " + e.Until.Format(time.DateOnly) + ")"
}
