package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// An account is a registry with one password, which counts the wrong ones.
type account struct {
	password atomic.Pointer[string]
	wrong    atomic.Int32
}

func (a *account) accepts(r *http.Request) bool {
	time.Sleep(10 * time.Millisecond) // so that requests overlap
	_, sent, ok := r.BasicAuth()
	if ok && sent != *a.password.Load() {
		a.wrong.Add(1)
	}
	return sent == *a.password.Load()
}

func challengeWith(w http.ResponseWriter, challenge string) {
	w.Header().Set("Www-Authenticate", challenge)
	w.WriteHeader(http.StatusUnauthorized)
}

// serveAccount refuses the repositories named "denied", and the referrers route, with 401.
func serveAccount(n *network, style, accepted string) *account {
	a := &account{}
	a.password.Store(&accepted)
	n.serve("https://auth.test", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case a.accepts(r) && (style != "bearer" || !strings.Contains(r.FormValue("scope"), "denied")):
			answer(w, r)
		case style == "harbor" && r.FormValue("scope") != "":
			fmt.Fprint(w, `{"token":"allows-nothing"}`)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	n.serve("https://"+registryHost, func(w http.ResponseWriter, r *http.Request) {
		denied := strings.Contains(r.URL.Path, "denied")
		switch {
		case strings.Contains(r.URL.Path, "/referrers/") && style != "bearer", style == "basic" && (!a.accepts(r) || denied):
			challengeWith(w, `Basic realm="registry"`)
		case strings.Contains(r.URL.Path, "/referrers/"), style != "basic" && (r.Header.Get("Authorization") != "Bearer granted-token" || denied):
			challengeWith(w, bearerChallenge)
		}
	})
	return a
}

func forEachLoginStyle(t *testing.T, test func(t *testing.T, n *network, style string)) {
	for _, style := range []string{"basic", "bearer", "harbor"} {
		t.Run(style, func(t *testing.T) { onFakeClock(t, func(t *testing.T, n *network) { test(t, n, style) }) })
	}
}

func TestWrongPasswordIsSentThreeTimesForAllRepositoriesAndBothSides(t *testing.T) {
	forEachLoginStyle(t, func(t *testing.T, n *network, style string) {
		a, shared := serveAccount(n, style, "another"), NewShared()
		share := func(c *Config) { c.Shared = shared }
		sides := []*Endpoint{n.endpoint(registryHost, share), n.endpoint(registryHost, share)}
		for _, pause := range []time.Duration{0, loginPause - time.Minute} {
			time.Sleep(pause)
			failures := countFailures(100, func(i int) error { return fetch(t, sides[i%2], fmt.Sprint("app", i)) })
			if failures != 100 || a.wrong.Load() != maxLoginTries {
				t.Errorf("after %s: %d failures and %d wrong passwords", pause, failures, a.wrong.Load())
			}
		}
		if err := fetch(t, sides[0], "more"); !errors.Is(err, ErrLoginRejected) || !HasStatus(err, http.StatusUnauthorized) {
			t.Errorf("got %v, want ErrLoginRejected", err)
		}

		a.password.Store(new(password))
		time.Sleep(2 * time.Minute)
		if err := fetch(t, sides[0], "app0"); err != nil {
			t.Errorf("after the pause: %v", err)
		}
	})
}

// A job cancels its request to one side when the other side fails.
func TestAPasswordCountsEvenIfItsRequestIsCancelled(t *testing.T) {
	for accepted, wantWrong := range map[string]int32{"another": maxLoginTries, password: 0} {
		forEachLoginStyle(t, func(t *testing.T, n *network, style string) {
			a, e := serveAccount(n, style, accepted), n.endpoint(registryHost)
			// An account answers after 10 ms, so only the first call gets as far as a challenge.
			for i, timeout := range slices.Insert(slices.Repeat([]time.Duration{5 * time.Millisecond}, 7), 0, 15*time.Millisecond) {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				start := time.Now()
				_, _ = e.Do(ctx, requestFor(t, fmt.Sprint("app", i)), 1<<10)
				if cancel(); time.Since(start) > timeout {
					t.Errorf("a cancelled call returned after %s", time.Since(start))
				}
				time.Sleep(time.Second)
			}
			if err := fetch(t, e, "more"); (err != nil) != (wantWrong > 0) || a.wrong.Load() != wantWrong {
				t.Errorf("got %v after %d wrong passwords, want %d", err, a.wrong.Load(), wantWrong)
			}
		})
	}
}

func TestWrongPasswordIsSentThreeTimesWhereRepositoriesArePublic(t *testing.T) {
	onFakeClock(t, func(t *testing.T, n *network) {
		a := serveAccount(n, "harbor", "another")
		n.serve("https://"+registryHost, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "" || strings.Contains(r.URL.Path, "private") {
				challengeWith(w, bearerChallenge)
			}
		})
		var warnings []string
		e := n.endpoint(registryHost, func(c *Config) { c.Warn = func(message string) { warnings = append(warnings, message) } })
		failures := countFailures(20, func(i int) error { return fetch(t, e, fmt.Sprint("public", i)) })
		if err := fetch(t, e, "private"); !errors.Is(err, ErrLoginRejected) || failures > 0 || a.wrong.Load() != maxLoginTries || len(warnings) != 1 {
			t.Errorf("got %v after %d failures, %d wrong passwords and the warnings %q", err, failures, a.wrong.Load(), warnings)
		}
	})
}

func TestWrongPasswordIsSentThreeTimesWhereItGets403(t *testing.T) {
	onFakeClock(t, func(t *testing.T, n *network) {
		var wrong atomic.Int32
		n.serve("https://"+registryHost, requireLogin(`Basic realm="registry"`, func(w http.ResponseWriter, _ *http.Request) {
			wrong.Add(1)
			w.WriteHeader(http.StatusForbidden)
		}))
		e := n.endpoint(registryHost)
		if failures := countFailures(20, func(i int) error { return fetch(t, e, fmt.Sprint("app", i)) }); failures != 20 || wrong.Load() != maxLoginTries {
			t.Errorf("%d failures and %d wrong passwords", failures, wrong.Load())
		}
	})
}

func TestLoginThatWorksIsKeptWhereATokenNeedsAScope(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusForbidden} {
		onFakeClock(t, func(t *testing.T, n *network) {
			n.serve("https://"+registryHost, requireLogin(bearerChallenge, answer))
			n.serve("https://auth.test", func(w http.ResponseWriter, r *http.Request) {
				if _, _, ok := r.BasicAuth(); !ok || r.FormValue("scope") == "" {
					w.WriteHeader(status)
				} else {
					answer(w, r)
				}
			})
			e := n.endpoint(registryHost)
			if failures := countFailures(20, func(i int) error { return fetch(t, e, fmt.Sprint("app", i)) }); failures > 0 {
				t.Errorf("%d: %d failures", status, failures)
			}
		})
	}
}

func TestRefusalsThatAreNotAboutThePassword(t *testing.T) {
	onFakeClock(t, func(t *testing.T, n *network) {
		serveAccount(n, "basic", password)
		e := n.endpoint(registryHost)
		mustGet(t, e, "/v2/app/manifests/1")
		if err := fetch(t, e, "denied"); !HasStatus(err, http.StatusUnauthorized) || errors.Is(err, ErrLoginRejected) {
			t.Errorf("a login that has worked: got %v", err)
		}

		n.serve("https://other.test", requireLogin(bearerChallenge, answer))
		n.serve("https://auth.test", failWith(http.StatusNotFound))
		if err := fetch(t, n.endpoint("other.test"), "app"); err == nil || errors.Is(err, ErrLoginRejected) {
			t.Errorf("a missing token service: got %v", err)
		}

		n.serve("https://redirecting.test", redirectTo("https://blocked.test"))
		n.serve("https://blocked.test", failWith(http.StatusForbidden))
		if err := fetch(t, n.endpoint("redirecting.test"), "app"); !errors.Is(err, ErrOtherHost) {
			t.Errorf("a blocked redirect: got %v", err)
		}
	})
}

func TestPasswordThatWasChangedIsSentThreeMoreTimes(t *testing.T) {
	forEachLoginStyle(t, func(t *testing.T, n *network, style string) {
		a, e := serveAccount(n, style, password), n.endpoint(registryHost)
		if failures := countFailures(maxLoginTries, func(i int) error { return fetch(t, e, fmt.Sprint("before", i)) }); failures > 0 {
			t.Fatal(failures, "failures")
		}
		a.password.Store(new("another"))
		for i := range 20 {
			_ = fetch(t, e, fmt.Sprint("app", i))
		}
		if a.wrong.Load() != maxLoginTries {
			t.Errorf("%d wrong passwords", a.wrong.Load())
		}
	})
}

func TestDeniedRepositoriesDoNotBlockAValidLogin(t *testing.T) {
	forEachLoginStyle(t, func(t *testing.T, n *network, style string) {
		serveAccount(n, style, password)
		e := n.endpoint(registryHost)
		if failures := countFailures(20, func(i int) error { return fetch(t, e, fmt.Sprint("denied", i)) }); failures != 20 {
			t.Errorf("%d of 20 were refused", failures)
		}
		if err := fetch(t, e, "app"); err != nil {
			t.Error(err)
		}
	})
}

func TestRefusedProbesChangeNothingForOtherRequests(t *testing.T) {
	forEachLoginStyle(t, func(t *testing.T, n *network, style string) {
		serveAccount(n, style, password)
		e := n.endpoint(registryHost)
		mustGet(t, e, "/v2/app/manifests/1")
		for range 10 {
			_, err := e.Do(t.Context(), Request{Method: http.MethodGet, URL: parse(t, "/v2/app/referrers/x"), Scopes: pull, MayAlwaysRefuse: true}, 0)
			if !HasStatus(err, http.StatusUnauthorized) || errors.Is(err, ErrLoginRejected) {
				t.Fatalf("got %v, want a plain 401", err)
			}
		}
		tokens, requests := len(n.requestsTo("https://auth.test")), len(n.requestsTo("https://"+registryHost))
		mustGet(t, e, "/v2/app/manifests/1")
		if len(n.requestsTo("https://auth.test")) != tokens || tokens > 2 || len(n.requestsTo("https://"+registryHost)) != requests+1 {
			t.Errorf("%d tokens, and the registry saw %v", len(n.requestsTo("https://auth.test")), n.requestsTo("https://"+registryHost))
		}
	})
}

func TestProbeWithARevokedTokenGetsANewOne(t *testing.T) {
	s := newTokens(t, 300)
	e := s.endpoint(registryHost)
	mustGet(t, e, "/v2/")
	s.revoked.Store(1)
	if _, err := e.Do(t.Context(), Request{Method: http.MethodGet, URL: parse(t, "/v2/"), Scopes: pull, MayAlwaysRefuse: true}, 0); err != nil {
		t.Error(err)
	}
}

func TestRequestsThatStartTogetherShareOneChallenge(t *testing.T) {
	forEachLoginStyle(t, func(t *testing.T, n *network, style string) {
		serveAccount(n, style, password)
		e := n.endpoint(registryHost)
		failures := countFailures(30, func(int) error { return fetch(t, e, "app") })
		if requests, tokens := len(n.requestsTo("https://"+registryHost)), len(n.requestsTo("https://auth.test")); failures > 0 || requests != 31 || tokens > 1 {
			t.Errorf("%d failures, %d requests and %d tokens", failures, requests, tokens)
		}
	})
}

func TestSlowFirstRequestDelaysTheOthersOnlyBriefly(t *testing.T) {
	onFakeClock(t, func(t *testing.T, n *network) {
		n.serve("https://"+registryHost, func(_ http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "slow") {
				time.Sleep(50 * time.Second)
			}
		})
		e, start := n.endpoint(registryHost), time.Now()
		countFailures(2, func(i int) error {
			if i == 0 {
				return fetch(t, e, "slow")
			}
			time.Sleep(time.Millisecond)
			if err := fetch(t, e, "app"); err != nil || time.Since(start) > maxFirstRequestWait+time.Second {
				t.Errorf("got %v after %s", err, time.Since(start))
			}
			return nil
		})
	})
}

func TestChallengedScopeIsAddedWhereItIsARead(t *testing.T) {
	for challenged, want := range map[string][]string{
		"repository:app:metadata_read":        {"repository:app:pull,metadata_read"},
		"repository:app:pull,metadata_read,*": {"repository:app:pull,metadata_read"},
		"repository:app:push,delete":          pull,
		"repository:proxy/app:pull":           {"repository:proxy/app:pull", "repository:app:pull"},
		"aws":                                 {"aws", "repository:app:pull"},
	} {
		for _, probe := range []bool{false, true} {
			onFakeClock(t, func(t *testing.T, n *network) {
				var asked []string
				n.serve("https://auth.test", func(w http.ResponseWriter, r *http.Request) {
					asked = r.URL.Query()["scope"]
					fmt.Fprintf(w, `{"token":%q}`, strings.Join(asked, "+"))
				})
				n.serve("https://"+registryHost, func(w http.ResponseWriter, r *http.Request) {
					if token := r.Header.Get("Authorization"); token == "" {
						challengeWith(w, bearerChallenge)
					} else if r.URL.Path == "/tags" && token == "Bearer "+pull[0] {
						challengeWith(w, bearerChallenge+`,scope="`+challenged+`"`)
					}
				})
				e := n.endpoint(registryHost)
				mustGet(t, e, "/manifest")
				_, err := e.Do(t.Context(), Request{Method: http.MethodGet, URL: parse(t, "/tags"), Scopes: pull, MayAlwaysRefuse: probe}, 0)
				if !slices.Equal(asked, want) || (err == nil) == slices.Equal(want, pull) {
					t.Errorf("challenged with %s: asked for %v and got %v", challenged, asked, err)
				}
			})
		}
	}
}
