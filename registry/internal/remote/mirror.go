package remote

import (
	"context"
	"net/http"
	"net/url"

	"github.com/winmirror/winmirror/registry/internal/transport"
)

// ServeHeader is in every response of winmirror's pull-through mirror. A proxy in front of it would replace a Server header.
const ServeHeader = "Winmirror-Serve"

// IsServe reports whether the registry is winmirror's pull-through mirror.
func (s *Store) IsServe(ctx context.Context) bool {
	const maxBody = 1 << 10
	resp, err := s.endpoint.Do(ctx, transport.Request{Method: http.MethodGet, URL: &url.URL{Path: "/v2/"}, MayAlwaysRefuse: true}, maxBody)
	return err == nil && resp.Header.Get(ServeHeader) != ""
}

// MayHaveLoggedIn reports whether a request for the repository may have carried a login or a client certificate.
func (s *Store) MayHaveLoggedIn(ctx context.Context) bool {
	if s.endpoint.Certificate != nil {
		return true
	}
	if !s.endpoint.WasChallenged() {
		return false
	}
	hasLogin, err := s.HasLogin(ctx)
	return hasLogin || err != nil
}
