package blob

import (
	"context"
	"io"
	"time"
)

const (
	// Large is the size from which a blob may be fetched as parallel ranges.
	Large = 16 << 20

	segmentSize = 4 << 20
	// pieceSize is how much of a segment must arrive before it is passed on.
	pieceSize = 256 << 10
	// bufferCount bounds the memory that all downloads together read ahead into.
	bufferCount = 8

	// A stream is slow if gaugeOver of waiting brings less than quickBytes:
	// about 50 MB/s, which is as much as the buffers can beat on a long link.
	gaugeOver  = 100 * time.Millisecond
	quickBytes = 5 << 20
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

// ranges reads a download in order. It is one stream for as long as that is
// quick, and otherwise fetches the segments ahead side by side: CDNs cap each
// connection, so several of them are that much faster.
type ranges struct {
	ctx      context.Context
	cancel   context.CancelFunc
	download *Download
	parts    []io.ReadCloser // the first is being read
	next     int64           // the first byte that no part covers

	// stream is the only part, while one reaches to the end of the blob.
	stream *span
	// What it has delivered lately, and how long we waited for that.
	delivered int
	waited    time.Duration
}

func newRanges(ctx context.Context, d *Download, head *span) *ranges {
	r := &ranges{download: d, parts: []io.ReadCloser{head}, next: head.end, stream: head}
	r.ctx, r.cancel = context.WithCancel(ctx)
	return r
}

func (r *ranges) Read(p []byte) (int, error) {
	for len(r.parts) > 0 {
		started := time.Now()
		n, err := r.parts[0].Read(p)
		if err == nil && r.stream != nil {
			r.gauge(n, time.Since(started))
		}
		if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failed request
			return n, err
		}
		r.parts[0].Close()
		r.parts = r.parts[1:]
		r.extend()
	}
	return 0, io.EOF
}

// gauge cuts a slow stream short at the end of its segment, if there is a
// buffer to read on into. Time spent on the target is no part of waited.
func (r *ranges) gauge(n int, waited time.Duration) {
	r.delivered, r.waited = r.delivered+n, r.waited+waited
	if r.waited < gaugeOver {
		return
	}
	slow := r.delivered < quickBytes
	r.delivered, r.waited = 0, 0
	if end := (r.stream.position/segmentSize + 1) * segmentSize; slow && end < r.next && r.readAhead(end) {
		r.stream.end, r.stream = end, nil
		r.extend()
	}
}

// readAhead adds the segment that starts at from, if a buffer is free.
func (r *ranges) readAhead(from int64) bool {
	buffer := r.download.Buffers.take()
	if buffer != nil {
		r.next = min(from+segmentSize, r.download.Descriptor.Size)
		r.parts = append(r.parts, newSegment(r.download.span(r.ctx, from, r.next), buffer))
	}
	return buffer != nil
}

// extend reads ahead into the buffers that are free. With none, and nothing
// left to read, it is back to one stream.
func (r *ranges) extend() {
	size := r.download.Descriptor.Size
	for r.next < size && r.readAhead(r.next) {
	}
	if r.next < size && len(r.parts) == 0 {
		r.stream = r.download.span(r.ctx, r.next, size)
		r.parts, r.next = []io.ReadCloser{r.stream}, size
	}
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
