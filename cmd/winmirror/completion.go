package main

import (
	"embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/platform"
)

//go:embed completion/*.tmpl
var completionTemplates embed.FS

const shells = "bash zsh fish powershell"

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Category:  otherCommands,
		Usage:     "print the completion script for bash, zsh, fish or powershell",
		ArgsUsage: "SHELL",
		Description: `Put the line for your shell into its start-up file:

  bash        source <(winmirror completion bash)
  zsh         source <(winmirror completion zsh)
  fish        winmirror completion fish | source
  powershell  winmirror completion powershell | Out-String | Invoke-Expression`,
		Action: runCompletion,
	}
}

// completions is the data of the script templates. Each string is a list of
// words that are separated by spaces and need no quoting.
type completions struct {
	Commands string
	Flags    map[string]string // by command
	Formats  map[string]string // by command
	Values   map[string]string // by flag, or by the command whose argument they are
}

func runCompletion(c *cli.Context) error {
	scripts := template.Must(template.ParseFS(completionTemplates, "completion/*.tmpl"))
	script := scripts.Lookup(strings.ToLower(c.Args().First()) + ".tmpl")
	if c.NArg() != 1 || script == nil {
		return fmt.Errorf("completion takes one shell of: %s", shells)
	}

	const runtimes = "containerd docker docker-containerd"
	builds := ""
	for _, release := range platform.Releases() {
		if release.Current {
			builds = strings.TrimSpace(builds + " " + strings.Join(release.Names, " "))
		}
	}
	words := completions{Flags: map[string]string{}, Formats: map[string]string{}, Values: map[string]string{
		"completion": shells, "--for": "win11 this " + builds, "--runtime": runtimes, "--upgrade": builds + " " + runtimes,
		"--isolation": "process hyperv hostprocess", "--foreign-layers": "keep embed skip",
	}}
	for _, command := range newApp().Commands {
		words.Commands = strings.TrimSpace(words.Commands + " " + command.Name)
		words.Flags[command.Name] = "--help"
		words.Formats[command.Name] = strings.Join(formatsOf(command), " ")
		for _, flag := range command.Flags {
			words.Flags[command.Name] += " --" + flag.Names()[0]
		}
	}
	return script.Execute(c.App.Writer, words)
}
