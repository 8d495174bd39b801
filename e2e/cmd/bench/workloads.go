package main

import (
	"time"

	"github.com/winmirror/winmirror/e2e/internal/lab"
	"github.com/winmirror/winmirror/e2e/internal/sample"
)

// distance is what is added to each request, at both registries.
const distance = 50 * time.Millisecond

// A workload is images to move, the network between, and who competes.
type workload struct {
	name, title string
	images      func(scale) []sample.Named
	// contenders has winmirror first.
	contenders []contender
	verify     func(*lab.Registry, sample.Named) error
	delay      time.Duration
	// rate caps each stream from the source, in bytes a second.
	rate int64
	// rerun also times a second run, on the target and home that the first left.
	rerun bool
	// once is for work that is long, and measured for memory or growth.
	once bool
}

const rerunSuffix = "-rerun"

func (w workload) names() []string {
	if w.rerun {
		return []string{w.name, w.name + rerunSuffix}
	}
	return []string{w.name}
}

var workloads = []workload{
	{name: "pause-clone", title: "Pause, copied and cloned", images: pause, contenders: cloners, verify: cloned, delay: distance, rerun: true},
	{name: "pause-mirror", title: "Pause, plain mirror", images: pause, contenders: copiers, verify: mirrored, delay: distance},
	{name: "fleet-mirror", title: "Fleet, plain mirror", images: fleet, contenders: syncers, verify: mirrored, delay: distance, rerun: true},
	{name: "throttled", title: "One 200 MB layer, source capped at 10 MB/s a stream", images: throttled, contenders: tunedOnly(copiers), verify: mirrored, delay: distance, rate: 10 * mb},
	{name: "pause-nodelay", title: "Pause, plain mirror, no added delay", images: pause, contenders: copiers, verify: mirrored},
	{name: "fleet-nodelay", title: "Fleet, plain mirror, no added delay", images: fleet, contenders: syncers, verify: mirrored},
	{name: "memory-one", title: "One 2 GiB layer", images: largeLayers(1, 2048*mib), contenders: copiers[:1], verify: mirrored, delay: distance, once: true},
	{name: "memory-eight", title: "Eight 256 MiB layers at once", images: largeLayers(8, 256*mib), contenders: copiers[:1], verify: mirrored, delay: distance, once: true},
	{name: "sync-100", title: "100 small images, for Windows 11", images: smallImages(100), contenders: correctors, verify: cloned, delay: distance, once: true},
	{name: "sync-1000", title: "1,000 small images, for Windows 11", images: smallImages(1000), contenders: correctors, verify: cloned, delay: distance, once: true},
}

func (w workload) sourceFaults() []lab.Fault {
	if w.rate == 0 {
		return w.targetFaults()
	}
	return append(w.targetFaults(), lab.Throttle(w.rate))
}

func (w workload) targetFaults() []lab.Fault { return []lab.Fault{lab.Delay(w.delay)} }
