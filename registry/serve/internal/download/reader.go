package download

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/winmirror/winmirror/registry/internal/blob"
)

// A reader is one client's view of a transfer.
type reader struct {
	ctx      context.Context
	transfer *transfer
	request  Request
	// start is where the last Seek went.
	start, position int64

	// own is the client's own download, if the blob cannot be stored.
	own         io.Reader
	ownPosition int64
	closeOwn    func()
}

func (r *reader) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += r.position
	case io.SeekEnd:
		offset += r.request.Descriptor.Size
	}
	r.start, r.position = offset, offset
	return offset, nil
}

func (r *reader) Read(p []byte) (n int, err error) {
	if r.position >= r.request.Descriptor.Size {
		return 0, io.EOF
	}
	if r.own == nil || r.ownPosition != r.position {
		state := r.transfer.wait(r.ctx, r.position)
		switch {
		case state.available > r.position:
			size := min(int64(len(p)), state.available-r.position)
			n, err = state.file.ReadAt(p[:size], r.position)
			r.position += int64(n)
			return n, err
		case !state.done:
			return 0, context.Cause(r.ctx)
		case !errors.Is(state.err, errNotStored):
			return 0, state.err
		}
		// The storage could not take the rest of the blob, so this client downloads it for itself.
		if err := r.openOwn(r.ctx, state); err != nil {
			return 0, err
		}
	}
	n, err = r.own.Read(p)
	r.position += int64(n)
	r.ownPosition = r.position
	return n, err
}

// openOwn starts the client's own download, and waits for its first byte until begin ends.
func (r *reader) openOwn(begin context.Context, state state) error {
	r.dropOwn()
	ctx, cancel := context.WithCancelCause(r.ctx)
	// begin may cancel the download only until this function returns.
	stop := context.AfterFunc(begin, func() { cancel(context.Cause(begin)) })
	defer stop()
	body, err := r.openRest(ctx, state)
	if err != nil {
		cancel(nil)
		return err
	}
	buffered := bufio.NewReader(body)
	r.own = buffered
	r.ownPosition = r.position
	r.closeOwn = func() {
		cancel(nil)
		body.Close()
	}
	_, err = buffered.Peek(1)
	return err
}

// openRest opens the part of the blob that the client has not read yet. For a client that reads
// the whole blob, it verifies all of it, including the part that came from the file.
// A range is not verified, because that would need a download of the whole blob.
func (r *reader) openRest(ctx context.Context, state state) (io.ReadCloser, error) {
	if r.start > 0 {
		return r.request.Own(ctx, r.position)
	}
	sent := r.position
	content := &blob.Content{Descriptor: r.request.Descriptor, Open: func(ctx context.Context, _ int64) (io.ReadCloser, error) {
		rest, err := r.request.Own(ctx, sent)
		if err != nil || sent == 0 {
			return rest, err
		}
		alreadySent := io.NewSectionReader(state.file, 0, sent)
		return struct {
			io.Reader
			io.Closer
		}{io.MultiReader(alreadySent, rest), rest}, nil
	}}
	// The stream opens the content at 0. It hashes the bytes that were already sent, and returns only the rest.
	return content.Stream(ctx, sent), nil
}

func (r *reader) dropOwn() {
	if r.own != nil {
		r.closeOwn()
		r.own = nil
	}
}

func (r *reader) Close() error {
	r.dropOwn()
	r.transfer.release()
	return nil
}
