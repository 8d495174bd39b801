package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/winmirror/winmirror/e2e/internal/lab"
)

// To save time, a peer that cannot be the best is not run again. That is a peer
// that takes over repeatMaxTime, or over repeatMaxRatio times as long as the best.
const (
	repeatMaxTime  = 10 * time.Second
	repeatMaxRatio = 1.5
)

// measure returns the workload's tables that -only selects.
func (b *bench) measure(ctx context.Context, w workload) ([]*table, error) {
	if !slices.ContainsFunc(w.names(), b.only.MatchString) {
		return nil, nil
	}
	// The first copy always runs: a re-run needs the target that it leaves.
	tables := []*table{b.newTable(w.name, w.title, false, w.clients)}
	if w.rerun && b.only.MatchString(w.name+rerunSuffix) {
		tables = append(tables, b.newTable(w.name+rerunSuffix, w.title+", re-run", true, w.clients))
	}
	selected := slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return !b.only.MatchString(t.name) })

	storage := filepath.Join(b.dir, w.name)
	defer os.RemoveAll(storage)
	source, err := b.startRegistry(ctx, filepath.Join(storage, "source"))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	c := testbed{bench: b, workload: w, source: source, seeded: w.images(b.scale), storage: storage}
	for _, image := range c.seeded {
		if err := c.source.Seed(image.Repository, image.Tag, image.Manifest); err != nil {
			return nil, fmt.Errorf("seeding: %w", err)
		}
	}

	rounds := b.runs
	if w.once {
		rounds = 1
	}
	// Clients take turns, so that a change in the machine's load affects all of them.
	for round := range rounds {
		for i := range tables[0].rows {
			if round > 0 && !slices.ContainsFunc(selected, func(t *table) bool { return t.needsAnotherRun(t.rows[i]) }) {
				continue
			}
			if err := c.runClient(ctx, tables, i); err != nil {
				return nil, err
			}
		}
	}
	return selected, nil
}

func (b *bench) startRegistry(ctx context.Context, dir string) (*lab.Registry, error) {
	if b.registry == "" {
		return lab.Start(dir, lab.Options{}), nil
	}
	return lab.StartExternal(ctx, b.registry, dir)
}

func (b *bench) newTable(name, title string, rerun bool, clients []client) *table {
	t := &table{name: name, title: title, rerun: rerun}
	for _, c := range clients {
		if b.programs[c.tool] == "" || (c.isPeer() && !b.peers.MatchString(c.String())) {
			continue
		}
		t.rows = append(t.rows, &row{client: c})
		if c.tool == winmirror && b.programs[baseline] != "" {
			c.tool = baseline
			t.rows = append(t.rows, &row{client: c})
		}
	}
	return t
}

func (t *table) needsAnotherRun(r *row) bool {
	if !r.succeeded() || !r.isPeer() {
		return r.succeeded()
	}
	return r.seconds() <= min(repeatMaxTime.Seconds(), repeatMaxRatio*t.best(peerFilterFor(t.name, r.client)).seconds())
}

// peerFilterFor returns the filter of a goal that includes the client, or else all peers.
func peerFilterFor(name string, c client) peerFilter {
	for _, goal := range speedGoals {
		if goal.table == name && goal.among(c) {
			return goal.among
		}
	}
	return anySettings
}
