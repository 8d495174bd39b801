package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/sirupsen/logrus"

	"github.com/winmirror/winmirror/manifest"
	"github.com/winmirror/winmirror/registry/internal/blob"
	"github.com/winmirror/winmirror/registry/internal/remote"
	"github.com/winmirror/winmirror/registry/internal/transport"
	"github.com/winmirror/winmirror/registry/serve/internal/background"
	"github.com/winmirror/winmirror/registry/serve/internal/download"
	"github.com/winmirror/winmirror/registry/serve/internal/storage"
)

const tidyInterval = time.Minute

// timeouts are the durations that tests replace.
type timeouts struct {
	// answer bounds the wait for a response to start. containerd gives up after 30 s.
	answer time.Duration
	// stale is how long the mirror waits for the upstream before it uses a stored answer.
	stale time.Duration
	// recall bounds the search for that stored answer. With stale, it stays under 5 s.
	recall time.Duration
	// verified is how long a stored blob is served before it is hashed again.
	verified time.Duration
	// idleStream is how long a client that does not read keeps its own request to the upstream.
	idleStream time.Duration
	// pullGap is the longest time that is expected between two requests of one pull.
	pullGap time.Duration
	// drain bounds [Server.Drain].
	drain time.Duration
}

var defaultTimeouts = timeouts{
	answer:     25 * time.Second,
	stale:      3 * time.Second,
	recall:     time.Second,
	verified:   time.Hour,
	idleStream: 2 * time.Second,
	pullGap:    2 * time.Second,
	drain:      5 * time.Minute,
}

// Server is a pull-through mirror. It expects the paths /v2/, /healthz and /metrics as they are.
type Server struct {
	router   router
	timeouts timeouts
	log      logrus.FieldLogger
	metrics  *metrics
	storage  *storage.Storage
	tasks    *background.Tasks
	pulls    pulls

	upstreams map[string]*upstream
	manifests *manifests
	corrector *corrector
	tags      *tags
	blobs     *blobs
	tagLists  *lru.Cache[string, tagList]
}

// New opens the storage folder and returns a server, which must be closed. It contacts no upstream.
func New(opts Options) (*Server, error) { return newServer(opts, defaultTimeouts) }

func newServer(opts Options, limits timeouts) (*Server, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	opts = opts.withDefaults()
	store, err := storage.Open(opts.Storage, opts.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("opening the storage: %w", err)
	}
	s := &Server{
		router:   newRouter(opts.Upstreams),
		timeouts: limits,
		log:      opts.Log,
		metrics:  newMetrics(store.Size),
		storage:  store,
		tasks:    background.NewTasks(),
		tagLists: newLRU[string, tagList](maxTagLists),
	}
	s.upstreams = newUpstreams(opts, limits, s.tasks, s.metrics)
	s.manifests = &manifests{log: s.log}
	s.corrector = newCorrector(opts, s.manifests, s.metrics)
	s.tags = &tags{
		manifests: s.manifests,
		corrector: s.corrector,
		refresh:   opts.Refresh,
		timeouts:  limits,
		log:       s.log,
	}
	s.blobs = &blobs{
		storage:    store,
		downloads:  download.NewGroup(store, s.tasks, limits.verified, s.log),
		timeouts:   limits,
		log:        s.log,
		restricted: opts.restrictsAccess(),
	}
	// The pool is new, so reserving its worker cannot fail.
	worker, _ := s.tasks.NewPool(1).Reserve(context.Background())
	worker.Go(s.tidy)
	return s, nil
}

// SetRewrite replaces Options.Rewrite, for example after a node has joined. The next pull of
// each tag uses the new rules, and the digests that were handed out stay valid.
func (s *Server) SetRewrite(rules manifest.Options) error { return s.corrector.setRules(rules) }

func newLRU[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // it only refuses a size below 1
	return cache
}

func (s *Server) tidy(ctx context.Context) {
	for {
		select {
		case <-time.After(tidyInterval):
		case <-ctx.Done():
			return
		}
		if err := s.storage.Tidy(); err != nil {
			s.log.WithError(err).Warn("the storage could not be checked")
		}
	}
}

// Close stops the downloads and other background work, and waits for them.
// Pulls that depend on them fail, so call [Server.Drain] and [http.Server.Shutdown] first.
func (s *Server) Close() {
	s.tasks.Stop()
	for _, u := range s.upstreams {
		u.close()
	}
	s.storage.Close()
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	started := time.Now()
	out := &response{ResponseWriter: w, status: http.StatusOK}
	// This header tells an audit that this mirror takes no writes.
	w.Header().Set(remote.ServeHeader, "1")
	req, err := s.router.parse(r.Method, r.URL)
	if err == nil {
		err = s.answer(out, r, req)
	}
	clientLeft := r.Context().Err() != nil
	switch {
	case err != nil && clientLeft:
		out.WriteHeader(statusClientGone)
	case err != nil:
		out.writeError(r, errorFor(req.kind, err))
	case out.err != nil && clientLeft:
		// The client got another status, and then left during the body. Only the log and the metrics see this one.
		out.status = statusClientGone
	}
	s.metrics.count(req.kind, out.status, out.origin)
	s.logRequest(r, req, out, errors.Join(err, out.err), time.Since(started))
	if out.err != nil {
		// Break the connection, so that the client does not mistake a part of the body for all of it.
		panic(http.ErrAbortHandler)
	}
}

// answer writes the response, unless it returns an error.
func (s *Server) answer(w *response, r *http.Request, req request) (err error) {
	if s.pulls.draining.Load() && (req.kind == healthRequest || req.tag != "") {
		return errStopping
	}
	switch req.kind { //nolint:exhaustive // the others are below
	case manifestRequest, blobRequest:
		endPull := s.pulls.begin()
		defer endPull()
	case healthRequest:
		if err := s.storage.CheckWritable(); err != nil {
			return fmt.Errorf("%w: %w", errUnhealthy, err)
		}
		w.writeBytes(r, "text/plain", []byte("ok\n"))
		return nil
	case metricsRequest:
		s.metrics.handler.ServeHTTP(w, r)
		return nil
	}
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	if req.kind == pingRequest {
		w.writeBytes(r, "application/json", []byte("{}"))
		return nil
	}
	if req.namespace != "" {
		w.Header().Set("OCI-Namespace", req.namespace)
	}
	// begin bounds the time until the response starts. Sending a large body may take much longer.
	begin, cancel := context.WithTimeoutCause(r.Context(), s.timeouts.answer, errNoAnswer)
	defer cancel()
	repo := s.repository(begin, req.host, req.repository)
	switch req.kind { //nolint:exhaustive // the others are above
	case manifestRequest:
		err = s.serveManifest(begin, w, r, repo, req)
	case blobRequest:
		err = s.serveBlob(begin, w, r, repo, req.digest)
	case tagListRequest:
		err = s.serveTagList(begin, w, r, repo, req)
	case referrersRequest:
		err = serveReferrers(begin, w, r, repo, req)
	}
	if errors.Is(err, storage.ErrDamaged) {
		s.corrector.forget()
	}
	return repo.explain(err)
}

func (s *Server) serveManifest(ctx context.Context, w *response, r *http.Request, repo repository, req request) (err error) {
	var found resolved
	if req.tag != "" {
		found, err = s.tags.resolve(ctx, repo, req.tag)
	} else {
		notRestored := s.corrector.restore(ctx, repo, keptFile{storage.Manifest, req.digest})
		found.manifest, found.from, err = s.manifests.get(ctx, repo, req.digest)
		err = explainLoss(err, notRestored)
	}
	if err != nil {
		return err
	}
	w.origin = found.from
	w.setDigest(found.manifest.Digest)
	w.writeBytes(r, string(found.manifest.MediaType), found.manifest.Data)
	return nil
}

func (s *Server) serveBlob(begin context.Context, w *response, r *http.Request, repo repository, digest v1.Hash) error {
	notRestored := s.corrector.restore(begin, repo, keptFile{storage.Listed, digest})
	err := s.blobs.serve(begin, w, r, repo, digest)
	return explainLoss(err, notRestored)
}

// explainLoss chooses the error for a request that failed. If a file of a corrected image was lost
// and could not be made again, that is the reason. The upstream never had the file, so its 404 would mislead.
func explainLoss(err, notRestored error) error {
	if err != nil && notRestored != nil {
		return notRestored
	}
	return err
}

// maxLoggedPath is more than any valid request needs.
const maxLoggedPath = 1024

func (s *Server) logRequest(r *http.Request, req request, w *response, err error, took time.Duration) {
	fields := logrus.Fields{
		"method":  r.Method,
		"path":    r.URL.Path[:min(len(r.URL.Path), maxLoggedPath)],
		"status":  w.status,
		"bytes":   w.written,
		"seconds": took.Round(time.Millisecond).Seconds(),
		"client":  r.RemoteAddr,
	}
	optional := map[string]string{"upstream": req.host, "from": string(w.origin), "digest": w.Header().Get(digestHeader)}
	for key, value := range optional {
		if value != "" {
			fields[key] = value
		}
	}
	if err != nil {
		fields[logrus.ErrorKey] = err.Error()
	}
	entry := s.log.WithFields(fields)
	failed := w.status >= http.StatusInternalServerError || w.status == http.StatusTooManyRequests
	sourceBrokeOff := errors.As(w.err, new(*blob.ReadError)) && r.Context().Err() == nil
	switch {
	case errors.Is(err, errUnhealthy):
		entry.Warn("request")
	case req.kind == healthRequest || req.kind == metricsRequest:
		entry.Debug("request")
	case failed, sourceBrokeOff, errors.Is(err, transport.ErrLoginRejected):
		entry.Warn("request")
	default:
		entry.Info("request")
	}
}
