package serve_test

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/internal/testing/embedtest"
	"github.com/skiff/skiff/serve"
	"github.com/skiff/skiff/task"
	"github.com/skiff/skiff/tensor"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t testing.TB, path string, options ...skiff.Option) serve.Model {
	t.Helper()
	m, err := serve.Load(t.Context(), path, task.WithModelOptions(options...))
	check(t, err)
	t.Cleanup(func() { check(t, m.Close()) })
	return m
}

func network(t testing.TB, parts ...onnxtest.Part) serve.Model {
	t.Helper()
	m, err := skiff.LoadBytes(onnxtest.Model(17, parts...))
	check(t, err)
	return serve.Model{Network: m}
}

// ranking gives a pair of texts the sum of their ids: a, b and c are 3, 4 and 5, and the marks make 5.
func ranking(t testing.TB) string {
	return embedtest.Folder(t, map[string]string{"onnx/model.onnx": string(onnxtest.Model(17,
		onnxtest.Input("input_ids", tensor.Int64, "batch", "length"),
		onnxtest.Initializer("axes", tensor.Of([]int64{1}, 1)),
		onnxtest.Node("ReduceSum", "input_ids axes", "sum"),
		onnxtest.Node("Cast", "sum", "logits", onnxtest.Attr("to", 1)),
		onnxtest.Output("logits", tensor.Float32, "batch", 1),
	))})
}

// models are one of each kind. "spin" loops for as many trips as it is told.
func models(t testing.TB) map[string]serve.Model {
	return map[string]serve.Model{
		"xor": load(t, "../testdata/xor.onnx"), "embed": load(t, embedtest.Folder(t, nil)), "rank": load(t, ranking(t)),
		"chat": load(t, decodertest.Reciting(t, ":Hi!", decodertest.Turn, nil)),
		"spin": network(t,
			onnxtest.Input("trips", tensor.Int64),
			onnxtest.Initializer("go", tensor.Scalar(true)),
			onnxtest.Initializer("zero", tensor.Scalar[float32](0)),
			onnxtest.Node("Loop", "trips go zero", "y", onnxtest.Attr("body", onnxtest.Graph(
				onnxtest.Input("i", tensor.Int64),
				onnxtest.Input("more", tensor.Bool),
				onnxtest.Input("x", tensor.Float32),
				onnxtest.Node("Identity", "more", "again"), onnxtest.Node("Neg", "x", "next"),
				onnxtest.Output("again", tensor.Bool), onnxtest.Output("next", tensor.Float32),
			))),
			onnxtest.Output("y", tensor.Float32)),
	}
}

const (
	xorRequest = `{"inputs":[{"name":"x","datatype":"FP32","shape":[2,2],"data":[[0,1],[1,1]]}]}`
	endless    = `{"inputs":[{"name":"trips","datatype":"INT64","shape":[],"data":[9000000000000000000]}]}`
)

func newServer(t testing.TB, config serve.Config) *serve.Server {
	t.Helper()
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s, err := serve.New(models(t), config)
	check(t, err)
	return s
}

// call posts a body, or gets for none. The headers are names and values in turn.
func call(ctx context.Context, s http.Handler, path, body string, headers ...string) *httptest.ResponseRecorder {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	r, w := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)), httptest.NewRecorder()
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	s.ServeHTTP(w, r)
	return w
}

func expect(t *testing.T, w *httptest.ResponseRecorder, status int, parts ...string) {
	t.Helper()
	missing := func(part string) bool { return !strings.Contains(w.Body.String(), part) }
	if w.Code != status || slices.ContainsFunc(parts, missing) {
		t.Errorf("got %d %.600s\nwant %d with %q", w.Code, w.Body, status, parts)
	}
}

// await returns once the metrics have a line.
func await(t *testing.T, s http.Handler, line string) {
	t.Helper()
	for !strings.Contains(call(t.Context(), s, "/metrics", "").Body.String(), line+"\n") {
		time.Sleep(time.Millisecond)
	}
}
