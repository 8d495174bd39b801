package serve

import (
	"context"
	"sync/atomic"
	"time"
)

const drainPoll = 20 * time.Millisecond

// pulls tracks the requests for manifests and blobs.
type pulls struct {
	draining atomic.Bool
	active   atomic.Int64
	lastEnd  atomic.Pointer[time.Time]
}

// begin counts a request as active until end is called.
func (p *pulls) begin() (end func()) {
	p.active.Add(1)
	return func() {
		p.lastEnd.Store(new(time.Now()))
		p.active.Add(-1)
	}
}

func (p *pulls) idleFor(gap time.Duration) bool {
	if p.active.Load() > 0 {
		return false
	}
	last := p.lastEnd.Load()
	return last == nil || time.Since(*last) >= gap
}

// Drain lets the pulls in progress finish. Call it before [net/http.Server.Shutdown],
// which would refuse a pull's next request although only the mirror has a corrected config.
//
// From then on /healthz and tags get 503, and digests are still served. Drain returns once no
// manifest or blob has been requested or sent for 2 seconds, after 5 minutes, or when ctx ends.
func (s *Server) Drain(ctx context.Context) {
	s.pulls.draining.Store(true)
	ctx, cancel := context.WithTimeout(ctx, s.timeouts.drain)
	defer cancel()
	for ctx.Err() == nil && !s.pulls.idleFor(s.timeouts.pullGap) {
		time.Sleep(drainPoll)
	}
}
