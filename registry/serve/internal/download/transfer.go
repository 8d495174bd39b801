package download

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/winmirror/winmirror/registry/internal/blob"
)

// A transfer is a file that becomes readable from its start, as it is downloaded or verified.
type transfer struct {
	// users counts the readers and the goroutine that fills the file. The last of them closes the file.
	users atomic.Int64

	mu      sync.Mutex
	state   state
	changed chan struct{} // closed and replaced at each update
}

type state struct {
	file interface {
		io.ReaderAt
		io.Closer
	}
	stored    bool  // the file was in the storage already
	available int64 // the bytes that readers may have
	done      bool
	err       error
}

func newTransfer() *transfer {
	t := &transfer{changed: make(chan struct{})}
	t.users.Store(1)
	return t
}

func (t *transfer) release() {
	if t.users.Add(-1) == 0 && t.state.file != nil {
		t.state.file.Close()
	}
}

func (t *transfer) update(change func(*state)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.state)
	close(t.changed)
	t.changed = make(chan struct{})
}

// finish ends the transfer. Unless there is an error, it makes the last bytes available.
func (t *transfer) finish(size int64, err error) {
	t.update(func(s *state) {
		s.done, s.err = true, err
		if err == nil {
			s.available = size
		}
	})
}

// wait returns once the byte at position is available, or the transfer or ctx has ended.
func (t *transfer) wait(ctx context.Context, position int64) state {
	for {
		t.mu.Lock()
		current, changed := t.state, t.changed
		t.mu.Unlock()
		if current.available > position || current.done || ctx.Err() != nil {
			return current
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// copy writes the content to w, and makes it available as it goes. It leaves the last write to finish.
func (t *transfer) copy(ctx context.Context, w io.Writer, content *blob.Content) error {
	stream := content.Stream(ctx, 0)
	defer stream.Close()
	buffer := make([]byte, min(bufferSize, content.Descriptor.Size))
	for ctx.Err() == nil {
		n, err := stream.Read(buffer)
		last := err == io.EOF //nolint:errorlint // a wrapped EOF is a failed request
		if err != nil && !last {
			return err
		}
		if _, err := w.Write(buffer[:n]); err != nil {
			return fmt.Errorf("%w: %w", errNotStored, err)
		}
		if last {
			return nil
		}
		t.update(func(s *state) { s.available += int64(n) })
	}
	return context.Cause(ctx)
}
