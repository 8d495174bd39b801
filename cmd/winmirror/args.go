package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// flagsFirst reorders a command line as COMMAND FLAGS -- ARGUMENTS, because
// urfave/cli takes a flag only between the command and its first argument.
func flagsFirst(commands []*cli.Command, args []string) ([]string, error) {
	takesValue := map[string]bool{}
	for _, command := range commands {
		for _, flag := range command.Flags {
			for _, name := range flag.Names() {
				takesValue[name] = hasValue(flag)
			}
		}
	}

	var flags, words []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			words, i = append(words, args[i+1:]...), len(args)
		case !strings.HasPrefix(arg, "-") || arg == "-":
			words = append(words, arg)
		case !takesValue[strings.TrimLeft(arg, "-")]:
			flags = append(flags, arg)
		case i+1 == len(args) || strings.HasPrefix(args[i+1], "--"):
			return words[:min(len(words), 1)], fmt.Errorf("%s needs a value", arg)
		default:
			flags, i = append(flags, arg, args[i+1]), i+1
		}
	}
	if len(words) == 0 || !slices.ContainsFunc(commands, func(c *cli.Command) bool { return c.HasName(words[0]) }) {
		return slices.Concat(words, flags), nil
	}
	if slices.Contains(flags, "--help") || slices.Contains(flags, "-h") {
		return []string{words[0], "--help"}, nil // it would take an argument for a topic
	}
	return slices.Concat(words[:1], flags, []string{"--"}, words[1:]), nil
}

func hasValue(flag cli.Flag) bool {
	_, isSwitch := flag.(*cli.BoolFlag)
	return !isSwitch
}
