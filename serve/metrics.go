package serve

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/skiff/skiff/internal/base/memory"
)

// metrics have labels from the routes and the models alone, so that no client can add series.
type metrics struct {
	registry         *prometheus.Registry
	requests, tokens *prometheus.CounterVec
	heard            *prometheus.CounterVec
	seconds, batches *prometheus.HistogramVec
}

func newMetrics(admitted *atomic.Int64, pool *memory.Pool) *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "skiff_requests_total", Help: "Requests that have ended.",
		}, []string{"route", "model", "code"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "skiff_request_duration_seconds", Help: "Time from a request's headers to its answer.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 17),
		}, []string{"route", "model"}),
		tokens: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "skiff_tokens_total", Help: "Tokens that were embedded, prompted with or generated.",
		}, []string{"model", "kind"}),
		heard: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "skiff_audio_seconds_total", Help: "Sound that was transcribed or translated.",
		}, []string{"model"}),
		batches: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "skiff_embedding_batch_texts", Help: "Texts that were embedded together.",
			Buckets: prometheus.ExponentialBuckets(1, 2, 12),
		}, []string{"model"}),
	}
	inFlight := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "skiff_requests_in_flight", Help: "Requests that wait for a model or run on one.",
	}, func() float64 { return float64(admitted.Load()) })
	held := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "skiff_request_memory_bytes", Help: "Memory that requests hold, out of the server's limit.",
	}, func() float64 { return float64(pool.Held()) })
	m.registry.MustRegister(m.requests, m.seconds, m.tokens, m.heard, m.batches, inFlight, held,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (x *exchange) countTokens(kind string, n int) {
	x.metrics.tokens.WithLabelValues(x.modelName, kind).Add(float64(n))
}
