package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/display"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/registry"
)

// An invocation is one run of a command: its flags, input files and output streams.
type invocation struct {
	*cli.Context
	files   *input.Files
	out     *display.Output
	console *display.Console
	format  string
	json    bool

	mu sync.Mutex // held by warn, which the client calls too
	// warnings are already on stderr, and JSON output repeats them.
	warnings []string
	warned   map[string]bool // a sync file can cause the same warning for each image
}

// formatsOf returns the values that a command takes for --format.
func formatsOf(command *cli.Command) []string {
	if command.Name == "audit" {
		return auditFormats
	}
	return []string{"text", "json"}
}

// action adapts a function that takes an invocation to urfave/cli.
func action(do func(*invocation) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		format := strings.ToLower(cmp.Or(c.String("format"), "text")) // serve's variable may be empty
		if formats := formatsOf(c.Command); !slices.Contains(formats, format) {
			return fmt.Errorf("--format: %q is not a format; the formats are %s", c.String("format"), strings.Join(formats, ", "))
		}
		inv := &invocation{
			Context: c, files: input.NewFiles(c.App.Reader), format: format, json: format == "json", warned: map[string]bool{},
			out: display.NewOutput(c.App.Writer), console: display.NewConsole(c.App.ErrWriter, c.Bool("quiet")),
		}
		if err := inv.checkStdin(); err != nil {
			return err
		}
		return do(inv)
	}
}

func (inv *invocation) warn(warnings ...string) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, warning := range warnings {
		if !inv.warned[warning] {
			inv.warnings, inv.warned[warning] = append(inv.warnings, warning), true
			inv.console.Warn(warning)
		}
	}
}

// resolveRules reads rules and the files that they name. defaultHosts is true
// for a command that uses the current builds if the rules name no host.
func (inv *invocation) resolveRules(rules input.Rules, defaultHosts bool) (input.Resolved, error) {
	resolved, err := inv.files.Resolve(rules)
	inv.warn(resolved.Warnings...)
	// An image of a sync file may turn the default nodes off, with "nodes: []".
	_, mentionsNodes := rules["nodes"]
	switch {
	case err != nil:
		return resolved, err
	case len(rules["upgrade"]) > 0 && !mentionsNodes:
		return resolved, errors.New("--upgrade needs --nodes; without nodes, name the new build in --for and the new runtime in --runtime")
	case inv.IsSet("runtime") && len(resolved.Options.Hosts) == 0 && !defaultHosts:
		inv.warn("--runtime has no effect without --for or --nodes")
	}
	return resolved, nil
}

// clientOptions reads the transfer and connection flags, for these sources and targets.
func (inv *invocation) clientOptions(sources, targets []registry.Reference) (registry.Options, error) {
	return inv.clientOptionsFor(registriesOf(sources), registriesOf(targets))
}

// clientOptionsFor is clientOptions for the distinct registries of each side.
func (inv *invocation) clientOptionsFor(sources, targets []string) (opts registry.Options, err error) {
	opts = registry.Options{
		NoClobber: inv.Bool("no-clobber"), Repair: inv.Bool("repair"), Concurrency: inv.Int("concurrency"), StallTimeout: inv.Duration("stall-timeout"),
		CacheDir: inv.cacheDir(), Events: registry.Events{Waiting: inv.console.Waiting, Warning: func(message string) { inv.warn(message) }},
	}
	switch {
	case opts.Concurrency < 1:
		return opts, errors.New("--concurrency must be at least 1")
	case opts.StallTimeout <= 0 || inv.Duration("timeout") < 0:
		return opts, errors.New("--timeout and --stall-timeout must be positive")
	case inv.Bool("check"):
		opts.Mode = registry.Compare
	case inv.Bool("dry-run"):
		opts.Mode = registry.DryRun
	}
	if text := inv.String("chunk-size"); text != "" {
		size, err := humanize.ParseBytes(text)
		if err != nil || size > math.MaxInt64 {
			return opts, fmt.Errorf("--chunk-size: %q is not a size such as 4MiB", text)
		}
		opts.ChunkSize = int64(size)
	}
	if inv.Bool("debug") {
		opts.Log = inv.console.Logger()
	}
	if opts.Source, err = inv.connection(sourceSide, sources); err != nil || findFlag(inv.Command.Flags, targetSide+"username") == nil {
		return opts, err
	}
	opts.Target, err = inv.connection(targetSide, targets)
	return opts, err
}

func (inv *invocation) cacheDir() string {
	if inv.Bool("no-cache") {
		return ""
	}
	if dir := inv.String("cache-dir"); dir != "" {
		return dir
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return "" // as in a container without a home
	}
	return filepath.Join(base, "winmirror")
}

var errInterrupted = errors.New("interrupted; each tag is either unchanged or complete, and another run skips what has arrived")

// start returns a context that a signal or --timeout cancels. Call it after the
// input has been read: before that, Ctrl-C ends the process at once, as a second Ctrl-C does.
func (inv *invocation) start() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signalled, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(signalled, func() {
		cancel(errInterrupted)
		stop()
	})
	if limit := inv.Duration("timeout"); limit > 0 {
		timed, end := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the --timeout of %s ran out; another run skips what has arrived", limit))
		return timed, func() { end(); cancel(nil) }
	}
	return ctx, func() { cancel(nil) }
}

// stopReason replaces an error caused by a signal or by --timeout with that cause.
func stopReason(ctx context.Context, err error) error {
	if stopped := context.Cause(ctx); err != nil && stopped != nil && (errors.Is(err, stopped) || errors.Is(err, ctx.Err())) {
		return stopped
	}
	return err
}
