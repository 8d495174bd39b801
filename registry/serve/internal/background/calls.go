package background

import (
	"context"
	"sync"
	"time"
)

// Calls lets requests share one call to an upstream, with its result or its
// failure. A request that stops waiting does not end the call.
type Calls[K comparable, V any] struct {
	Pool *Pool
	// JoinFor is how long a call takes new requests. Later ones start another
	// call, so that one connection that hangs does not delay them all.
	JoinFor time.Duration

	mu      sync.Mutex
	running map[K]*call[V]
}

type call[V any] struct {
	started time.Time
	done    chan struct{}
	value   V
	err     error
}

// Do returns the result of the call for key. It starts work unless it can join a call.
func (c *Calls[K, V]) Do(ctx context.Context, key K, work func(context.Context) (V, error)) (value V, err error) {
	current, _ := c.find(key, false)
	if current == nil {
		current, err = c.start(ctx, key, work)
		if err != nil {
			return value, err
		}
	}
	select {
	case <-current.done:
		return current.value, current.err
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

func (c *Calls[K, V]) start(ctx context.Context, key K, work func(context.Context) (V, error)) (*call[V], error) {
	worker, err := c.Pool.Reserve(ctx)
	if err != nil {
		return nil, err
	}
	current, created := c.find(key, true)
	if !created {
		// Another request started the call while this one waited for a worker.
		worker.Release()
		return current, nil
	}
	worker.Go(func(ctx context.Context) {
		defer close(current.done)
		current.value, current.err = work(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.running[key] == current {
			delete(c.running, key)
		}
	})
	return current, nil
}

// find returns the call that a request for key may join. If there is none,
// it adds one if create is set, and else returns nil.
func (c *Calls[K, V]) find(key K, create bool) (found *call[V], created bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if found := c.running[key]; found != nil && time.Since(found.started) < c.JoinFor {
		return found, false
	}
	if !create {
		return nil, false
	}
	if c.running == nil {
		c.running = map[K]*call[V]{}
	}
	c.running[key] = &call[V]{started: time.Now(), done: make(chan struct{})}
	return c.running[key], true
}
