package main

import "fmt"

// speedTargets say how many times as fast as the best of a field winmirror must
// be. Against tuned peers the defaults count too, in case tuning made one slower.
var speedTargets = []struct {
	table string
	times float64
	among field
	of    string
}{
	{"pause-clone", 2, atDefaults, "the best recipe at its defaults"},
	{"pause-mirror", 1, anySettings, "the best tuned peer"},
	{"pause-clone-rerun", 4, anySettings, "the best recipe"},
	{"fleet-mirror", 2.5, anySettings, "the best tuned peer"},
	{"fleet-mirror-rerun", 1.5, anySettings, "the best tuned peer"},
	{"throttled", 4, anySettings, "the best peer"},
	{"pause-nodelay", 1, anySettings, "the best peer"},
	{"fleet-nodelay", 1, anySettings, "the best peer"},
}

// ownTargets need no peer.
var ownTargets = []struct {
	table, goal string
	check       check
}{
	{"pause-clone-rerun", "no write, and no manifest GET at the source", idle},
	{"memory-one", "under 100 MiB", peakUnder(100 * mib)},
	{"memory-eight", "under 100 MiB", peakUnder(100 * mib)},
	{"sync-1000", "under 200 MiB", peakUnder(200 * mib)},
	{"sync-1000", "about 10 times the time of 100 (at most 12)", timeWithin(12, "sync-100")},
}

type verdict string

const (
	met        verdict = "met"
	missed     verdict = "**not met**"
	unmeasured verdict = "not measured"
)

func metIf(ok bool) verdict {
	if ok {
		return met
	}
	return missed
}

// A check judges winmirror's row, which is good.
type check func(ours *row, all results) (measured string, v verdict)

func idle(ours *row, _ results) (string, verdict) {
	writes, gets := ours.targetWrites(), ours.manifestGETs()
	return fmt.Sprintf("%d writes, %d GETs", writes, gets), metIf(writes == 0 && gets == 0)
}

func peakUnder(limit int64) check {
	return func(ours *row, _ results) (string, verdict) {
		if ours.peak() == 0 {
			return "", unmeasured
		}
		return mebibytes(ours.peak()) + " MiB", metIf(ours.peak() < limit)
	}
}

func timeWithin(times float64, other string) check {
	return func(ours *row, all results) (string, verdict) {
		if all[other] == nil || !all[other].ours().good() {
			return "", unmeasured
		}
		ratio := ours.seconds() / all[other].ours().seconds()
		return fmt.Sprintf("%.2f×", ratio), metIf(ratio <= times)
	}
}

func fasterThan(peer *row, times float64) check {
	return func(ours *row, _ results) (string, verdict) {
		if peer == nil {
			return "", unmeasured
		}
		ratio := peer.seconds() / ours.seconds()
		return fmt.Sprintf("%.2f×", ratio), metIf(ratio >= times)
	}
}

func printTargets(all results) {
	line := func(t *table, goal, peer string, judge check) {
		measured, v := "winmirror failed", missed
		if t.ours().good() {
			measured, v = judge(t.ours(), all)
		}
		printRow(t.title, goal, peer, measured, string(v))
	}
	fmt.Print("### Targets\n\n| Work | Target | Best peer | Measured | Result |\n|---|---|---|--:|---|\n")
	for _, target := range speedTargets {
		if t := all[target.table]; t != nil {
			best, peer := t.best(target.among), "none"
			if best != nil {
				peer = fmt.Sprintf("%s: %.2f s", best, best.seconds())
			}
			line(t, fmt.Sprintf("%g× %s", target.times, target.of), peer, fasterThan(best, target.times))
		}
	}
	for _, target := range ownTargets {
		if t := all[target.table]; t != nil {
			line(t, target.goal, "", target.check)
		}
	}
	fmt.Println()
}
