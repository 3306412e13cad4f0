package serve

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
)

// metrics have labels from the routes and the models alone, so that no client can add series.
type metrics struct {
	requests, tokens *prometheus.CounterVec
	seconds, batches *prometheus.HistogramVec
}

func newMetrics(s *Server) (*metrics, error) {
	m := &metrics{
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "skiff_requests_total", Help: "Requests that have ended.",
		}, []string{"route", "model", "code"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "skiff_request_duration_seconds", Help: "Time from a request's headers to its answer.", Buckets: prometheus.ExponentialBuckets(0.001, 2, 17),
		}, []string{"route", "model"}),
		tokens: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "skiff_tokens_total", Help: "Tokens that were embedded, prompted with or generated.",
		}, []string{"model", "kind"}),
		batches: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "skiff_embedding_batch_texts", Help: "Texts that were embedded together.", Buckets: prometheus.ExponentialBuckets(1, 2, 12),
		}, []string{"model"}),
	}
	admitted := prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "skiff_requests_in_flight", Help: "Requests that wait or run.",
	}, func() float64 { return float64(s.admitted.Load()) })
	for _, c := range []prometheus.Collector{m.requests, m.seconds, m.tokens, m.batches, admitted} {
		if err := s.config.Registry.Register(c); err != nil {
			return nil, fmt.Errorf("metrics: %w", err)
		}
	}
	return m, nil
}

func (x *exchange) countTokens(kind string, n int) {
	x.metrics.tokens.WithLabelValues(x.modelName, kind).Add(float64(n))
}
