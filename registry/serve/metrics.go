package serve

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics take no label value from a request or an image, so a client cannot make the number of series grow.
type metrics struct {
	handler http.Handler

	requests, hits, misses, stale *prometheus.CounterVec
	upstreamBytes, upstreamErrors *prometheus.CounterVec
	images                        *prometheus.CounterVec
}

func newMetrics(storageSize func() int64) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Namespace: "winmirror", Name: name, Help: help}, labels)
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "winmirror", Name: "storage_bytes", Help: "Size of the storage folder."},
		func() float64 { return float64(storageSize()) })
	m := &metrics{
		handler:        promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests:       counter("requests_total", "Requests from clients.", "kind", "code"),
		hits:           counter("cache_hits_total", "Answers whose content was in the storage.", "kind"),
		misses:         counter("cache_misses_total", "Answers whose content came from an upstream.", "kind"),
		stale:          counter("stale_answers_total", "Answers from the storage that a failing upstream could not confirm.", "kind"),
		upstreamBytes:  counter("upstream_bytes_total", "Bytes of manifests and blobs that were read from an upstream.", "upstream"),
		upstreamErrors: counter("upstream_errors_total", "Failed tries at an upstream, apart from 404s.", "upstream"),
		images:         counter("images_total", "Images that the rules were applied to.", "result"),
	}
	// A series that starts at zero lets an alert see its first increase.
	for _, kind := range []requestKind{manifestRequest, blobRequest} {
		for _, vec := range []*prometheus.CounterVec{m.hits, m.misses, m.stale} {
			vec.WithLabelValues(string(kind))
		}
	}
	for _, result := range []outcome{corrected, unchanged, refused} {
		m.images.WithLabelValues(string(result))
	}
	return m
}

func (m *metrics) count(kind requestKind, status int, from origin) {
	m.requests.WithLabelValues(string(kind), strconv.Itoa(status)).Inc()
	if status >= http.StatusBadRequest {
		return
	}
	switch from {
	case fromStorage:
		m.hits.WithLabelValues(string(kind)).Inc()
	case fromUpstream:
		m.misses.WithLabelValues(string(kind)).Inc()
	case fromStale:
		m.stale.WithLabelValues(string(kind)).Inc()
	}
}
