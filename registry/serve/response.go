package serve

import (
	"encoding/json"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const digestHeader = "Docker-Content-Digest"

// A client that takes less than sendChunk bytes in sendTimeout is disconnected.
const (
	sendChunk   = 1 << 20
	sendTimeout = 5 * time.Minute
)

// An origin says where an answer came from.
type origin string

const (
	fromStorage  origin = "storage"
	fromUpstream origin = "upstream"
	// fromStale is the storage, used because the upstream could not be asked.
	fromStale origin = "stale"
)

// A response records what was sent, for the log and the metrics.
type response struct {
	http.ResponseWriter
	status  int
	written int64
	origin  origin
	// err is why a body was cut short.
	err error
}

func (w *response) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) extendDeadline() {
	// The error is ignored, because not every HTTP server supports deadlines.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(sendTimeout))
}

func (w *response) Write(p []byte) (int, error) {
	w.extendDeadline()
	n, err := w.ResponseWriter.Write(p)
	w.written += int64(n)
	return n, err
}

// ReadFrom sends the headers at once, because the content may still be downloading.
// It passes a stored file to net/http unwrapped, so that net/http can use sendfile.
func (w *response) ReadFrom(content io.Reader) (int64, error) {
	// http.ServeContent always passes a LimitedReader.
	limited, ok := content.(*io.LimitedReader)
	if !ok {
		// The struct hides this method from io.Copy, which would otherwise call it again.
		return io.Copy(struct{ io.Writer }{w}, content)
	}
	before := w.written
	_ = http.NewResponseController(w.ResponseWriter).Flush() // if this fails, so does the copy below
	for limited.N > 0 && w.err == nil {
		w.extendDeadline()
		var n int64
		n, w.err = io.CopyN(w.ResponseWriter, limited.R, min(limited.N, sendChunk))
		w.written += n
		limited.N -= n
	}
	return w.written - before, w.err
}

func (w *response) setDigest(digest v1.Hash) {
	w.Header().Set(digestHeader, digest.String())
	w.Header().Set("ETag", `"`+digest.String()+`"`)
}

func (w *response) writeBytes(r *http.Request, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	if r.Method != http.MethodHead {
		_, _ = w.Write(body) // an error only means that the client has left
	}
}

func writeJSON[T any](w *response, r *http.Request, contentType string, doc T) error {
	body, err := json.Marshal(doc)
	if err == nil {
		w.writeBytes(r, contentType, body)
	}
	return err
}

// writeBlob answers with the blob, or with one range of it.
func (w *response) writeBlob(r *http.Request, digest v1.Hash, content io.ReadSeeker) {
	if strings.Contains(r.Header.Get("Range"), ",") {
		// HTTP lets a server answer with the whole blob, and no container client asks for several ranges.
		r = r.Clone(r.Context())
		r.Header.Del("Range")
	}
	w.setDigest(digest)
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, "", time.Time{}, content)
}

func (w *response) writeError(r *http.Request, e *apiError) {
	type entry struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	if e == errReadOnly {
		w.Header().Set("Allow", "GET, HEAD")
	}
	if wait := time.Until(e.retryAt); wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.status)
	if r.Method != http.MethodHead {
		body := map[string][]entry{"errors": {{e.code, e.message}}}
		_ = json.NewEncoder(w).Encode(body) // an error only means that the client has left
	}
}
