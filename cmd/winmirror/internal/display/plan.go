package display

import (
	"cmp"
	"fmt"

	"github.com/winmirror/winmirror/internal/hostlist"
	"github.com/winmirror/winmirror/internal/ordered"
	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/platform"
)

// planLines describes a plan, one line for each step.
func planLines(plan *manifest.Plan) []string {
	var lines []string
	step := func(verb, format string, args ...any) {
		lines = append(lines, fmt.Sprintf("  %-6s %s", verb, fmt.Sprintf(format, args...)))
	}
	if plan.Dropped > 0 {
		step("drop", "%s of other platforms", count(plan.Dropped, "entry"))
	}
	if plan.Filled > 0 {
		step("fill", "the os.version of %s", count(plan.Filled, "entry"))
	}
	if plan.Corrected > 0 {
		step("label", "%s with the real os.version", count(plan.Corrected, "entry"))
	}
	if plan.Embedded > 0 {
		step("embed", "%s", count(plan.Embedded, "foreign layer"))
	}
	if plan.Replaced > 0 {
		step("drop", "%s of a build that now has its own image", count(plan.Replaced, "clone"))
	}
	for _, clone := range plan.Renewed {
		step("renew", "the clone windows/%s %s, from the newer %s", clone.Architecture, cmp.Or(clone.To.String(), "without os.version"), clone.From)
	}
	for _, clone := range plan.Clones {
		step("clone", "windows/%s %s as %s", clone.Architecture, cmp.Or(clone.From.String(), "without os.version"), cmp.Or(clone.To.String(), "any (no os.version)"))
	}
	for _, skip := range plan.Skipped {
		step("skip", "%s for %s: %s", skip.Rule, skip.Architecture, skip.Reason)
	}
	if len(plan.Entries) > 0 {
		step("index", "%s, in the order %s", count(len(plan.Entries), "entry"), Inspection{All: plan.Entries}.platforms())
	}

	var fixed ordered.Groups[string, platform.Host]
	for _, change := range plan.Hosts {
		if change.Before.Fails() && !change.After.Fails() {
			fixed.Add(fmt.Sprintf("%s -> %s", change.Before, change.After), withRuntime(change.Host, change.Runtime))
		}
	}
	for _, change := range fixed.Keys {
		for _, hosts := range hostlist.Describe(fixed.Values[change]...) {
			step("hosts", "%s: %s", change, hosts)
		}
	}
	if len(plan.Hosts) > 0 && plan.MapOptions != nil {
		step("equals", "%s", Command(optionFlags(*plan.MapOptions)...))
	}
	if len(lines) == 0 {
		step("keep", "the image as it is")
	}
	return lines
}
