package main

import (
	"slices"
	"time"
)

// A run is the cost of one verified run. Requests and bytes are of both registries.
type run struct {
	elapsed                    time.Duration
	peak                       int64
	requests, down, up         int64
	targetWrites, manifestGETs int64
}

// A row is one contender on one workload.
type row struct {
	contender
	runs []run
	// failure is set by the first run that fails, and voids the others.
	failure string
}

func (r *row) good() bool { return r.failure == "" && len(r.runs) > 0 }

func (r *row) sorted(value func(run) int64) []int64 {
	values := make([]int64, len(r.runs))
	for i, one := range r.runs {
		values[i] = value(one)
	}
	slices.Sort(values)
	return values
}

func (r *row) median(value func(run) int64) int64 {
	values := r.sorted(value)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (r *row) most(value func(run) int64) int64 { return slices.Max(r.sorted(value)) }

func (r *row) seconds() float64 {
	return time.Duration(r.median(func(one run) int64 { return int64(one.elapsed) })).Seconds()
}

// These are limits that every run must keep, so the worst run counts.
func (r *row) peak() int64         { return r.most(func(one run) int64 { return one.peak }) }
func (r *row) targetWrites() int64 { return r.most(func(one run) int64 { return one.targetWrites }) }
func (r *row) manifestGETs() int64 { return r.most(func(one run) int64 { return one.manifestGETs }) }

// A table is all contenders on one workload, winmirror first.
type table struct {
	name, title string
	rerun       bool
	rows        []*row
}

func (t *table) ours() *row { return t.rows[0] }

// A field picks the peers that a comparison is with.
type field func(contender) bool

func anySettings(contender) bool  { return true }
func atDefaults(c contender) bool { return c.tuning == "" }

// best returns the fastest peer with right results, or nil.
func (t *table) best(among field) *row {
	var best *row
	for _, r := range t.rows[1:] {
		if r.good() && among(r.contender) && (best == nil || r.seconds() < best.seconds()) {
			best = r
		}
	}
	return best
}

// results has the tables by name.
type results map[string]*table
