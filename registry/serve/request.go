package serve

import (
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/winmirror/winmirror/registry"
	"github.com/winmirror/winmirror/registry/internal/imagename"
)

// A requestKind is a route. Its value is a label of the metrics.
type requestKind string

const (
	otherRequest     requestKind = "other"
	healthRequest    requestKind = "health"
	metricsRequest   requestKind = "metrics"
	pingRequest      requestKind = "ping"
	manifestRequest  requestKind = "manifest"
	blobRequest      requestKind = "blob"
	tagListRequest   requestKind = "tags"
	referrersRequest requestKind = "referrers"
)

// A request is what a client asks for. Its values have been checked, and its repository may be mirrored.
type request struct {
	kind requestKind
	// name and namespace are as the client wrote them.
	name, namespace string
	// host and repository are as the upstream knows them.
	host, repository string

	tag    string
	digest v1.Hash

	// limit and last select a page of tags.
	limit int
	last  string
	// artifactType selects referrers.
	artifactType string
}

const (
	dockerHub     = "docker.io"
	maxNameLength = 255
)

var (
	plainRoutes = map[string]requestKind{"/healthz": healthRequest, "/metrics": metricsRequest, "/v2": pingRequest, "/v2/": pingRequest}
	namedRoutes = map[string]requestKind{"manifests": manifestRequest, "blobs": blobRequest, "tags": tagListRequest, "referrers": referrersRequest}
	namedPath   = regexp.MustCompile(`^/v2/(.+)/([a-z]+)/([^/]+)$`)
	nameSyntax  = regexp.MustCompile(`^[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*(/[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*)*$`)
)

// A router knows which repositories are allowed.
type router struct {
	// first is the upstream for a request that names none.
	first string
	// prefixes has the allowed prefixes of each host. The prefix "" allows every repository.
	prefixes map[string][]string
}

func newRouter(upstreams []registry.Mirror) router {
	r := router{first: canonicalHost(upstreams[0].Registry()), prefixes: map[string][]string{}}
	for _, upstream := range upstreams {
		host, prefix, _ := strings.Cut(upstream.String(), "/")
		host = canonicalHost(host)
		r.prefixes[host] = append(r.prefixes[host], prefix)
	}
	return r
}

func canonicalHost(host string) string {
	host = strings.ToLower(host)
	if host == "index.docker.io" || host == "registry-1.docker.io" {
		return dockerHub
	}
	return host
}

// parse reads a request. Its error is an [*apiError]. The request's kind is set even then, for the metrics.
func (r router) parse(method string, u *url.URL) (request, error) {
	if method != http.MethodGet && method != http.MethodHead {
		return request{kind: otherRequest}, errReadOnly
	}
	if kind, ok := plainRoutes[u.Path]; ok {
		return request{kind: kind}, nil
	}
	parts := namedPath.FindStringSubmatch(u.Path)
	if parts == nil {
		return request{kind: otherRequest}, errNoRoute
	}
	name, route, identifier := parts[1], parts[2], parts[3]
	kind, ok := namedRoutes[route]
	if !ok || (kind == tagListRequest && identifier != "list") {
		return request{kind: otherRequest}, errNoRoute
	}
	req := request{kind: kind, name: name, limit: math.MaxInt}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		// The part that cannot be read may be ns. Ignoring it would send the request to another upstream.
		return req, errBadQuery
	}
	req.namespace = query.Get("ns")
	req.last = query.Get("last")
	req.artifactType = query.Get("artifactType")
	req.host, req.repository, err = r.route(req.namespace, req.name)
	if err != nil {
		return req, err
	}

	switch {
	case req.kind == tagListRequest:
		if n := query.Get("n"); n != "" {
			req.limit, err = strconv.Atoi(n)
			if err != nil || req.limit < 0 {
				return req, errBadQuery
			}
		}
	case req.kind == manifestRequest && !strings.Contains(identifier, ":"):
		if !imagename.IsTag(identifier) {
			return req, errManifestUnknown
		}
		req.tag = identifier
	default:
		req.digest, err = v1.NewHash(identifier)
		if err != nil {
			return req, errBadDigest
		}
	}
	return req, nil
}

// route returns the upstream and the repository that a client means.
func (r router) route(namespace, name string) (host, repository string, err error) {
	first, rest, nested := strings.Cut(name, "/")
	switch {
	case namespace != "":
		host, repository = canonicalHost(namespace), name
	case nested && r.prefixes[canonicalHost(first)] != nil:
		host, repository = canonicalHost(first), rest
	case nested && (strings.Contains(first, ":") || (r.first == dockerHub && imagename.IsHost(first))):
		// The name starts with a registry that is not listed. No repository of the first upstream can start like that.
		return "", "", errNotListed
	default:
		host, repository = r.first, name
	}
	if len(repository) > maxNameLength || !nameSyntax.MatchString(repository) {
		return "", "", errBadName
	}
	if host == dockerHub && !strings.Contains(repository, "/") {
		repository = "library/" + repository
	}
	allows := func(prefix string) bool { return prefix == "" || isUnder(repository, prefix) }
	if !slices.ContainsFunc(r.prefixes[host], allows) {
		return "", "", errNotListed
	}
	return host, repository, nil
}
