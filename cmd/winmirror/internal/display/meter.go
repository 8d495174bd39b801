package display

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/winmirror/winmirror/registry"
)

const (
	// A smaller blob is gone before its bar could be read.
	smallestBar = 1 << 20
	mostBars    = 12
	// reportEvery paces the plain lines that stand in for bars in a log.
	reportEvery = 10 * time.Second
)

// Meter shows the blobs on their way: as bars on a terminal, and as a line now
// and then elsewhere.
type Meter struct {
	console *Console
	started time.Time

	blobs, total, moved, barCount atomic.Int64

	bars    *mpb.Progress // nil off a terminal
	plain   io.Writer     // the console's writer, while the bars have replaced it
	stop    chan struct{}
	ticking sync.WaitGroup
}

// Meter starts to show progress. Its Stop must be called.
func (c *Console) Meter() *Meter { return c.meter(isTerminal(c.out)) }

func (c *Console) meter(terminal bool) *Meter {
	m := &Meter{console: c, started: time.Now(), stop: make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.quiet:
	case terminal:
		m.bars = mpb.New(mpb.WithOutput(c.out), mpb.WithAutoRefresh())
		m.plain, c.out = c.out, m.bars
	default:
		m.ticking.Go(m.report)
	}
	return m
}

func (m *Meter) report() {
	ticker := time.NewTicker(reportEvery)
	defer ticker.Stop()
	for {
		select {
		case <-m.stop:
			return
		case <-ticker.C:
			if moved, total := m.moved.Load(), m.total.Load(); moved > 0 && moved < total {
				rate := float64(moved) / time.Since(m.started).Seconds()
				left := time.Duration(float64(total-moved)/rate) * time.Second
				m.console.note(fmt.Sprintf("Copied %s of %s at %s/s, %s left", size(moved), size(total), size(int64(rate)), left))
			}
		}
	}
}

func size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// Blob is for registry.Events.
func (m *Meter) Blob(desc v1.Descriptor) registry.Progress {
	m.blobs.Add(1)
	m.total.Add(desc.Size)
	g := &gauge{meter: m}
	if m.bars != nil && desc.Size >= smallestBar && m.barCount.Load() < mostBars {
		m.barCount.Add(1)
		// Add fails, where AddBar would panic, once the terminal has gone. The copy goes on.
		g.bar, _ = m.bars.Add(desc.Size, mpb.BarStyle().Build(), mpb.BarRemoveOnComplete(),
			mpb.PrependDecorators(decor.Name(shortDigest(desc.Digest)+" ")),
			mpb.AppendDecorators(
				decor.Counters(decor.SizeB1000(0), "% .1f / % .1f", decor.WCSyncSpace),
				decor.AverageSpeed(decor.SizeB1000(0), "% .1f", decor.WCSyncSpace),
				decor.AverageETA(decor.ET_STYLE_GO, decor.WCSyncSpace), decor.Name(" left"),
			))
	}
	return g
}

// Stop takes the bars down, and sums up what moved.
func (m *Meter) Stop() string {
	close(m.stop)
	m.ticking.Wait()
	if m.bars != nil {
		m.console.mu.Lock()
		defer m.console.mu.Unlock()
		// mpb holds lines back until it next draws, and drops them if it is
		// stopped first. An unseen bar makes it draw once more.
		if last, err := m.bars.Add(1, nil, mpb.BarRemoveOnComplete()); err == nil {
			last.Increment()
		}
		m.bars.Wait()
		m.console.out = m.plain
	}
	return fmt.Sprintf("%s, %s, %.1fs", count(int(m.blobs.Load()), "blob"), size(m.moved.Load()), time.Since(m.started).Seconds())
}

// A gauge follows one blob.
type gauge struct {
	meter    *Meter
	bar      *mpb.Bar
	position int64
}

func (g *gauge) Reached(position int64) {
	g.meter.moved.Add(position - g.position)
	if g.position = position; g.bar != nil {
		g.bar.SetCurrent(position)
	}
}

func (g *gauge) Ended() {
	if g.bar != nil {
		g.bar.Abort(true) // of no effect on a full one
		g.meter.barCount.Add(-1)
	}
}
