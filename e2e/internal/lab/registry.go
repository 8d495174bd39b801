// Package lab runs real registries on loopback: distribution, usually in
// process, behind a proxy that records requests and can inject faults.
package lab

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/distribution/distribution/v3/configuration"
	_ "github.com/distribution/distribution/v3/registry/auth/token" // registers itself
	"github.com/distribution/distribution/v3/registry/handlers"
	"github.com/distribution/distribution/v3/registry/storage/driver/factory"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/filesystem" // registers itself
	"github.com/sirupsen/logrus"
)

func init() {
	logrus.SetOutput(io.Discard)
	logrus.SetLevel(logrus.PanicLevel)
	factory.Register(memoryDriverName, memoryFactory{})
	// Closing any httptest server also closes the idle connections of http.DefaultTransport.
	// That can break a request of a parallel test, so the default client gets a transport of its own.
	http.DefaultClient.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment}
}

// Options says how a registry differs from distribution's defaults.
type Options struct {
	// CA turns on TLS, and ClientCertificates makes it mutual.
	CA                 *CA
	ClientCertificates bool
	// Tokens makes the registry require bearer tokens.
	Tokens *TokenService
	// AllowForeign accepts manifests with foreign layers.
	AllowForeign bool
}

// Registry is a running registry.
type Registry struct {
	*Proxy
	// Host is the proxy's HOST:PORT, for the program under test.
	Host string
	// Direct is the HOST:PORT of a plain HTTP server on the same storage. It accepts
	// any image, requires no login and records nothing.
	Direct string

	stop func()
	// Both are keyed by blob digest. seeded has a repository that contains the blob,
	// and verified has the blobs that were read back.
	seeded, verified sync.Map
}

// Start runs a registry that keeps its content in dir.
func Start(dir string, opts Options) *Registry {
	return start("filesystem", configuration.Parameters{"rootdirectory": dir}, opts)
}

// StartInMemory runs a registry that keeps its content in memory. It is much
// faster than [Start], where each upload creates and syncs several files.
func StartInMemory(opts Options) *Registry {
	return start(memoryDriverName, configuration.Parameters{memoryDriverName: &memoryDriver{}}, opts)
}

func start(driverName string, storage configuration.Parameters, opts Options) *Registry {
	r := &Registry{Proxy: NewProxy(app(driverName, storage, opts))}
	front := serve(r.Proxy, opts.CA, opts.ClientCertificates)
	direct := serve(app(driverName, storage, Options{AllowForeign: true}), nil, false)
	r.Host, r.Direct, r.stop = hostOf(front), hostOf(direct), func() {
		closeServer(front)
		closeServer(direct)
	}
	return r
}

// Close stops the registry. It may be called twice.
func (r *Registry) Close() { r.stop() }

func closeServer(server *httptest.Server) {
	server.CloseClientConnections()
	server.Close()
}

func app(driverName string, storage configuration.Parameters, opts Options) http.Handler {
	config := &configuration.Configuration{Storage: configuration.Storage{
		driverName:    maps.Clone(storage),
		"maintenance": {"uploadpurging": map[any]any{"enabled": false}},
	}}
	config.HTTP.Secret = "lab"
	if opts.AllowForeign {
		config.Validation.Manifests.URLs.Allow = []string{"."}
	}
	if opts.Tokens != nil {
		config.Auth = configuration.Auth{"token": opts.Tokens.parameters()}
	}
	return handlers.NewApp(context.Background(), config)
}

func serve(handler http.Handler, ca *CA, mutual bool) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if ca == nil {
		server.Start()
		return server
	}
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.leaf}, ClientCAs: ca.Pool, MinVersion: tls.VersionTLS12}
	if mutual {
		server.TLS.ClientAuth = tls.RequireAndVerifyClientCert
	}
	server.StartTLS()
	return server
}

func hostOf(server *httptest.Server) string {
	_, host, _ := strings.Cut(server.URL, "://")
	return host
}
