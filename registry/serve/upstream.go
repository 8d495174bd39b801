package serve

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/sirupsen/logrus"

	"github.com/winmirror/winmirror/registry/internal/remote"
	"github.com/winmirror/winmirror/registry/internal/store"
	"github.com/winmirror/winmirror/registry/internal/transport"
	"github.com/winmirror/winmirror/registry/serve/internal/background"
)

// maxCalls bounds the calls in progress to one upstream, apart from downloads.
const maxCalls = 256

// retryWarningInterval keeps an outage from flooding the log.
const retryWarningInterval = 10 * time.Second

// An upstream is one registry that is mirrored.
type upstream struct {
	host string
	// A repository without a login is read with clients that cannot log in. Otherwise a login that
	// was just added or removed could fetch private content, which would be stored as public.
	anonymous, loggedIn clients
	// alwaysLogsIn is set for a fixed login or a client certificate. Otherwise the keychain decides, if there is one.
	alwaysLogsIn, hasKeychain bool
	// hadLogin is the keychain's last answer.
	hadLogin atomic.Bool

	timeouts      timeouts
	bytes, errors prometheus.Counter
	lastRetry     atomic.Pointer[retry]
	lastWarning   atomic.Pointer[time.Time]
	log           logrus.FieldLogger

	// Requests for the same thing share one call. The keys are REPOSITORY, REPOSITORY:TAG and REPOSITORY@DIGEST.
	tagCalls                 background.Calls[string, resolved]
	manifestCalls, blobCalls background.Calls[string, v1.Descriptor]
	tagListCalls             background.Calls[string, []string]
	referrersCalls           background.Calls[string, []v1.Descriptor]
}

// Each of the clients has its own connections and read-ahead memory. So a long
// download delays no tag, and a node that reads slowly delays no shared download.
type clients struct {
	// metadata reads tags, manifests and configs.
	metadata *remote.Client
	// downloads reads a blob into the storage, for all who ask for it.
	downloads *remote.Client
	// streams reads a blob for one request, if the blob cannot be stored.
	streams *remote.Client
}

func newClients(config transport.Config) clients {
	configure := func(string) transport.Config { return config }
	return clients{remote.NewClient(configure), remote.NewClient(configure), remote.NewClient(configure)}
}

func (c clients) close() {
	c.metadata.Close()
	c.downloads.Close()
	c.streams.Close()
}

type retry struct {
	at     time.Time
	reason error
}

// newUpstreams returns the upstreams by host. Entries that differ only in their prefix share one.
func newUpstreams(opts Options, limits timeouts, tasks *background.Tasks, m *metrics) map[string]*upstream {
	upstreams := map[string]*upstream{}
	shared := transport.NewShared()
	for _, listed := range opts.Upstreams {
		host := canonicalHost(listed.Registry())
		if upstreams[host] != nil {
			continue
		}
		u := &upstream{
			host:     host,
			timeouts: limits,
			log:      opts.Log.WithField("upstream", host),
			bytes:    m.upstreamBytes.WithLabelValues(host),
			errors:   m.upstreamErrors.WithLabelValues(host),
		}
		u.setUpClients(opts, transport.Connection(opts.Registries[listed.Registry()]), shared)
		u.setUpCalls(tasks)
		upstreams[host] = u
	}
	return upstreams
}

func (u *upstream) setUpClients(opts Options, connection transport.Connection, shared *transport.Shared) {
	config := transport.Config{
		Keychain:    opts.Keychain,
		Concurrency: opts.Concurrency,
		Stall:       opts.StallTimeout,
		Log:         opts.Log,
		Waiting:     u.retrying,
		Warn:        func(message string) { opts.Log.Warn(message) },
		Shared:      shared,
	}
	u.anonymous = newClients(config.With(connection, transport.Connection{Auth: authn.Anonymous}))

	hasFixedLogin := connection.Auth != nil && connection.Auth != authn.Anonymous
	u.alwaysLogsIn = hasFixedLogin || connection.Certificate != nil
	u.hasKeychain = connection.Auth == nil && opts.Keychain != nil
	// Without a login or a keychain, the transport would read Docker's config.
	if connection.Auth == nil && opts.Keychain == nil {
		connection.Auth = authn.Anonymous
	}
	u.loggedIn = newClients(config.With(connection, transport.Connection{}))
}

func (u *upstream) setUpCalls(tasks *background.Tasks) {
	// A call for a tag waits for calls for manifests. In one pool, the tags could take every worker and wait forever.
	u.tagCalls.Pool, u.tagCalls.JoinFor = tasks.NewPool(maxCalls), u.timeouts.stale

	pool, joinFor := tasks.NewPool(maxCalls), u.timeouts.answer
	u.manifestCalls.Pool, u.manifestCalls.JoinFor = pool, joinFor
	u.blobCalls.Pool, u.blobCalls.JoinFor = pool, joinFor
	u.tagListCalls.Pool, u.tagListCalls.JoinFor = pool, joinFor
	u.referrersCalls.Pool, u.referrersCalls.JoinFor = pool, joinFor
}

func (u *upstream) close() {
	u.anonymous.close()
	u.loggedIn.close()
}

// hasLogin reports whether the mirror has a login or a client certificate for a repository.
func (u *upstream) hasLogin(ctx context.Context, path string) bool {
	if u.alwaysLogsIn || !u.hasKeychain {
		return u.alwaysLogsIn
	}
	// A credential helper may fail or hang in the same outage as its registry.
	// The login has not been removed then, and the stored images must stay available.
	if u.hadLogin.Load() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, u.timeouts.recall)
		defer cancel()
	}
	location := store.Location{Host: u.host, Repository: path}
	found, err := u.loggedIn.metadata.Repository(location, remote.Options{}).HasLogin(ctx)
	if err != nil {
		u.log.WithError(err).Warn("the login could not be read")
		return u.hadLogin.Load()
	}
	u.hadLogin.Store(found)
	return found
}

// retrying records a failed request that the transport will try again.
func (u *upstream) retrying(_ time.Duration, reason error) {
	u.errors.Inc()
	now := time.Now()
	u.lastRetry.Store(&retry{now, reason})
	last := u.lastWarning.Load()
	isDue := last == nil || now.Sub(*last) >= retryWarningInterval
	// Of the requests that fail at the same time, only the one that wins the swap warns.
	if isDue && u.lastWarning.CompareAndSwap(last, &now) {
		u.log.WithError(reason).Warn("a request to the upstream failed; trying again")
	}
}

// countError counts a failure that the transport has given up on.
func (u *upstream) countError(err error) {
	wasStopped := errors.Is(err, context.Canceled) || errors.Is(err, background.ErrStopped)
	if err != nil && !wasStopped && !errors.Is(err, store.ErrNotFound) {
		u.errors.Inc()
	}
}

// failureSince returns why a request was last tried again, or nil if none was since that time.
func (u *upstream) failureSince(when time.Time) error {
	if last := u.lastRetry.Load(); last != nil && last.at.After(when) {
		return last.reason
	}
	return nil
}
