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

// Most of the time would go to repeating peers that cannot be the best. One that
// takes longer than slow, or outclassed times as long as the best, runs once.
const (
	slow       = 10 * time.Second
	outclassed = 1.5
)

// measure returns the workload's tables that were asked for.
func (b *bench) measure(ctx context.Context, w workload) ([]*table, error) {
	if !slices.ContainsFunc(w.names(), b.only.MatchString) {
		return nil, nil
	}
	// The first copy always runs: a re-run needs the target that it leaves.
	tables := []*table{b.newTable(w.name, w.title, false, w.contenders)}
	if w.rerun && b.only.MatchString(w.name+rerunSuffix) {
		tables = append(tables, b.newTable(w.name+rerunSuffix, w.title+", re-run", true, w.contenders))
	}
	asked := slices.DeleteFunc(slices.Clone(tables), func(t *table) bool { return !b.only.MatchString(t.name) })

	dir := filepath.Join(b.dir, "source")
	defer os.RemoveAll(dir)
	c := course{bench: b, workload: w, source: lab.Start(dir, lab.Options{}), seeded: w.images(b.scale)}
	defer c.source.Close()
	for _, image := range c.seeded {
		if err := c.source.Seed(image.Repository, image.Tag, image.Manifest); err != nil {
			return nil, fmt.Errorf("seeding: %w", err)
		}
	}

	rounds := b.runs
	if w.once {
		rounds = 1
	}
	// Contenders take turns, so that a slow minute of the machine's falls on all.
	for round := range rounds {
		for i := range tables[0].rows {
			if round > 0 && !slices.ContainsFunc(asked, func(t *table) bool { return t.wantsAnother(t.rows[i]) }) {
				continue
			}
			if err := c.trial(ctx, tables, i); err != nil {
				return nil, err
			}
		}
	}
	return asked, nil
}

func (b *bench) newTable(name, title string, rerun bool, contenders []contender) *table {
	t := &table{name: name, title: title, rerun: rerun}
	for _, c := range contenders {
		if _, installed := b.programs[c.tool]; installed {
			t.rows = append(t.rows, &row{contender: c})
		}
	}
	return t
}

func (t *table) wantsAnother(r *row) bool {
	if !r.good() || r == t.ours() {
		return r.good()
	}
	return r.seconds() <= min(slow.Seconds(), outclassed*t.best(fieldOf(t.name, r.contender)).seconds())
}

// fieldOf is the narrowest field that a target puts the contender in.
func fieldOf(name string, c contender) field {
	for _, goal := range speedTargets {
		if goal.table == name && goal.among(c) {
			return goal.among
		}
	}
	return anySettings
}
