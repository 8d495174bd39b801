// Package flight lets many goroutines share one piece of work.
package flight

import (
	"context"
	"sync"
)

// maxTurns is how many callers may fail one after another before the rest try
// side by side. It bounds the time that hopeless work can hold them up.
const maxTurns = 3

// Group does the work for each key once. A success is remembered. A failure is
// its caller's alone, since it may be that caller's source or context that
// failed: the next caller takes a turn of its own.
type Group[K comparable, V any] struct {
	mu    sync.Mutex
	calls map[K]*call[V]
}

type call[V any] struct {
	running  chan struct{} // closed when the turn ends; nil between turns
	failures int
	done     bool
	value    V
}

// Do returns the value for key, and whether this call's work produced it.
func (g *Group[K, V]) Do(ctx context.Context, key K, work func() (V, error)) (value V, own bool, err error) {
	for {
		g.mu.Lock()
		c := g.call(key)
		switch running := c.running; {
		case c.done:
			g.mu.Unlock()
			return c.value, false, nil
		case running == nil || c.failures >= maxTurns:
			value, err := g.run(c, work)
			return value, true, err
		default:
			g.mu.Unlock()
			select {
			case <-running:
			case <-ctx.Done():
				return value, false, context.Cause(ctx)
			}
		}
	}
}

// run is entered with the lock held, and releases it.
func (g *Group[K, V]) run(c *call[V], work func() (V, error)) (V, error) {
	turn := make(chan struct{})
	c.running = turn
	g.mu.Unlock()

	value, err := work()

	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil {
		c.failures++
	} else if !c.done {
		c.done, c.value = true, value
	}
	c.running = nil
	close(turn)
	return value, err
}

// Offer gives key a value, unless it has one.
func (g *Group[K, V]) Offer(key K, value V) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c := g.call(key); !c.done {
		c.done, c.value = true, value
	}
}

func (g *Group[K, V]) call(key K) *call[V] {
	if g.calls[key] == nil {
		if g.calls == nil {
			g.calls = map[K]*call[V]{}
		}
		g.calls[key] = &call[V]{}
	}
	return g.calls[key]
}
