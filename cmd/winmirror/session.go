package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/winmirror/winmirror/cmd/winmirror/internal/display"
	"github.com/winmirror/winmirror/cmd/winmirror/internal/input"
	"github.com/winmirror/winmirror/registry"
)

// A session is what every command makes of the flags that they share.
type session struct {
	*cli.Context
	files   *input.Files
	page    *display.Page
	console *display.Console
	json    bool
	// warnings are about the input, and have been shown.
	warnings []string
	warned   map[string]bool // a sync file can give one for each image
}

// action makes a command's action of a function that takes a session.
func action(do func(*session) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		format := strings.ToLower(c.String("format"))
		if format != "text" && format != "json" {
			return fmt.Errorf("--format: %q is neither text nor json", c.String("format"))
		}
		s := &session{
			Context: c, files: &input.Files{Stdin: c.App.Reader}, json: format == "json", warned: map[string]bool{},
			page: display.NewPage(c.App.Writer), console: display.NewConsole(c.App.ErrWriter, c.Bool("quiet")),
		}
		if err := s.checkStdin(); err != nil {
			return err
		}
		return do(s)
	}
}

func (s *session) warn(warnings ...string) {
	for _, warning := range warnings {
		if !s.warned[warning] {
			s.warnings, s.warned[warning] = append(s.warnings, warning), true
			s.console.Warn(warning)
		}
	}
}

// resolve reads rules. defaultHosts is for a command that has hosts of its own where they name none.
func (s *session) resolve(rules input.Rules, defaultHosts bool) (input.Resolved, error) {
	resolved, err := s.files.Resolve(rules)
	s.warn(resolved.Warnings...)
	if err == nil && s.IsSet("runtime") && len(rules["for"]) == 0 && (!defaultHosts || len(rules["nodes"]) > 0) {
		s.warn("--runtime narrows --for, which is not given, so it has no effect")
	}
	return resolved, err
}

// references parses the command's arguments.
func (s *session) references() ([]registry.Reference, error) {
	refs := make([]registry.Reference, s.NArg())
	for i, arg := range s.Args().Slice() {
		var err error
		if refs[i], err = registry.ParseReference(arg); err != nil {
			return nil, err
		}
	}
	return refs, nil
}

// options reads the transfer and connection flags, for these sources and targets.
func (s *session) options(sources, targets []registry.Reference) (opts registry.Options, err error) {
	opts = registry.Options{
		NoClobber: s.Bool("no-clobber"), Concurrency: s.Int("concurrency"), StallTimeout: s.Duration("stall-timeout"),
		CacheDir: s.cacheDir(), Events: registry.Events{Waiting: s.console.Waiting},
	}
	switch {
	case opts.Concurrency < 1:
		return opts, errors.New("--concurrency must be at least 1")
	case opts.StallTimeout <= 0 || s.Duration("timeout") < 0:
		return opts, errors.New("--timeout and --stall-timeout must be positive")
	case s.Bool("check"):
		opts.Mode = registry.Compare
	case s.Bool("dry-run"):
		opts.Mode = registry.DryRun
	}
	if text := s.String("chunk-size"); text != "" {
		size, err := humanize.ParseBytes(text)
		if err != nil || size > math.MaxInt64 {
			return opts, fmt.Errorf("--chunk-size: %q is not a size such as 4MiB", text)
		}
		opts.ChunkSize = int64(size)
	}
	if s.Bool("debug") {
		opts.Log = s.console.Logger()
	}
	if opts.Source, err = s.connection(sourceSide, sources); err != nil || targets == nil {
		return opts, err
	}
	opts.Target, err = s.connection(targetSide, targets)
	return opts, err
}

func (s *session) cacheDir() string {
	if s.Bool("no-cache") {
		return ""
	}
	if dir := s.String("cache-dir"); dir != "" {
		return dir
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return "" // as in a container without a home
	}
	return filepath.Join(base, "winmirror")
}

var errInterrupted = errors.New("interrupted; each tag is as it was or whole, and another run skips what has arrived")

// begin returns the context of the work. It is called once the input has been
// read, so that until then Ctrl-C simply ends the process, as a second one does.
func (s *session) begin() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signalled, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(signalled, func() {
		cancel(errInterrupted)
		stop()
	})
	if limit := s.Duration("timeout"); limit > 0 {
		timed, end := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the --timeout of %s ran out; another run skips what has arrived", limit))
		return timed, func() { end(); cancel(nil) }
	}
	return ctx, func() { cancel(nil) }
}

// realCause prefers the reason that the run was stopped to what that broke.
func realCause(ctx context.Context, err error) error {
	if stopped := context.Cause(ctx); err != nil && stopped != nil && (errors.Is(err, stopped) || errors.Is(err, ctx.Err())) {
		return stopped
	}
	return err
}
