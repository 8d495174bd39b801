// Winmirror mirrors container images and corrects their index while copying, so
// that Windows hosts can pull them. Run "winmirror --help" for its commands.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/display"
)

// An exitCode is returned by a command that has already printed its result and errors.
type exitCode int

const (
	exitFailed exitCode = 1 // network, registry, disk or content
	exitUsage  exitCode = 2 // the command line or an input file
	exitNo     exitCode = 3 // a check found a problem, or a change was refused
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// version is set by the linker; see the Makefile.
var version string

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version // which "go install" fills in
	}
	return version
}

func main() {
	surviveClosedPipes()
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// The groups of commands. The help sorts them by name, hence the numbers.
const (
	findCommands    = "1. Find what fails"
	correctCommands = "2. Correct images"
	useCommands     = "3. Use and confirm the mirror"
	otherCommands   = "4. Other"
)

func newApp() *cli.App {
	app := &cli.App{
		Name:    "winmirror",
		Usage:   "mirror container images so that Windows hosts can pull them",
		Version: currentVersion(),
		Description: `Windows 11 can run Server 2022 images, but many runtimes will not pull them:
"no match for platform in manifest". winmirror says why, and mirrors the image
with the labels that your hosts look for. It needs no daemon and no Windows.

  winmirror audit
  winmirror check rancher/pause:3.6 --for win11
  winmirror copy rancher/pause:3.6 registry.example.com/pause:3.6 --for win11 --foreign-layers embed

Exit codes: 0 done or up to date, 1 failed, 2 wrong usage or input,
3 a check found a problem or a change was refused.`,
		Commands:        []*cli.Command{auditCommand(), copyCommand(), syncCommand(), indexCommand(), serveCommand(), checkCommand(), inspectCommand(), verifyCommand(), nodeConfigCommand(), completionCommand()},
		ExitErrHandler:  func(*cli.Context, error) {},
		HideHelpCommand: true, // flagsFirst reads "help"
		OnUsageError:    passUsageError,
		Action:          unknownCommand,
	}
	for _, command := range app.Commands {
		command.OnUsageError, command.HideHelpCommand = passUsageError, true
	}
	return app
}

func passUsageError(_ *cli.Context, err error, _ bool) error { return err }

func unknownCommand(c *cli.Context) error {
	if c.NArg() > 0 {
		var names []string
		for _, command := range c.App.Commands {
			names = append(names, command.Name)
		}
		return fmt.Errorf("unknown command %q; the commands are %s", c.Args().First(), strings.Join(names, ", "))
	}
	cli.HelpPrinter(c.App.ErrWriter, cli.AppHelpTemplate, c.App)
	return exitUsage
}

// run returns the exit code. Any error other than an exitCode is a usage error.
func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	app, out := newApp(), &checkedWriter{Writer: stdout}
	app.Reader, app.Writer, app.ErrWriter = stdin, out, stderr
	args, err := flagsFirst(app, args)
	if err == nil {
		err = app.Run(append([]string{app.Name}, args...))
	}

	console := display.NewConsole(stderr, false)
	var code exitCode
	switch {
	case out.err != nil:
		console.Error(fmt.Errorf("writing the result: %w", out.err))
		return int(exitFailed)
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	}
	help := "winmirror --help"
	if len(args) > 0 && app.Command(args[0]) != nil {
		help = "winmirror " + args[0] + " --help"
	}
	console.Error(err, "see '"+help+"'")
	return int(exitUsage)
}
