package display

import (
	"fmt"
	"slices"
	"strings"

	"github.com/winmirror/winmirror/internal/hostlist"
	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

// CheckResult has the findings of manifest.Check for an image, or its error.
type CheckResult struct {
	Image     string // as typed
	Isolation platform.Isolation
	Findings  []manifest.Finding
	Err       error
	// NodeNames gives the order in which the findings' nodes are shown.
	NodeNames []string
	// Flags are the connection flags that a fix needs too.
	Flags []string
}

// rows yields the index of each finding once for each of its nodes. Hosts
// that are not nodes come first, with an empty name.
func (c CheckResult) rows(yield func(node string, finding int) bool) {
	byNode := map[string][]int{}
	for i, f := range c.Findings {
		for _, node := range f.Host.NodeNames() {
			byNode[node] = append(byNode[node], i)
		}
	}
	for _, node := range append([]string{""}, c.NodeNames...) {
		for _, i := range byNode[node] {
			if !yield(node, i) {
				return
			}
		}
	}
}

// Warnings returns the warnings of the findings, which may repeat.
func (c CheckResult) Warnings() (warnings []string) {
	for _, f := range c.Findings {
		if f.Warning != nil {
			warnings = append(warnings, c.Image+": "+withAdvice(*f.Warning))
		}
	}
	return warnings
}

// fixCommand returns one command that applies the fixes of all findings that have one.
func (c CheckResult) fixCommand(findings ...manifest.Finding) string {
	opts := manifest.Options{Isolation: c.Isolation}
	for _, f := range findings {
		if f.Fix == nil {
			continue
		}
		opts.Hosts = append(opts.Hosts, f.Host)
		opts = opts.With(*f.Fix)
	}
	return Command(slices.Concat([]string{"winmirror", "copy", c.Image, "TARGET"}, optionFlags(opts), c.Flags)...)
}

// explanation is a finding's reason, then why there is no fix or why the fix may not work.
func explanation(f manifest.Finding) string {
	switch {
	case f.Obstacle != nil:
		return f.Reason + "; " + withAdvice(*f.Obstacle)
	case f.Fix != nil && f.Fix.Unknown != "":
		return f.Reason + "; " + unknownAfterFix + f.Fix.Unknown
	}
	return f.Reason
}

const unknownAfterFix = "after the fix the verdict is unknown: "

func withAdvice(p manifest.Problem) string {
	return strings.TrimSuffix(p.Message+"; "+problemAdvice[p.Cause], "; ")
}

// Check writes the table of hosts by runtime, then each distinct failure once.
func (o *Output) Check(c CheckResult) {
	o.Line("%s, under %s isolation", c.Image, c.Isolation)
	builds := slices.DeleteFunc(slices.Clone(c.Findings), func(f manifest.Finding) bool { return f.Host.Node != "" })
	if len(builds) > 0 {
		o.matrix(builds)
	}
	if len(builds) < len(c.Findings) {
		o.nodeTable(c)
	}
	o.failures(c)
}

// verdictCell has a verdict and the real build of the picked child.
func verdictCell(f manifest.Finding) cell {
	if f.Picked == nil || f.Picked.Real.Build == 0 {
		return cell{string(f.Verdict), f.Verdict}
	}
	return cell{fmt.Sprintf("%s (%s)", f.Verdict, f.Picked.Real.Build), f.Verdict}
}

func buildName(host platform.Host) string {
	return strings.TrimSuffix(host.Build.String()+"/"+host.Architecture, "/amd64")
}

// matrix has a row for each host, and a column for each set of runtimes with the same verdicts.
func (o *Output) matrix(findings []manifest.Finding) {
	var byHost ordered.Groups[string, manifest.Finding]
	var byRuntime ordered.Groups[platform.Runtime, cell]
	for _, f := range findings {
		byHost.Add(buildName(f.Host), f)
		byRuntime.Add(f.Runtime, verdictCell(f))
	}
	var columns ordered.Groups[string, platform.Runtime]
	for _, runtime := range byRuntime.Keys {
		columns.Add(fmt.Sprint(byRuntime.Values[runtime]), runtime)
	}

	rows := [][]cell{cells("HOST", "")}
	for _, host := range byHost.Keys {
		rows = append(rows, cells(host, byHost.Values[host][0].Host.Build.Product()))
	}
	var legend [][]cell
	for i, key := range columns.Keys {
		runtimes, letter := columns.Values[key], string(rune('A'+i))
		if len(columns.Keys) == 1 {
			letter = runtimeNames(runtimes)
		} else {
			legend = append(legend, cells(letter, runtimeNames(runtimes)))
		}
		for row, c := range append(cells(letter), byRuntime.Values[runtimes[0]]...) {
			rows[row] = append(rows[row], c)
		}
	}
	o.Line("")
	o.table(rows)
	if legend != nil {
		o.Line("")
		o.table(legend)
	}
}

var everyRuntime = platform.DescribeRuntimes(platform.Runtimes()...)

func runtimeNames(runtimes []platform.Runtime) string {
	names := platform.DescribeRuntimes(runtimes...)
	if slices.Equal(names, everyRuntime) {
		return "every runtime"
	}
	return strings.Join(names, ", ")
}

// nodeTable has a row for each node, or several where its runtime is not known or it is upgraded.
func (o *Output) nodeTable(c CheckResult) {
	type row struct {
		node, build string
		verdict     cell
	}
	var byRow ordered.Groups[row, platform.Runtime]
	for node, i := range c.rows {
		f := c.Findings[i]
		if node == "" {
			continue
		}
		if f.Host.Upgrade {
			node += " (upgraded)"
		}
		byRow.Add(row{node, buildName(f.Host), verdictCell(f)}, f.Runtime)
	}
	rows := [][]cell{cells("NODE", "BUILD", "VERDICT", "RUNTIME")}
	for _, r := range byRow.Keys {
		rows = append(rows, []cell{{text: r.node}, {text: r.build}, r.verdict, {text: runtimeNames(byRow.Values[r])}})
	}
	o.Line("")
	o.table(rows)
}

// failures writes each distinct failure once. All get the same command, which
// fixes every host that can be fixed.
func (o *Output) failures(c CheckResult) {
	type failure struct {
		verdict                   platform.Verdict
		reason, obstacle, unknown string
		fixable                   bool
	}
	var byFailure ordered.Groups[failure, platform.Host]
	for _, f := range c.Findings {
		key := failure{verdict: f.Verdict, reason: f.Reason, fixable: f.Fix != nil}
		if f.Obstacle != nil {
			key.obstacle = withAdvice(*f.Obstacle)
		}
		if f.Fix != nil {
			key.unknown = f.Fix.Unknown
		}
		if f.Verdict != platform.OK {
			byFailure.Add(key, withRuntime(f.Host, f.Runtime))
		}
	}
	command := c.fixCommand(c.Findings...)
	for _, key := range byFailure.Keys {
		o.Line("")
		fmt.Fprintf(o.out, "%s: %s\n", o.colorize(cell{string(key.verdict), key.verdict}), Printable(key.reason))
		for _, hosts := range hostlist.Describe(byFailure.Values[key]...) {
			o.Line("  hosts:  %s", hosts)
		}
		if key.fixable {
			o.Line("  fix:    %s", command)
		} else if key.obstacle != "" {
			o.Line("  no fix: %s", key.obstacle)
		}
		if key.unknown != "" {
			o.Line("  note:   %s%s", unknownAfterFix, key.unknown)
		}
	}
}

func withRuntime(host platform.Host, runtime platform.Runtime) platform.Host {
	host.Runtimes = []platform.Runtime{runtime}
	return host
}
