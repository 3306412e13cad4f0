package hub

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// failAtFirst gives a number of requests to fail, and the rest to serve.
func failAtFirst(times int32, fail, serve http.HandlerFunc) http.HandlerFunc {
	var count atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		if count.Add(1) <= times {
			fail(w, r)
		} else {
			serve(w, r)
		}
	}
}

func TestRetries(t *testing.T) {
	for name, fail := range map[string]http.HandlerFunc{
		"408": answer(408), "429": answer(429), "500": answer(500), "503": answer(503), "drop": drop, "stall": stall,
	} {
		t.Run(name, func(t *testing.T) {
			m := newMockHub(t)
			if name == "stall" {
				t.Setenv("HF_HUB_ETAG_TIMEOUT", "0.2")
				t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.2")
			}
			m.set(&m.onHub, failAtFirst(2, fail, m.serveHub))
			m.set(&m.onStorage, failAtFirst(2, fail, serveText(weights)))
			wantFile(t, newClient(t), "onnx/model.onnx", weights)
			m.set(&m.onHub, failAtFirst(2, fail, m.serveHub))
			wantFiles(t, "config.json", "onnx/model.onnx")
		})
	}
}

func TestTriesAreCounted(t *testing.T) {
	for _, test := range []struct {
		answer   http.HandlerFunc
		message  string
		requests int
	}{
		{answer(503), "503", 6},
		{answer(401), "401", 1},
		{answer(429, "Retry-After", "3600"), "a wait of 1h", 1},
		{answer(307, "Location", "/"), "redirects", 1 + maxRedirects},
	} {
		m := newMockHub(t)
		m.set(&m.onHub, test.answer)
		wantError(t, newClient(t), "config.json", test.message)
		if m.requests() != test.requests {
			t.Errorf("%s: %d requests, want %d", test.message, m.requests(), test.requests)
		}
	}
}

func TestPauses(t *testing.T) {
	for attempt, want := range []time.Duration{1, 2, 4, 8, 8} {
		if got := pause(time.Second, maxPauseGrowth*time.Second, attempt, nil); got != want*time.Second {
			t.Errorf("pause %d is %v", attempt, got)
		}
	}
	inAMinute := time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)
	for _, test := range []struct {
		status                int
		retryAfter, rateLimit string
		least, most           time.Duration // in seconds
	}{
		{502, "7", "", 8, 8},
		{429, "7", `"api";r=0;t=55`, 56, 56},
		{429, "7", `"api";r=10;t=55`, 8, 8},
		{429, "-7", "", 1, 1},
		{503, "soon", "", 1, 1},
		{503, inAMinute, "", 50, 61},
		{429, "99999999999999999999", "", maxSeconds, maxSeconds + 1},
	} {
		response := &http.Response{StatusCode: test.status, Header: http.Header{}}
		response.Header.Set("Retry-After", test.retryAfter)
		response.Header.Set("RateLimit", test.rateLimit)
		if got := pause(time.Second, time.Second, 0, response) / time.Second; got < test.least || got > test.most {
			t.Errorf("%+v: %d s", test, got)
		}
	}
}

func TestAskedWaitIsKeptUntilCancelled(t *testing.T) {
	m := newMockHub(t)
	m.set(&m.onHub, failAtFirst(1, answer(429, "Retry-After", "100"), m.serveHub))
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := newClient(t).File(ctx, testRepo, "config.json"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestOneQuickTryWhereThereIsAnotherWay(t *testing.T) {
	m := newMockHub(t)
	wantFile(t, newClient(t), "config.json", config)
	m.set(&m.onHub, failAtFirst(2, answer(429), m.serveHub))
	before := m.requests()
	c := newClient(t)
	wantFile(t, c, "config.json", config)
	wantError(t, c.Impatient(), "onnx/model.onnx", "not in the cache")
	if asked := m.requests() - before; asked != 1 {
		t.Errorf("%d requests, want 1", asked)
	}
	wantFile(t, c, "onnx/model.onnx", weights)
}

func TestTimeoutVariables(t *testing.T) {
	isolate(t)
	for value, want := range map[string][3]time.Duration{
		"":           {2 * time.Second, 10 * time.Second, 30 * time.Second},
		"1":          {time.Second, time.Second, time.Second},
		"60":         {time.Minute, time.Minute, time.Minute},
		"9999999999": {maxSeconds * time.Second, maxSeconds * time.Second, maxSeconds * time.Second},
	} {
		t.Setenv("HF_HUB_ETAG_TIMEOUT", value)
		t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", value)
		c := newClient(t)
		if got := [3]time.Duration{c.quickTimeout, c.askTimeout, c.stallTimeout}; got != want {
			t.Errorf("%q gave %v", value, got)
		}
	}
	for _, value := range []string{"10s", "-1", "NaN"} {
		t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", value)
		if _, err := New(); err == nil || !strings.Contains(err.Error(), "HF_HUB_DOWNLOAD_TIMEOUT") {
			t.Errorf("%q gave %v", value, err)
		}
	}
}
