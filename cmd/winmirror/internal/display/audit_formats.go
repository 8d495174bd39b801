package display

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform"
	"github.com/winmirror/winmirror/platform/kube"
)

// The JSON keys in this file are a promise: add to them, but never rename or remove one.

type workloadDocument struct {
	Kind      string                 `json:"kind"`
	Namespace string                 `json:"namespace"`
	Name      string                 `json:"name"`
	Isolation string                 `json:"isolation"`
	Nodes     []string               `json:"nodes"`
	Verdict   audit.Verdict          `json:"verdict"`
	Findings  []auditFindingDocument `json:"findings"`
	Warnings  []string               `json:"warnings,omitempty"`
}

type auditFindingDocument struct {
	Image     string      `json:"image"`
	Container string      `json:"container"`
	Pause     bool        `json:"pause,omitempty"`
	Nodes     []string    `json:"nodes"`
	Upgrade   bool        `json:"upgrade,omitempty"`
	Cause     audit.Cause `json:"cause"`
	Reason    string      `json:"reason"`
	Fix       string      `json:"fix"`
}

type pauseDocument struct {
	Node    string           `json:"node"`
	Upgrade bool             `json:"upgrade,omitempty"`
	Image   string           `json:"image"`
	Origin  kube.PauseOrigin `json:"origin"`
}

// A documenter makes the documents of an audit. Many workloads share each problem and its fix.
type documenter struct {
	Audit
	fixes map[*audit.Problem]string
}

func (d documenter) finding(f audit.Finding, w *kube.Workload) auditFindingDocument {
	fix, ok := d.fixes[f.Problem]
	if !ok || belongsOnLinux(f.Problem) {
		fix = oneLine(d.fix(f.Problem, w))
		d.fixes[f.Problem] = fix
	}
	onlyAfterUpgrade := !slices.ContainsFunc(f.Nodes, func(node *kube.Node) bool { return !node.Host.Upgrade })
	return auditFindingDocument{f.Image, f.Container, f.Pause, nodeNames(f.Nodes), onlyAfterUpgrade, f.Cause, reasonOf(f.Problem), fix}
}

// oneLine joins the lines of a fix, so that a script can run the whole text. Only the last can be a comment.
func oneLine(lines []string) string {
	if last := len(lines) - 1; last > 0 && strings.HasPrefix(lines[last], commentPrefix) {
		return strings.Join(lines[:last], "; ") + "  " + lines[last]
	}
	return strings.Join(lines, "; ")
}

func (d documenter) workload(result audit.Result) workloadDocument {
	w := result.Workload
	doc := workloadDocument{w.Kind.Kind, w.Namespace, w.Name, w.Isolation.String(), nodeNames(w.Nodes), result.Verdict, []auditFindingDocument{}, nil}
	for _, f := range result.Findings {
		if isWarning(f.Problem) {
			doc.Warnings = appendNew(doc.Warnings, warningText(f.Problem))
		} else {
			doc.Findings = append(doc.Findings, d.finding(f, w))
		}
	}
	return doc
}

// AuditJSON writes the document of audit.
func (o *Output) AuditJSON(a Audit, warnings []string) error {
	d := documenter{a, map[*audit.Problem]string{}}
	rest := struct {
		PauseImages []pauseDocument `json:"pauseImages"`
		Errors      []string        `json:"errors,omitempty"`
		Warnings    []string        `json:"warnings,omitempty"`
	}{Warnings: warnings}
	for _, node := range a.Nodes {
		rest.PauseImages = append(rest.PauseImages, pauseDocument{node.Name, node.Host.Upgrade, node.Pause.Image, node.Pause.Origin})
	}
	for _, err := range a.Errors {
		rest.Errors = append(rest.Errors, err.Error())
	}
	return streamJSON(o, "workloads", func(yield func(workloadDocument) bool) {
		for _, result := range a.Results {
			if !yield(d.workload(result)) {
				return
			}
		}
	}, rest)
}

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// AuditJUnit writes one test case for each workload, and one for each part of the cluster that could not be read.
func (o *Output) AuditJUnit(a Audit) error {
	d, suite := documenter{a, map[*audit.Problem]string{}}, junitSuite{Name: "winmirror audit"}
	for _, result := range a.Results {
		doc := d.workload(result)
		var causes, lines []string
		for _, f := range doc.Findings {
			title := strings.TrimSuffix(string(f.Cause)+": "+f.Image, ": ")
			causes = appendNew(causes, title)
			lines = append(lines, title, "  why: "+f.Reason, "  nodes: "+shortList(f.Nodes), "  fix: "+f.Fix)
		}
		for i, line := range lines {
			lines[i] = Printable(line)
		}
		message := &junitMessage{Printable(strings.Join(append(causes, doc.Warnings...), "; ")), strings.Join(lines, "\n")}
		c := junitCase{Class: Printable(strings.TrimPrefix(doc.Namespace+"."+doc.Kind, ".")), Name: Printable(result.Workload.String())}
		switch {
		case result.Verdict == audit.Broken:
			c.Failure, suite.Failures = message, suite.Failures+1
		case len(doc.Findings) > 0:
			c.Error, suite.Errors = message, suite.Errors+1
		case result.Verdict == audit.Unknown:
			c.Skipped, suite.Skipped = message, suite.Skipped+1
		}
		suite.Cases = append(suite.Cases, c)
	}
	for i, err := range a.Errors {
		suite.Cases = append(suite.Cases, junitCase{Class: "cluster", Name: fmt.Sprint("read error ", i+1), Error: &junitMessage{Message: Printable(err.Error())}})
		suite.Errors++
	}
	suite.Tests = len(suite.Cases)
	encoded, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(o.out, "%s%s\n", xml.Header, encoded)
	}
	return err
}

// AuditSync writes a sync file with one entry for each image that a label fixes.
func (o *Output) AuditSync(a Audit) {
	o.Line("version: 1")
	problems, _ := a.corrections()
	if len(problems) == 0 {
		o.Line("images: []")
		return
	}
	o.Line("images:")
	for _, p := range problems {
		o.Line("  - source: %s", strconv.Quote(sourceName(p.Image)))
		// Each flag is the key of the same name.
		for flag := range strings.SplitSeq(strings.Join(optionFlags(p.Correction.Options), " "), "--") {
			switch key, value, _ := strings.Cut(strings.TrimSpace(flag), " "); key {
			case "":
			case "for":
				o.Line("    for: [%s]", strings.ReplaceAll(value, ",", ", "))
			default:
				o.Line("    %s: %s", key, cmp.Or(value, "true"))
			}
		}
	}
}

// AuditLeftOut warns of what a sync file cannot fix.
func (c *Console) AuditLeftOut(a Audit) {
	var linux []*kube.Workload
	seen := map[*kube.Workload]bool{}
	for _, p := range a.Problems {
		switch {
		case isWarning(p), isFixedByOtherCorrections(p), p.Correction != nil && p.Cause != audit.Pinned:
		case belongsOnLinux(p):
			for _, w := range p.Workloads {
				if !seen[w] {
					seen[w], linux = true, append(linux, w)
				}
			}
		case p.Err == nil:
			c.Warn(fmt.Sprintf("a mirror cannot fix %s (%s) on %s, for %s: %s", cmp.Or(p.Image, "spec.os.name"), p.Cause,
				strings.Join(platform.DescribeHosts(p.Hosts...), "; "), workloadList(p.Workloads), strings.Join(a.fix(p, nil), "; ")))
		}
	}
	if linux != nil {
		c.Warn("a mirror cannot fix the workloads that belong on Linux nodes: " + workloadList(linux))
	}
}

// AuditErrors shows each image that could not be read.
func (c *Console) AuditErrors(a Audit) {
	var lines, hints []string
	for _, p := range a.Problems {
		if isReadError(p) {
			lines = append(lines, "error: "+reasonOf(p))
			for _, hint := range readHints(p) {
				hints = appendNew(hints, "hint: "+hint)
			}
		}
	}
	c.write(append(lines, hints...)...)
}
