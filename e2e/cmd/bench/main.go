// Bench runs winmirror beside the peers on PATH, on loopback registries,
// verifies every result, and prints Markdown. Progress goes to standard error.
//
//	cd e2e && go run ./cmd/bench -winmirror ../bin/winmirror
//
// It fails if winmirror does. A peer's failure or a missed target is only reported.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
)

// bench is what all measurements share.
type bench struct {
	// programs has the path of each tool that is installed.
	programs map[tool]string
	launcher launcher
	dir      string
	runs     int
	scale    scale
	only     *regexp.Regexp
}

func main() {
	var names []string
	for _, w := range workloads {
		names = append(names, w.names()...)
	}
	program := flag.String("winmirror", "../bin/winmirror", "the `program` to measure")
	runs := flag.Int("runs", 3, "how many runs make a median")
	only := flag.String("only", "", "run the workloads that match this `regexp`: "+strings.Join(names, ", "))
	quick := flag.Bool("quick", false, "shrink the workloads and run each once unless -runs is given, to try the benchmark itself")
	flag.Parse()

	b := &bench{runs: *runs, scale: fullSize}
	if *quick {
		b.runs, b.scale = 1, quickSize
		flag.Visit(func(given *flag.Flag) {
			if given.Name == "runs" {
				b.runs = *runs
			}
		})
	}
	if err := b.run(*program, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(program, only string) (err error) {
	if b.runs < 1 || flag.NArg() > 0 {
		return errors.New("it takes no arguments, and -runs of at least 1")
	}
	if b.only, err = regexp.Compile(only); err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	if b.programs, err = findPrograms(program); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if b.dir, err = os.MkdirTemp("", "winmirror-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.launcher, err = buildLauncher(ctx, b.dir); err != nil {
		return err
	}

	all := results{}
	var failures []error
	for _, w := range workloads {
		tables, err := b.measure(ctx, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		for _, t := range tables {
			t.print()
			all[t.name] = t
			if failure := t.ours().failure; failure != "" {
				failures = append(failures, fmt.Errorf("%s: %s", t.name, failure))
			}
		}
	}
	if len(all) == 0 {
		return fmt.Errorf("no workload matches %q; -help lists them", only)
	}
	printTargets(all)
	b.printMethod()
	fmt.Println(b.machine(ctx))
	return errors.Join(failures...)
}

// findPrograms returns absolute paths, since each contender runs in a folder of its own.
func findPrograms(program string) (map[tool]string, error) {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, fmt.Errorf("-winmirror: %w", err)
	}
	programs := map[tool]string{winmirror: path}
	for _, peer := range peers {
		if path, err := exec.LookPath(string(peer)); err == nil {
			programs[peer] = path
		}
	}
	return programs, nil
}
