package main

import (
	"fmt"
	"slices"
	"strings"
)

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func (t *table) print() {
	header := []string{"Contender", "Runs", "Seconds", "Ratio", "Requests", "MB down", "MB up", "Peak MiB"}
	if t.rerun {
		header = append(header, "Writes at target", "Manifest GETs at source")
	}
	fmt.Printf("### %s (`%s`)\n\n", t.title, t.name)
	printRow(header...)
	fmt.Println("|---|" + strings.Repeat("--:|", len(header)-1))
	var failures []string
	for _, r := range t.rows {
		if r.good() {
			printRow(t.cells(r)[:len(header)]...)
			continue
		}
		kind, _, _ := strings.Cut(r.failure, ":")
		printRow(append([]string{r.String(), "", "**" + kind + "**"}, slices.Repeat([]string{""}, len(header)-3)...)...)
		failures = append(failures, fmt.Sprintf("- %s: `%s`\n", r, strings.ReplaceAll(r.failure, "`", "'")))
	}
	if fmt.Println(); len(failures) > 0 {
		fmt.Println(strings.Join(failures, ""))
	}
}

func (t *table) cells(r *row) []string {
	ratio := ""
	if t.ours().good() {
		ratio = fmt.Sprintf("%.2f", r.seconds()/t.ours().seconds())
	}
	return []string{
		r.String(), fmt.Sprint(len(r.runs)), fmt.Sprintf("%.3f", r.seconds()), ratio,
		fmt.Sprint(r.median(func(one run) int64 { return one.requests })),
		fmt.Sprintf("%.2f", float64(r.median(func(one run) int64 { return one.down }))/mb),
		fmt.Sprintf("%.2f", float64(r.median(func(one run) int64 { return one.up }))/mb),
		mebibytes(r.peak()), fmt.Sprint(r.targetWrites()), fmt.Sprint(r.manifestGETs()),
	}
}

func mebibytes(peak int64) string {
	if peak == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%.1f", float64(peak)/mib)
}

func (b *bench) printMethod() {
	if b.scale != fullSize {
		fmt.Print("**The workloads were shrunk by -quick: these figures say nothing about the targets.**\n\n")
	}
	fmt.Printf(`Both registries add %d ms to each request, unless a title says otherwise, and every result was verified.
Seconds, requests and bytes are medians, and the other columns are the worst run. The ratio is a contender's time over winmirror's.
A peer that took over %.0f s, or over %g times as long as the best peer, was not run again: see Runs.
A name alone means default settings, one image after another. A peer's clone includes its digest look-up.
Where a contender is several processes, peak memory is that of the largest one, not their sum.

`, distance.Milliseconds(), slow.Seconds(), outclassed)
}
