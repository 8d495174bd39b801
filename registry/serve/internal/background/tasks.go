// Package background runs work that outlives the request which started it. The
// amount of it is bounded, and all of it can be stopped.
package background

import (
	"context"
	"errors"
	"sync"
)

// ErrStopped is the error of work that [Tasks.Stop] ended or prevented.
var ErrStopped = errors.New("the mirror is stopping")

// Tasks is all the background work of one server.
type Tasks struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	// mu makes sure that no work is added to running once Stop has begun to wait.
	mu      sync.Mutex
	running sync.WaitGroup
}

// NewTasks returns an empty set of tasks.
func NewTasks() *Tasks {
	t := &Tasks{}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	return t
}

// Stop cancels all work, and waits for it to end.
func (t *Tasks) Stop() {
	t.mu.Lock()
	t.cancel(ErrStopped)
	t.mu.Unlock()
	t.running.Wait()
}

// Pool bounds one kind of work.
type Pool struct {
	tasks *Tasks
	slots chan struct{}
}

// NewPool returns a pool with that number of workers.
func (t *Tasks) NewPool(workers int) *Pool { return &Pool{t, make(chan struct{}, workers)} }

// Worker is a place in a pool. Exactly one of its methods must be called.
type Worker struct{ pool *Pool }

// Reserve waits for a free worker.
func (p *Pool) Reserve(ctx context.Context) (Worker, error) {
	if ctx.Err() != nil {
		return Worker{}, context.Cause(ctx)
	}
	select {
	case p.slots <- struct{}{}:
	case <-ctx.Done():
		return Worker{}, context.Cause(ctx)
	}
	p.tasks.mu.Lock()
	defer p.tasks.mu.Unlock()
	if p.tasks.ctx.Err() != nil {
		<-p.slots
		return Worker{}, ErrStopped
	}
	p.tasks.running.Add(1)
	return Worker{p}, nil
}

// Go runs work in a goroutine. Its context ends with [Tasks.Stop].
func (w Worker) Go(work func(context.Context)) {
	go func() {
		defer w.Release()
		work(w.pool.tasks.ctx)
	}()
}

// Release gives the worker back unused.
func (w Worker) Release() {
	<-w.pool.slots
	w.pool.tasks.running.Done()
}
