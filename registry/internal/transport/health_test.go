package transport

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func manyAtOnce(c *Config) { c.Concurrency = 64 }

func failWith(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func TestOutageIsProbedByOneRequest_Large(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"502": failWith(http.StatusBadGateway), "503": failWith(http.StatusServiceUnavailable),
		"reset": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		for _, down := range []string{"https://" + registryHost, "https://auth.test"} {
			for outage, wantFailures := range map[time.Duration]int{15 * time.Second: 0, time.Hour: 200} {
				t.Run(fmt.Sprint(name, " ", down, " ", outage), func(t *testing.T) {
					onFakeClock(t, func(t *testing.T, n *network) {
						start := time.Now()
						var failed atomic.Int32
						for origin, handler := range map[string]http.HandlerFunc{"https://" + registryHost: requireLogin(bearerChallenge, answer), "https://auth.test": answer} {
							n.serve(origin, func(w http.ResponseWriter, r *http.Request) {
								if time.Sleep(10 * time.Millisecond); origin == down && time.Since(start) < outage {
									failed.Add(1)
									fail(w, r)
								} else {
									handler(w, r)
								}
							})
						}
						e := n.endpoint(registryHost, manyAtOnce)
						failures := countFailures(200, func(i int) error { return fetch(t, e, fmt.Sprint("app", i)) })
						if failures != wantFailures || failed.Load() > 120 || time.Since(start) > maxOutage+2*maxDelay {
							t.Errorf("%d failures and %d failed requests in %s", failures, failed.Load(), time.Since(start))
						}

						time.Sleep(outage)
						if failures := countFailures(10, func(i int) error { return fetch(t, e, fmt.Sprint("app", i)) }); failures > 0 {
							t.Errorf("%d failures after the outage", failures)
						}
					})
				})
			}
		}
	}
}

func TestOutageBehindAGatewayThatAnswersThePing(t *testing.T) {
	for outage, wantFailures := range map[time.Duration]int{10 * time.Second: 0, time.Hour: 200} {
		onFakeClock(t, func(t *testing.T, n *network) {
			start := time.Now()
			var failed atomic.Int32
			n.serve("https://"+registryHost, func(w http.ResponseWriter, r *http.Request) {
				if time.Sleep(10 * time.Millisecond); r.URL.Path != "/v2/" && time.Since(start) < outage {
					failed.Add(1)
					w.WriteHeader(http.StatusBadGateway)
				}
			})
			e := n.endpoint(registryHost, manyAtOnce)
			failures := countFailures(200, func(i int) error { return fetch(t, e, fmt.Sprint("app", i)) })
			if failures != wantFailures || failed.Load() > 320 || time.Since(start) > min(outage+maxDelay, maxOutage+2*maxDelay) {
				t.Errorf("%s: %d failures and %d failed requests in %s", outage, failures, failed.Load(), time.Since(start))
			}
		})
	}
}

func TestHostThatRefusesConnectionsIsGivenUpSoon(t *testing.T) {
	onFakeClock(t, func(t *testing.T, n *network) {
		e, start := n.endpoint(registryHost, manyAtOnce), time.Now()
		failures := countFailures(200, func(i int) error { return fetch(t, e, fmt.Sprint("app", i)) })
		if dials := len(n.dialledExcept("")); failures != 200 || dials > 100 || time.Since(start) > maxOutageIfNeverReached+maxDelay {
			t.Errorf("%d failures and %d dials in %s", failures, dials, time.Since(start))
		}
	})
}

func TestFailingURLsDoNotStopTheOthers(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{"500": failWith(http.StatusInternalServerError), "dead storage": redirectTo("https://dead.test")} {
		onFakeClock(t, func(t *testing.T, n *network) {
			n.serve("https://"+registryHost, func(w http.ResponseWriter, r *http.Request) {
				if strings.Contains(r.URL.Path, "broken") {
					fail(w, r)
				}
			})
			e := n.endpoint(registryHost, manyAtOnce)
			failures := countFailures(120, func(i int) error {
				if i < 100 {
					return fetch(t, e, "broken")
				}
				time.Sleep(time.Duration(i-99) * time.Second)
				return fetch(t, e, "app")
			})
			if failures != 100 {
				t.Errorf("%s: %d failures, want 100", name, failures)
			}
		})
	}
}
