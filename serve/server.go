package serve

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/skiff/skiff/internal/base/memory"
)

// Server is an [http.Handler] for some models. It has no goroutines when idle, and does
// not close its models. It sets each request's read and write deadlines itself.
type Server struct {
	config  Config
	models  map[string]*served
	names   []string // in order
	started time.Time
	mux     *http.ServeMux
	metrics *metrics
	memory  *memory.Pool
	// holdings counts again the part of that which [exchange.hold] takes.
	holdings *memory.Pool
	origins  *http.CrossOriginProtection

	admitted atomic.Int64 // requests that wait or run
	uploads  uploads
	draining atomic.Bool
	// crowdedArrivals counts the requests with which there came to be more than [fewRequests].
	crowdedArrivals atomic.Int64
}

// New returns a server for models by name.
func New(models map[string]Model, config Config) (*Server, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Server{
		config:  config,
		models:  map[string]*served{},
		names:   slices.Sorted(maps.Keys(models)),
		started: time.Now(),
		mux:     http.NewServeMux(),
	}
	for name, m := range models {
		if name == "" || !utf8.ValidString(name) || m.abilities() == nil {
			return nil, fmt.Errorf("the model %q needs a name, and a field that is set", name)
		}
	}
	s.origins, err = newOriginCheck(config.AllowedOrigins)
	if err != nil {
		return nil, err
	}
	s.memory = memory.NewPool(int(config.MemoryLimit))
	s.holdings = memory.NewPool(s.memory.Size() / heldShare)
	s.metrics = newMetrics(&s.admitted, s.memory)
	for _, name := range s.names {
		m := &served{Model: models[name], name: name, runs: make(chan struct{}, config.MaxRuns)}
		m.throttle.timeout = config.Timeout
		s.models[name] = m
		if m.Embedder != nil {
			m.batcher = &batcher{embed: s.embedTurn(m), workers: config.MaxRuns}
		}
		if t := m.tokenizer(); t != nil {
			m.tokenBytes = sync.OnceValues(t.TokenBytes)
		}
		if m.unfit != nil {
			config.Logger.Warn("the model will serve tensors alone", "model", name, "reason", m.unfit)
		}
	}
	s.addRoutes()
	return s, nil
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// route is a path, and the one method that it takes. POST is work, and so is queued.
type route struct {
	method, path string
	handle       func(*exchange) error
	// probe marks a route that needs no key, and is logged only for debugging.
	probe bool
}

func (r route) takes(method string) bool {
	headForGet := method == http.MethodHead && r.method == http.MethodGet
	return r.method == "" || method == r.method || headForGet
}

func (x *exchange) noRoute() error {
	return refusal(http.StatusNotFound, "there is no route %.200q", x.r.URL.Path)
}

func (s *Server) addRoutes() {
	const get, post = http.MethodGet, http.MethodPost
	exposition := promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{})
	showMetrics := func(x *exchange) error {
		x.status = http.StatusOK
		exposition.ServeHTTP(x.w, x.r)
		return nil
	}
	routes := []route{
		{method: get, path: "/v2/health/live", handle: (*exchange).live, probe: true},
		{method: get, path: "/v2/health/ready", handle: (*exchange).ready, probe: true},
		{method: get, path: "/v2", handle: (*exchange).serverMetadata},
		{method: get, path: "/v2/{$}", handle: (*exchange).serverMetadata},
		{method: get, path: "/v2/models", handle: (*exchange).modelNames},
		{method: get, path: "/v1/models", handle: (*exchange).listModels},
		{method: get, path: "/v1/models/{model...}", handle: (*exchange).showModel},
		{method: post, path: "/v1/embeddings", handle: (*exchange).embeddings},
		{method: post, path: "/embed_sparse", handle: (*exchange).embedSparse},
		{method: post, path: "/v1/rerank", handle: (*exchange).rerank},
		{method: post, path: "/v2/rerank", handle: (*exchange).rerank},
		{method: post, path: "/v1/chat/completions", handle: (*exchange).chat},
		{method: post, path: "/v1/completions", handle: (*exchange).complete},
		{method: post, path: "/v1/responses", handle: (*exchange).respond},
		{method: post, path: "/v1/audio/transcriptions", handle: (*exchange).transcribe},
		{method: post, path: "/v1/audio/translations", handle: (*exchange).translate},
		{method: post, path: "/predict", handle: (*exchange).predict},
		{method: post, path: "/tokenize", handle: (*exchange).tokenize},
		{method: post, path: "/detokenize", handle: (*exchange).detokenize},
		{method: get, path: "/metrics", handle: showMetrics},
		{path: "/", handle: (*exchange).noRoute},
	}
	for _, model := range []string{"/v2/models/{model}", "/v2/models/{model}/versions/{version}"} {
		routes = append(routes,
			route{method: get, path: model, handle: (*exchange).modelMetadata},
			route{method: get, path: model + "/ready", handle: (*exchange).modelReady, probe: true},
			route{method: post, path: model + "/infer", handle: (*exchange).infer})
	}
	for _, route := range routes {
		s.mux.HandleFunc(route.path, func(w http.ResponseWriter, r *http.Request) { s.answer(route, w, r) })
	}
}
