package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/winmirror/winmirror/e2e/cmd/bench/internal/script"
	"github.com/winmirror/winmirror/e2e/internal/lab"
	"github.com/winmirror/winmirror/e2e/internal/sample"
)

// A testbed is a workload whose source registry is running and seeded.
type testbed struct {
	*bench
	workload
	source *lab.Registry
	seeded []sample.Named
	// storage is the folder of the source, and of each run's target and home. No run's files are deleted
	// before the workload ends: ext4 without a journal creates files slowly after many were deleted.
	storage string
}

// runClient gives client i an empty target and home, and runs it there once for
// each table. A client's failure is recorded in its row, and is not returned as an error.
func (c testbed) runClient(ctx context.Context, tables []*table, i int) error {
	dir, err := os.MkdirTemp(c.storage, "run")
	if err != nil {
		return err
	}
	target, err := c.startRegistry(ctx, filepath.Join(dir, "target"))
	if err != nil {
		return err
	}
	defer target.Close()

	selected, home := tables[0].rows[i].client, filepath.Join(dir, "home")
	j := job{program: c.programs[selected.tool], source: c.source.Host, target: target.Host, images: c.seeded, files: map[string]string{}}
	steps := selected.script(j)
	if err := writeFiles(home, j.files); err != nil {
		return err
	}

	if c.prepare != nil {
		c.source.Reset()
		if result, err := c.launcher.run(ctx, home, c.prepare(j)); err != nil {
			return err
		} else if result.Failure != "" {
			tables[0].rows[i].failure = "failed: " + result.Failure
			return nil
		}
	}

	var failure string // if the first copy fails, the re-run counts as failed too
	for _, t := range tables {
		r := t.rows[i]
		if failure == "" {
			c.source.Reset(c.sourceFaults()...)
			target.Reset(c.targetFaults()...)
			// A registry waits for the disk after each upload. So the files that an earlier client left would slow this one.
			if err := exec.CommandContext(ctx, "sync").Run(); err != nil {
				return fmt.Errorf("flushing the disk: %w", err)
			}
			result, err := c.launcher.run(ctx, home, steps)
			if err != nil {
				return err
			}
			r.runs = append(r.runs, c.cost(result, target))
			failure = c.failure(result, target)
			fmt.Fprintf(os.Stderr, "%s: %s: %.2f s %s\n", t.name, selected, result.Elapsed.Seconds(), failure)
		}
		if r.failure == "" {
			r.failure = failure
		}
	}
	return nil
}

func writeFiles(home string, files map[string]string) error {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c testbed) cost(result script.Result, target *lab.Registry) run {
	cost := run{
		elapsed: result.Elapsed, cpu: result.CPU, peak: result.Peak, read: result.Read,
		images:        len(c.seeded),
		byKind:        countByKind(c.source, target),
		repeatedReads: repeatedReads(c.source),
		targetWrites:  int64(len(target.Requests(lab.Writes))),
		manifestGETs:  int64(len(c.source.Requests(lab.Request("GET", "/manifests/")))),
	}
	for _, registry := range []*lab.Registry{c.source, target} {
		up, down := registry.Bytes(lab.Any)
		cost.requests += int64(len(registry.Requests(lab.Any)))
		cost.pings += int64(len(registry.Requests(func(r *http.Request) bool { return r.URL.Path == "/v2/" })))
		cost.up += up
		cost.down += down
	}
	return cost
}

// failure describes what went wrong, or returns "".
func (c testbed) failure(result script.Result, target *lab.Registry) string {
	if result.Failure != "" {
		return "failed: " + result.Failure
	}
	for _, image := range c.seeded {
		if err := c.verify(target, image); err != nil {
			return "wrong result: " + err.Error()
		}
	}
	return ""
}
