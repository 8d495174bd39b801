package registry

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/sirupsen/logrus"

	"github.com/winmirror/winmirror/manifest"
)

// What the zero values of [Options] mean.
const (
	DefaultConcurrency  = 64
	DefaultStallTimeout = 20 * time.Second
)

// Options configures a [Client]. The zero value is ready to use.
type Options struct {
	// Source and Target apply to every registry on that side. Each field that
	// they leave zero comes from Registries, whose keys are as [Reference.Registry] gives them.
	Source, Target Connection
	Registries     map[string]Connection

	// Mode says whether to write. The default is to.
	Mode Mode
	// NoClobber fails an image rather than move a tag that exists. Lists of
	// signatures and referrers still grow.
	NoClobber bool

	// Concurrency is the most requests under way to one registry on one side.
	// A registry that answers 429 or 503 gets fewer.
	Concurrency int
	// ChunkSize is the longest body of an upload request, in bytes, for
	// proxies that cap them. Zero streams each blob in one request.
	ChunkSize int64
	// StallTimeout is how long a connection may make no progress before it is
	// replaced. A context's deadline bounds the whole run.
	StallTimeout time.Duration
	// CacheDir keeps manifests and configs between runs. Empty keeps none.
	CacheDir string

	// Log gets each request at debug level, without credentials. Nil logs nothing.
	Log    logrus.FieldLogger
	Events Events
}

// Mode says whether a [Client] writes.
type Mode int

// The modes.
const (
	// Write brings each target up to date.
	Write Mode = iota
	// DryRun plans and writes nothing. A target that cannot be read is a warning.
	DryRun
	// Compare is DryRun for finding drift: a target that cannot be read is an error.
	Compare
)

// Connection says how to reach a registry and log in to it.
type Connection struct {
	// PlainHTTP allows HTTP to a host that speaks no TLS. Loopback hosts need no such leave.
	PlainHTTP bool
	// Insecure accepts any TLS certificate.
	Insecure bool
	// RootCAs replaces the system's certificate authorities.
	RootCAs *x509.CertPool
	// Certificate is presented to the registry and its token service.
	Certificate *tls.Certificate
	// Auth replaces Docker's config and credential helpers.
	Auth authn.Authenticator
}

func (o Options) connection(side Side, host string) Connection {
	own, known := o.Source, o.Registries[host]
	if side == SideTarget {
		own = o.Target
	}
	if own.Auth == nil {
		own.Auth = known.Auth
	}
	return Connection{
		PlainHTTP:   own.PlainHTTP || known.PlainHTTP,
		Insecure:    own.Insecure || known.Insecure,
		RootCAs:     cmp.Or(own.RootCAs, known.RootCAs),
		Certificate: cmp.Or(own.Certificate, known.Certificate),
		Auth:        own.Auth,
	}
}

// Events are told what a [Client] is doing. Each may be nil. They are called
// from several goroutines at once, and should return quickly.
type Events struct {
	// Planned comes once an image's plan is accepted, before anything of it is written.
	Planned func(source Reference, plan *manifest.Plan)
	// Blob comes when a blob starts to move. Its result, unless nil, follows that blob.
	Blob func(v1.Descriptor) Progress
	// Waiting comes before each pause for another try.
	Waiting func(pause time.Duration, reason error)
	// Finished comes when an image of a sync has ended, well or not. An image
	// bound for a layout or archive is not visible there until the sync returns.
	Finished func(Result)
}

// Progress follows one blob.
type Progress interface {
	// Reached gives the bytes moved so far. It falls back when a transfer restarts.
	Reached(bytes int64)
	// Ended is called once, last.
	Ended()
}
