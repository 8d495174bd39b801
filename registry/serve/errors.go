package serve

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"time"

	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/internal/transport"
	"github.com/winmirror/winmirror/registry/serve/internal/background"
)

// statusClientGone is logged, as nginx does, for a client that left before the end of its answer.
const statusClientGone = 499

// An apiError is an error as a client gets it. The message has no details,
// because those can name logins and paths. The log has them.
type apiError struct {
	status        int
	code, message string
	retryAt       time.Time
}

func (e *apiError) Error() string { return e.message }

func newError(status int, code, message string) *apiError {
	return &apiError{status: status, code: code, message: message}
}

var (
	errReadOnly  = newError(http.StatusMethodNotAllowed, "UNSUPPORTED", "this mirror can only be pulled from")
	errNoRoute   = newError(http.StatusNotFound, "UNSUPPORTED", "this mirror has no such route")
	errBadQuery  = newError(http.StatusBadRequest, "UNSUPPORTED", "the query is invalid")
	errBadName   = newError(http.StatusBadRequest, "NAME_INVALID", "the repository name is invalid")
	errBadDigest = newError(http.StatusBadRequest, "DIGEST_INVALID", "the digest is invalid")
	errNotListed = newError(http.StatusNotFound, "NAME_UNKNOWN", "the repository is not under an upstream of this mirror")

	errNameUnknown     = newError(http.StatusNotFound, "NAME_UNKNOWN", "the upstream has no such repository")
	errManifestUnknown = newError(http.StatusNotFound, "MANIFEST_UNKNOWN", "the upstream has no such manifest")
	errBlobUnknown     = newError(http.StatusNotFound, "BLOB_UNKNOWN", "the upstream has no such blob")
	// A 401 would make containerd send the pod's pull secret to the mirror.
	errDenied = newError(http.StatusForbidden, "DENIED", "the upstream denies this mirror access; the repository may be private or may not exist")

	// The OCI specification has no codes for these errors, so they have those of the distribution registry.
	errUpstream  = newError(http.StatusBadGateway, "UNAVAILABLE", "the upstream failed; the mirror's log has the reason")
	errNoAnswer  = newError(http.StatusGatewayTimeout, "UNAVAILABLE", "the upstream did not answer in time")
	errStopping  = newError(http.StatusServiceUnavailable, "UNAVAILABLE", "the mirror is stopping")
	errUnhealthy = newError(http.StatusServiceUnavailable, "UNAVAILABLE", "the mirror cannot write to its storage; its log has the reason")
	errStorage   = newError(http.StatusInternalServerError, "UNKNOWN", "the mirror's storage failed; its log has the reason")
)

func rateLimited(until time.Time) *apiError {
	return &apiError{http.StatusTooManyRequests, "TOOMANYREQUESTS", "the upstream limits this mirror's requests", until}
}

// errorFor returns what to tell the client.
func errorFor(kind requestKind, err error) *apiError {
	var (
		known  *apiError
		status *transport.StatusError
	)
	switch {
	case errors.As(err, &status) && status.Status == http.StatusTooManyRequests:
		return rateLimited(status.RetryAt)
	case errors.As(err, &known):
		return known
	case errors.Is(err, background.ErrStopped):
		return errStopping
	case errors.Is(err, store.ErrNotFound) && kind == manifestRequest:
		return errManifestUnknown
	case errors.Is(err, store.ErrNotFound) && kind == blobRequest:
		return errBlobUnknown
	case errors.Is(err, store.ErrNotFound):
		return errNameUnknown
	case isDenied(err):
		return errDenied
	case errors.As(err, new(*fs.PathError)), errors.As(err, new(*os.LinkError)):
		return errStorage
	}
	return errUpstream
}

func isDenied(err error) bool {
	return transport.HasStatus(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusPreconditionFailed) || errors.Is(err, transport.ErrLoginRejected)
}
