package main

import (
	"cmp"
	"slices"

	"github.com/winmirror/winmirror/e2e/cmd/bench/internal/script"
	"github.com/winmirror/winmirror/e2e/internal/sample"
)

// A job is what a recipe is asked to do.
type job struct {
	program string
	// source and target are HOST:PORT.
	source, target string
	images         []sample.Named
	// files is for the recipe to fill, by path under the home folder, which is
	// also the working folder. They are written before the clock starts.
	files map[string]string
}

func (j job) from(name string) string { return j.source + "/" + name }
func (j job) to(name string) string   { return j.target + "/" + name }

// byTag keeps the images of one repository apart. That is the peers' best
// order: later tags find the base layers there, where at once they all send them.
func (j job) byTag() []sample.Named {
	return slices.SortedStableFunc(slices.Values(j.images), func(a, b sample.Named) int { return cmp.Compare(a.Tag, b.Tag) })
}

func (j job) command(args ...string) script.Command {
	return append(script.Command{j.program}, args...)
}

// A recipe says which commands do a job.
type recipe func(job) script.Script

// A copier is the command that copies one REPOSITORY:TAG.
type copier func(j job, name string) script.Command

func once(capture string, command script.Command) script.Step {
	return script.Step{Commands: []script.Command{command}, Capture: capture}
}

// each starts a process for each image.
func each(atOnce int, copyOne copier) recipe {
	return func(j job) script.Script {
		step := script.Step{AtOnce: atOnce}
		for _, image := range j.byTag() {
			step.Commands = append(step.Commands, copyOne(j, image.Name()))
		}
		return script.Script{step}
	}
}

func firstThenRest(copyOne copier) recipe {
	return func(j job) script.Script {
		all := each(1, copyOne)(j)[0].Commands
		return script.Script{once("", all[0]), {Commands: all[1:], AtOnce: len(all)}}
	}
}
