package blob

import (
	"context"
	"io"
)

const (
	// Large is the size from which a blob is fetched as parallel ranges.
	Large = 16 << 20

	segmentSize = 4 << 20
	// pieceSize is how much of a segment must arrive before it is passed on.
	pieceSize = 256 << 10
	// bufferCount bounds the memory that all downloads together read ahead into.
	bufferCount = 8
)

// Buffers is the memory for reading ahead. Each buffer is made when first used.
type Buffers struct{ free chan []byte }

// NewBuffers returns the buffers for one client.
func NewBuffers() *Buffers {
	b := &Buffers{make(chan []byte, bufferCount)}
	for range bufferCount {
		b.free <- nil
	}
	return b
}

// take returns nil where none is free. No download ever waits for a buffer.
func (b *Buffers) take() []byte {
	select {
	case buffer := <-b.free:
		if buffer == nil {
			buffer = make([]byte, segmentSize)
		}
		return buffer
	default:
		return nil
	}
}

// ranges reads a download in order while it fetches the segments ahead.
// CDNs cap each connection, so several of them are that much faster.
type ranges struct {
	ctx      context.Context
	cancel   context.CancelFunc
	download *Download
	parts    []io.ReadCloser // the first is being read
	next     int64           // the first byte that no part covers
}

func newRanges(ctx context.Context, d *Download, head *span) *ranges {
	r := &ranges{download: d, parts: []io.ReadCloser{head}, next: head.end}
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.extend()
	return r
}

// extend reads ahead into the buffers that are free. With none, and nothing
// left to read, the next bytes come straight from the network.
func (r *ranges) extend() {
	for size := r.download.Descriptor.Size; r.next < size; {
		buffer, length := r.download.Buffers.take(), int64(segmentSize)
		if buffer == nil && len(r.parts) > 0 {
			return
		}
		if buffer == nil {
			length = Large
		}
		part := r.download.span(r.ctx, r.next, min(r.next+length, size))
		r.next = part.end
		if buffer == nil {
			r.parts = append(r.parts, part)
		} else {
			r.parts = append(r.parts, newSegment(part, buffer))
		}
	}
}

func (r *ranges) Read(p []byte) (int, error) {
	for len(r.parts) > 0 {
		n, err := r.parts[0].Read(p)
		if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failed request
			return n, err
		}
		r.parts[0].Close()
		r.parts = r.parts[1:]
		r.extend()
	}
	return 0, io.EOF
}

func (r *ranges) Close() error {
	r.cancel()
	for _, part := range r.parts {
		part.Close()
	}
	r.parts = nil
	return nil
}

// A segment is a span that a goroutine of its own reads into a buffer.
type segment struct {
	buffers *Buffers
	buffer  []byte
	pieces  chan []byte // closed at the end, or once err is set
	piece   []byte
	err     error
}

func newSegment(from *span, buffer []byte) *segment {
	s := &segment{buffers: from.download.Buffers, buffer: buffer, pieces: make(chan []byte, segmentSize/pieceSize), err: io.EOF}
	go func() {
		defer close(s.pieces)
		defer from.Close()
		for rest := buffer[:from.end-from.position]; len(rest) > 0; {
			n, err := io.ReadFull(from, rest[:min(len(rest), pieceSize)])
			if err != nil {
				s.err = err
				return
			}
			s.pieces <- rest[:n]
			rest = rest[n:]
		}
	}()
	return s
}

func (s *segment) Read(p []byte) (int, error) {
	if len(s.piece) == 0 {
		var more bool
		if s.piece, more = <-s.pieces; !more {
			return 0, s.err
		}
	}
	n := copy(p, s.piece)
	s.piece = s.piece[n:]
	return n, nil
}

// Close waits until the goroutine has let go of the buffer.
func (s *segment) Close() error {
	for range s.pieces { //nolint:revive // draining is the point
	}
	s.buffers.free <- s.buffer
	return nil
}
