package main

import (
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/display"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/registry"
)

// givenFlags repeats the flags of the command line for which keep is true, for a suggested
// command. It leaves out those from the environment, which that command gets too.
func (inv *invocation) givenFlags(keep func(name string) bool) (words []string) {
	commandLine := inv.Lineage()[1].Args().Tail() // as flagsFirst wrote it
	flags, _ := splitArgs(inv.Command.Flags, commandLine)
	for _, f := range flags {
		isSwitch := !takesValue(findFlag(inv.Command.Flags, f.name()))
		switch on, _ := strconv.ParseBool(f.value); {
		case !keep(f.name()):
		case isSwitch && on:
			words = append(words, f.spelling)
		case isSwitch || f.value == "" || strings.HasPrefix(f.value, "--"): // Windows PowerShell drops an empty argument
			words = append(words, f.spelling+"="+f.value)
		default:
			words = append(words, f.spelling, f.value)
		}
	}
	return words
}

// copyFlags repeats the flags that a suggested copy or sync needs too. A --timeout is left out, because a copy takes longer.
func (inv *invocation) copyFlags() []string {
	return inv.givenFlags(func(name string) bool {
		return findFlag(inv.Command.Flags, name).(cli.CategorizableFlag).GetCategory() == connectionCategory ||
			slices.Contains([]string{"concurrency", "stall-timeout", "cache-dir", "no-cache"}, name)
	})
}

// syncPipeline returns this audit again, piped into a sync with copyFlags, and what the user has to do first.
func (inv *invocation) syncPipeline(mirror registry.Mirror, copyFlags []string) (command string, notes []string) {
	auditWords := []string{"winmirror", "audit"}
	for _, path := range inv.Args().Slice() {
		if path != input.Stdin && strings.HasPrefix(path, "-") {
			path = "./" + path // or it would be read as a flag
		}
		auditWords = append(auditWords, path)
		if info, err := os.Stat(path); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
			notes = append(notes, "a pipe can be read only once, so give the audit the same input again")
		}
	}
	auditWords = slices.Concat(auditWords, inv.givenFlags(func(name string) bool { return name != "format" }), []string{"--format", "sync"})
	to := "MIRROR"
	if mirror != (registry.Mirror{}) {
		to = mirror.String()
	}
	syncWords := append([]string{"winmirror", "sync", "-f", "-", "--to", to}, copyFlags...)

	if slices.Contains(auditWords, input.Stdin) {
		notes = append(notes, "give the audit the same standard input")
	}
	// The sync file takes up standard input, so a password has to come from the environment.
	for _, side := range []string{sourceSide, targetSide} {
		if inv.Bool(side + "password-stdin") {
			isPasswordFlag := func(word string) bool { return word == "--"+side+"password-stdin" }
			auditWords, syncWords = slices.DeleteFunc(auditWords, isPasswordFlag), slices.DeleteFunc(syncWords, isPasswordFlag)
			notes = append(notes, "first put the password in the environment variable "+envVar(side+"password"))
		}
	}
	if inv.Bool("pull-secrets") {
		notes = append(notes, "sync does not read pull secrets, so first use docker login for the private registries")
	}
	return display.Command(auditWords...) + " | " + display.Command(syncWords...), notes
}
