package display

import (
	"encoding/xml"
	"fmt"
	"slices"
	"strings"

	"github.com/winmirror/winmirror/manifest/audit"
	"github.com/winmirror/winmirror/platform/kube"
)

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

// AuditJUnit writes one test case for each workload, one for each problem of a pause image,
// and one for each part of the input that could not be read.
func (o *Output) AuditJUnit(a Audit) error {
	d, suite := newDocumenter(a), junitSuite{Name: "winmirror audit"}
	for _, result := range a.Results {
		w := result.Workload
		suite.add(strings.TrimPrefix(w.Namespace+"."+w.Kind.Kind, "."), w.String(), result.Verdict, d.junitMessage(result.Findings, w))
	}
	for _, f := range a.PauseFindings {
		verdict := audit.Broken
		switch {
		case f.Ignored != nil, f.Cause == audit.Undecided: // an undecided one fails only the workloads that land there
			verdict = audit.Ignored
		case f.Cause == audit.Unreadable:
			verdict = audit.Unknown
		}
		suite.add("nodes", titleOf(f.Problem)+", on "+shortList(nodeNames(f.Nodes)), verdict, d.junitMessage([]audit.Finding{f}, nil))
	}
	for i, err := range a.Errors {
		suite.add("cluster", fmt.Sprint("read error ", i+1), audit.Unknown, &junitMessage{Message: Printable(err.Error())})
	}
	encoded, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(o.out, "%s%s\n", xml.Header, encoded)
	}
	return err
}

func (suite *junitSuite) add(class, name string, verdict audit.Verdict, message *junitMessage) {
	c := junitCase{Class: Printable(class), Name: Printable(name)}
	switch verdict {
	case audit.Broken:
		c.Failure, suite.Failures = message, suite.Failures+1
	case audit.Unknown:
		c.Error, suite.Errors = message, suite.Errors+1
	case audit.Ignored:
		c.Skipped, suite.Skipped = message, suite.Skipped+1
	case audit.OK:
	}
	suite.Cases, suite.Tests = append(suite.Cases, c), suite.Tests+1
}

func (d documenter) junitMessage(findings []audit.Finding, w *kube.Workload) *junitMessage {
	var titles, lines []string
	for _, f := range findings {
		doc := d.finding(f, w)
		title := strings.TrimSuffix(string(f.Cause)+": "+f.Image, ": ")
		if f.Cause == audit.Undecided {
			title = warningText(f.Problem)
		}
		if f.Ignored != nil {
			title += " (ignored: " + exceptionText(f.Ignored) + ")"
		}
		titles = appendNew(titles, title)
		lines = append(lines, title, "  why: "+doc.Reason, "  where: "+locationText(d.locate(f)), "  nodes: "+shortList(nodeNames(f.Nodes)), "  fix: "+doc.Fix)
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasSuffix(line, ": ") })
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return &junitMessage{Printable(strings.Join(titles, "; ")), strings.Join(lines, "\n")}
}
