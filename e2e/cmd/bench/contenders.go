package main

import "slices"

// A tool is the name of a program.
type tool string

const (
	winmirror tool = "winmirror"
	crane     tool = "crane"
	oras      tool = "oras"
	regctl    tool = "regctl"
	regsync   tool = "regsync"
	skopeo    tool = "skopeo"
)

var peers = []tool{crane, oras, regctl, regsync, skopeo}

// A contender is one way to use one tool.
type contender struct {
	tool tool
	// tuning says how it differs from the defaults. What plain HTTP takes is no tuning.
	tuning string
	recipe recipe
}

func (c contender) String() string {
	if c.tuning == "" {
		return string(c.tool)
	}
	return string(c.tool) + ", " + c.tuning
}

var cloners = []contender{
	{winmirror, "", each(1, winmirrorCopy("--map", "20348=22000"))},
	{crane, "", craneClone},
	{regctl, "", regctlClone(regclientDefault)},
	{regctl, "reqConcurrent 32", regctlClone(32)},
}

// regsync and regctl are one library, so each runs only the work it is meant for.
var copiers = []contender{
	{winmirror, "", each(1, winmirrorCopy())},
	{crane, "", each(1, craneCopy())},
	{crane, "--jobs 32", each(1, craneCopy("--jobs", "32"))},
	{oras, "", each(1, orasCopy())},
	{oras, "--concurrency 32", each(1, orasCopy("--concurrency", "32"))},
	{regctl, "", each(1, regctlCopy(regclientDefault))},
	{regctl, "reqConcurrent 32", each(1, regctlCopy(32))},
	{skopeo, "", each(1, skopeoCopy())},
	{skopeo, "--image-parallel-copies 32", each(1, skopeoCopy("--image-parallel-copies", "32"))},
}

var syncers = []contender{
	{winmirror, "", winmirrorSync()},
	{crane, "", each(1, craneCopy())},
	{crane, "--all-tags --jobs 32, 10 at once", craneRepositories},
	{oras, "", each(1, orasCopy())},
	{oras, "--concurrency 32, 10 at once", each(10, orasCopy("--concurrency", "32"))},
	{regsync, "", regsyncOnce(0, regclientDefault)},
	// Ten at a time send each base once to a repository, which suits a first
	// copy. All at once suits a re-run.
	{regsync, "parallel 10, reqConcurrent 32", regsyncOnce(10, 32)},
	{regsync, "parallel 30, reqConcurrent 32", regsyncOnce(30, 32)},
	{skopeo, "", each(1, skopeoCopy())},
	// skopeo remembers where it put a blob, so after one image the rest mount the bases.
	{skopeo, "--image-parallel-copies 32, one and then 29 at once", firstThenRest(skopeoCopy("--image-parallel-copies", "32"))},
}

var correctors = []contender{{winmirror, "", winmirrorSync("--for", "win11")}}

// tunedOnly drops the peers' defaults.
func tunedOnly(contenders []contender) []contender {
	return slices.DeleteFunc(slices.Clone(contenders), func(c contender) bool { return c.tool != winmirror && c.tuning == "" })
}
