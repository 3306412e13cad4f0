package serve_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skiff/skiff/serve"
)

const spin = "/v2/models/spin/infer"

func TestKey(t *testing.T) {
	var log bytes.Buffer
	s := newServer(t, serve.Config{APIKey: "sesame", Logger: slog.New(slog.NewTextHandler(&log, nil))})
	expect(t, call(t.Context(), s, "/v2/health/ready", ""), 200)
	expect(t, call(t.Context(), s, "/metrics", ""), 401)
	expect(t, call(t.Context(), s, infer, xorRequest, "Authorization", "Bearer sesam"), 401, "API key")
	expect(t, call(t.Context(), s, infer, xorRequest, "Authorization", "bearer sesame"), 200)
	text := log.String()
	leaksKey := strings.Contains(text, "sesam")
	if leaksKey || strings.Count(text, "\n") != 3 || !strings.Contains(text, "model=xor status=200") {
		t.Errorf("the log is\n%s", text)
	}
}

func compressed(t *testing.T, text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	check(t, errors.Join(err, w.Close()))
	return packed.String()
}

func TestSizes(t *testing.T) {
	s, padded := newServer(t, serve.Config{MaxBody: 1000, MaxTexts: 2}), xorRequest+strings.Repeat(" ", 1000)
	expect(t, call(t.Context(), s, infer, padded), 413, "1000 bytes")
	expect(t, call(t.Context(), s, infer, compressed(t, padded), "Content-Encoding", "gzip"), 413, "1000 bytes")
	expect(t, call(t.Context(), s, infer, xorRequest, "Content-Encoding", "gzip"), 400, "gzip")
	expect(t, call(t.Context(), s, infer, xorRequest, "Content-Encoding", "br"), 415)
	expect(t, call(t.Context(), s, embed, `{"input":["a","b","c"]}`), 413, "2 texts")
	longText := `{"input":"` + strings.Repeat("a", 1<<20+1) + `"}`
	expect(t, call(t.Context(), newServer(t, serve.Config{}), embed, longText), 413, "text 0")
	for range 10 { // each gives its room back
		expect(t, call(t.Context(), s, infer, compressed(t, padded[:1000]), "Content-Encoding", "gzip"), 200)
	}
}

// occupy starts requests that run until the function that it returns is called.
func occupy(t *testing.T, s http.Handler, n int, body string) (leave func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for range n {
		clients.Go(func() { call(ctx, s, spin, body) })
	}
	await(t, s, fmt.Sprint("skiff_requests_in_flight ", n))
	return func() { cancel(); clients.Wait() }
}

func TestFullQueueAndClientsThatLeave(t *testing.T) {
	s := newServer(t, serve.Config{MaxRequests: 2, MaxRuns: 1})
	leave := occupy(t, s, 2, endless)
	w := call(t.Context(), s, infer, xorRequest)
	expect(t, w, 429, "queue is full")
	if w.Header().Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	expect(t, call(t.Context(), s, "/v2/health/live", ""), 200)
	leave()
	expect(t, call(t.Context(), s, infer, xorRequest), 200)
	await(t, s, `skiff_requests_total{code="499",model="spin",route="/v2/models/{model}/infer"} 2`)
}

func TestTimeout(t *testing.T) {
	s := newServer(t, serve.Config{Timeout: 400 * time.Millisecond, MaxRuns: 1})
	statuses := make(chan *httptest.ResponseRecorder)
	for range 2 {
		go func() { statuses <- call(t.Context(), s, spin, endless) }()
	}
	both := []*httptest.ResponseRecorder{<-statuses, <-statuses}
	slices.SortFunc(both, func(a, b *httptest.ResponseRecorder) int { return a.Code - b.Code })
	expect(t, both[0], 429, "turn did not come")
	expect(t, both[1], 504, "400ms")
}

func TestATimeoutInACrowdIsA429(t *testing.T) {
	s := newServer(t, serve.Config{MaxRuns: 1})
	ctx, expire := context.WithCancelCause(t.Context())
	late := make(chan *httptest.ResponseRecorder)
	go func() { late <- call(ctx, s, spin, endless) }()
	await(t, s, "skiff_requests_in_flight 1")
	crowd, leave := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer leave()
	for range 12 {
		clients.Go(func() { call(crowd, s, spin, endless) })
	}
	await(t, s, "skiff_requests_in_flight 13")

	expire(context.DeadlineExceeded)
	expect(t, <-late, 429, "among so many others")
	expect(t, call(t.Context(), s, spin, endless), 429, "as many requests as it can answer")
	expect(t, call(t.Context(), s, infer, xorRequest), 200)
}

// dawdler takes some time over each event.
type dawdler struct{ *httptest.ResponseRecorder }

func (d dawdler) Flush() { time.Sleep(time.Second) }

func TestTimeoutSparesAStreamThatGoesOn(t *testing.T) {
	s := growing(t, serve.Config{Timeout: 3 * time.Second})
	synctest.Test(t, func(t *testing.T) {
		w := dawdler{httptest.NewRecorder()}
		const request = `{"prompt":"a","stream":true,"max_tokens":40,"stream_options":{"include_usage":true}}`
		body := strings.NewReader(request)
		s.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/completions", body))
		expect(t, w.ResponseRecorder, 200, `"completion_tokens":40`, "[DONE]")
	})
}

func TestDrain(t *testing.T) {
	s := newServer(t, serve.Config{})
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- s.Serve(ctx, listener) }()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	check(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n%s",
		infer, len(xorRequest), xorRequest[:9])
	_, err = conn.Read(make([]byte, 1)) // it is being read
	check(t, err)
	await(t, s, "skiff_requests_in_flight 0")
	for stop(); call(t.Context(), s, "/v2/health/ready", "").Code != 503; {
		runtime.Gosched()
	}
	fmt.Fprint(conn, xorRequest[9:])
	answer, err := io.ReadAll(conn)
	check(t, errors.Join(err, <-ended))
	if !bytes.Contains(answer, []byte("Connection: close")) || !bytes.HasSuffix(answer, []byte(`"data":[1,0]}]}`)) {
		t.Errorf("the answer is %s", answer)
	}
}
