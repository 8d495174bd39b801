package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/winmirror/winmirror/platform/kube"
)

// A kind without a rule in the chart would make the nightly audit fail on each cluster that has that kind.
func TestTheChartMayListEachKindAndTheManualNamesIt(t *testing.T) {
	chart, err := os.ReadFile("../../examples/chart/templates/audit.yaml")
	must(t, err)
	manual, err := os.ReadFile("../../docs/cluster.md")
	must(t, err)
	for _, kind := range kube.Kinds() {
		rule := `apiGroups: \["?` + regexp.QuoteMeta(kind.Group) + `"?\], resources: .*\b` + strings.ToLower(kind.Kind) + `e?s\b`
		if !regexp.MustCompile(rule).Match(chart) {
			t.Errorf("the chart's role has no rule for %s", kind)
		}
		if !regexp.MustCompile(`(?i)\b` + kind.Kind + `(e?s)?\b`).Match(manual) {
			t.Errorf("docs/cluster.md does not name %s", kind)
		}
	}
}
