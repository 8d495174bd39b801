package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

func writeReference(m *markdown) {
	app := newApp()
	takenBy := map[string][]string{} // the commands, by flag
	for _, command := range app.Commands {
		for _, flag := range command.Flags {
			takenBy[flagKey(flag)] = append(takenBy[flagKey(flag)], command.Name)
		}
	}

	m.block("# Command reference")
	rows := [][]string{{"Command", "What it does"}}
	for _, command := range app.Commands {
		rows = append(rows, []string{fmt.Sprintf("[`%s`](#%[1]s)", command.Name), command.Usage})
	}
	m.table(rows)
	m.prose(`Flags may come before, between and after the arguments; everything after ´--´ is an argument. A flag wins over its
environment variable, which must still be valid. ´winmirror COMMAND --help´ prints a command's part of this page, and ´winmirror --version´ the
version. [Use it from scripts](output.md) has the exit codes and the output.`)

	shared := map[string][]cli.Flag{} // by category
	for _, command := range app.Commands {
		m.block("## " + command.Name)
		m.fence(fmt.Sprintf("%s %s %s", app.Name, command.Name, command.ArgsUsage))
		m.block(strings.ToUpper(command.Usage[:1]) + command.Usage[1:] + ".")
		writeDescription(m, command.Description)
		rows := [][]string{{"Flag", "Meaning"}}
		for _, flag := range command.Flags {
			switch commands := takenBy[flagKey(flag)]; {
			case len(commands) == 1:
				rows = append(rows, flagRow(flag)[:2])
			case commands[0] == command.Name:
				category := flag.(cli.CategorizableFlag).GetCategory()
				shared[category] = append(shared[category], flag)
			}
		}
		if len(rows) > 1 {
			m.block("Besides the [shared flags](#shared-flags), it takes:")
			m.table(rows)
		}
	}

	m.block("## Shared flags")
	for _, category := range slices.Sorted(maps.Keys(shared)) {
		m.block("### " + strings.TrimLeft(category, "0123456789. "))
		rows := [][]string{{"Flag", "Meaning", "Variable", "Commands"}}
		for _, flag := range shared[category] {
			rows = append(rows, append(flagRow(flag), strings.Join(takenBy[flagKey(flag)], ", ")))
		}
		if !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[2] != "" }) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], 2, 3)
			}
		}
		m.table(rows)
	}
}

var (
	indentedLines = regexp.MustCompile(`(?m)(?:^  .*\n?)+`)
	// literal matches what a help text leaves bare and Markdown sets as code.
	literal     = regexp.MustCompile(`--format (?:sync|json|junit)\b|--[a-z][a-z-]*|\$WINMIRROR_\w+|\b(?:oci|oci-archive|docker-archive):[A-Z]+(?:\[:TAG\])?|(?:\[http://\])?\b(?:REGISTRY|REPOSITORY)[A-Z/:@\[\]]*`)
	placeholder = regexp.MustCompile("`(.+?)`")
)

// writeDescription fences the examples, which a help text indents.
func writeDescription(m *markdown, text string) {
	examples := indentedLines.FindAllString(text, -1)
	for i, prose := range indentedLines.Split(text, -1) {
		if prose = strings.TrimSpace(prose); prose != "" {
			m.block(literal.ReplaceAllString(prose, "`$0`"))
		}
		if i < len(examples) {
			m.fence(strings.ReplaceAll(strings.TrimSpace(examples[i]), "\n  ", "\n"))
		}
	}
}

// flagRow is a flag's spellings, its meaning and its variables.
func flagRow(flag cli.Flag) []string {
	doc := flag.(cli.DocGenerationFlag)
	var spellings []string
	for _, name := range flag.Names() {
		spelling := "--"[:min(len(name), 2)] + name
		if match := placeholder.FindStringSubmatch(doc.GetUsage()); match != nil {
			spelling += " " + match[1]
		}
		spellings = append(spellings, spelling)
	}
	meaning := literal.ReplaceAllString(doc.GetUsage(), "`$0`")
	if doc.TakesValue() && doc.GetDefaultText() != "" {
		meaning += " (default: " + strings.Trim(doc.GetDefaultText(), `"`) + ")"
	}
	return []string{codeList(spellings...), meaning, codeList(doc.GetEnvVars()...)}
}

// flagKey keeps apart flags that have one name and different meanings.
func flagKey(flag cli.Flag) string { return strings.Join(flagRow(flag)[:2], " ") }
