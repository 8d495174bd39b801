package main

import (
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/display"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/registry"
)

// givenFlags repeats those of the named flags that are on the command line, for a suggested command.
func (inv *invocation) givenFlags(names ...string) (words []string) {
	for _, name := range names {
		flag := findFlag(inv.Command.Flags, name)
		var fromEnvironment string // the suggested command gets the same environment
		if slices.Contains(flag.(cli.DocGenerationFlag).GetEnvVars(), envVar(name)) {
			fromEnvironment = os.Getenv(envVar(name))
		}
		switch list := repeated(inv.Context, name); {
		case !inv.IsSet(name):
		case list != nil:
			for _, value := range list {
				words = append(words, "--"+name, value)
			}
		case takesValue(flag) && inv.String(name) != fromEnvironment:
			words = append(words, "--"+name, inv.String(name))
		case !takesValue(flag) && inv.Bool(name) && fromEnvironment == "":
			words = append(words, "--"+name)
		}
	}
	return words
}

// sourceFlags repeats the connection flags of the source.
func (inv *invocation) sourceFlags() []string {
	names := []string{sourceSide + "username", sourceSide + "password-stdin"}
	for _, option := range connectionOptions {
		names = append(names, option.name, sourceSide+option.name)
	}
	return inv.givenFlags(names...)
}

// syncPipeline returns this audit again, piped into a sync with copyFlags.
func (inv *invocation) syncPipeline(mirror registry.Mirror, copyFlags []string) string {
	auditWords := []string{"winmirror", "audit"}
	for _, path := range inv.Args().Slice() {
		if path != input.Stdin && strings.HasPrefix(path, "-") {
			path = "./" + path // or it would be read as a flag
		}
		auditWords = append(auditWords, path)
	}
	for _, flag := range inv.Command.Flags {
		if name := flag.Names()[0]; name != "format" {
			auditWords = append(auditWords, inv.givenFlags(name)...)
		}
	}
	auditWords = append(auditWords, "--format", "sync")
	to := "MIRROR"
	if mirror != (registry.Mirror{}) {
		to = mirror.String()
	}
	syncWords := append([]string{"winmirror", "sync", "-f", "-", "--to", to}, copyFlags...)

	var comment string
	if slices.Contains(auditWords, input.Stdin) {
		comment = "  # give the audit the same standard input"
	}
	// The sync file takes up standard input, so a password has to come from the environment.
	for _, side := range []string{sourceSide, targetSide} {
		if inv.Bool(side + "password-stdin") {
			isPasswordFlag := func(word string) bool { return word == "--"+side+"password-stdin" }
			auditWords, syncWords = slices.DeleteFunc(auditWords, isPasswordFlag), slices.DeleteFunc(syncWords, isPasswordFlag)
			comment = "  # with the password in $" + envVar(side+"password")
		}
	}
	return display.Command(auditWords...) + " | " + display.Command(syncWords...) + comment
}
