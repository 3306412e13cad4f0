package serve_test

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/decodertest"
	"github.com/skiff/skiff/serve"
	"github.com/skiff/skiff/tensor"
)

const grow, mib = "/v2/models/grow/infer", 1 << 20

// growing serves a model that gives as many thirds as it is told, and a language model.
func growing(t *testing.T, config serve.Config) *serve.Server {
	all := models(t)
	all["grow"] = network(t, onnxtest.Input("n", tensor.Int64, 1),
		onnxtest.Initializer("third", tensor.Scalar[float32](1.0/3)),
		onnxtest.Node("Expand", "third n", "y"), onnxtest.Output("y", tensor.Float32, "n"))
	all["chat"] = load(t, decodertest.Random(t, nil), skiff.WithThreads(1)) // helpers would outlive a synctest bubble
	config.Logger = slog.New(slog.DiscardHandler)
	s, err := serve.New(all, config)
	check(t, err)
	return s
}

func floats(bytes int) string {
	return fmt.Sprintf(`{"inputs":[{"name":"n","datatype":"INT64","shape":[1],"data":[%d]}]}`, bytes/4)
}

// slowReader is a client that reads nothing until it is told to, and then keeps nothing.
type slowReader struct {
	*httptest.ResponseRecorder
	waiting, reads chan struct{}
	once           sync.Once
	length         int
}

func (w *slowReader) Write(p []byte) (int, error) {
	w.once.Do(func() { close(w.waiting) })
	<-w.reads
	w.length += len(p)
	return len(p), nil
}

func readSlowly(t *testing.T, s http.Handler, body string) (finish func() (length int)) {
	w := &slowReader{ResponseRecorder: httptest.NewRecorder(), waiting: make(chan struct{}), reads: make(chan struct{})}
	var client sync.WaitGroup
	client.Go(func() {
		s.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, grow, strings.NewReader(body)))
	})
	<-w.waiting
	return func() int {
		close(w.reads)
		client.Wait()
		return w.length
	}
}

func TestOneBudgetCoversAllRequests(t *testing.T) {
	s := growing(t, serve.Config{MemoryLimit: 3 * mib})
	expect(t, call(t.Context(), s, grow, floats(4*mib)), 413, "over the memory limit of 3 MiB")
	expect(t, call(t.Context(), s, embed, `{"input":"`+strings.Repeat("a ", mib/4)+`"}`), 413, "memory limit")

	finish := readSlowly(t, s, floats(2*mib)) // its results stay until they are read
	expect(t, call(t.Context(), s, grow, floats(2*mib)), 429, "hold the memory")
	expect(t, call(t.Context(), s, infer, xorRequest+strings.Repeat(" ", mib)), 429)
	long := `{"prompt":"` + strings.Repeat("a", 2000) + `","max_tokens":1}` // whose cache takes 1 MiB
	expect(t, call(t.Context(), s, "/v1/completions", long), 429, "hold the memory")
	expect(t, call(t.Context(), s, infer, xorRequest), 200)
	finish()

	expect(t, call(t.Context(), s, "/v1/completions", long), 200)
	expect(t, call(t.Context(), s, grow, floats(2*mib)), 200)
	await(t, s, "skiff_request_memory_bytes 0")
}

func TestLargeRepliesAreStreamed(t *testing.T) {
	const size = 8 * mib
	s := growing(t, serve.Config{})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	length := readSlowly(t, s, floats(size))()
	runtime.ReadMemStats(&after)
	if took := after.TotalAlloc - before.TotalAlloc; length < size/4*len("0.33333334,") || took > size+size/2 {
		t.Errorf("a reply of %d bytes took %d", length, took)
	}
}

// connection ends a read whose deadline has come, as a real one does.
type connection struct {
	http.ResponseWriter
	upload *io.PipeWriter
}

func (c connection) SetReadDeadline(deadline time.Time) error {
	if !deadline.IsZero() && time.Until(deadline) <= 0 {
		return c.upload.CloseWithError(os.ErrDeadlineExceeded)
	}
	return nil
}

func TestStalledUploadsTurnNobodyAway(t *testing.T) {
	const maxBody = mib
	padded := xorRequest + strings.Repeat(" ", maxBody-len(xorRequest))
	packed := compressed(t, padded)
	for encoding, sent := range map[string]string{"gzip": packed[:len(packed)-4], "": padded[:maxBody/4]} {
		s := newServer(t, serve.Config{MaxBody: maxBody, MemoryLimit: 12 * maxBody})
		synctest.Test(t, func(t *testing.T) {
			for range 40 {
				body, upload := io.Pipe()
				defer upload.CloseWithError(io.ErrUnexpectedEOF)
				r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, infer, body)
				r.Header.Set("Content-Encoding", encoding)
				go s.ServeHTTP(connection{httptest.NewRecorder(), upload}, r)
				_, err := io.WriteString(upload, sent)
				check(t, err)
				time.Sleep(4 * time.Millisecond) // so that some are refused, and some take the room of quiet ones
			}
			expect(t, call(t.Context(), s, infer, xorRequest), 200)
			expect(t, call(t.Context(), s, infer, packed, "Content-Encoding", "gzip"), 200)
		})
		await(t, s, "skiff_request_memory_bytes 0")
	}
}

func TestAStalledUploadGivesWayToALargeOne(t *testing.T) {
	const maxBody = mib
	s := newServer(t, serve.Config{MaxBody: maxBody, MemoryLimit: 12 * maxBody})
	web := httptest.NewServer(s)
	defer web.Close()
	padded := xorRequest + strings.Repeat(" ", maxBody*3/4)
	for range 4 {
		client, err := net.Dial("tcp", web.Listener.Addr().String())
		check(t, err)
		defer client.Close()
		_, err = fmt.Fprintf(client, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s",
			infer, maxBody, padded[:maxBody*3/4-1])
		check(t, err)
	}
	time.Sleep(200 * time.Millisecond) // they must have been quiet for a while
	expect(t, call(t.Context(), s, infer, padded), 200)
}
