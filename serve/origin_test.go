package serve_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/skiff/skiff/serve"
)

func TestOtherPagesAreRefused(t *testing.T) {
	const friend, stranger = "https://friend.example", "https://stranger.example"
	s := newServer(t, serve.Config{AllowedOrigins: []string{friend}})
	expect(t, call(t.Context(), s, infer, xorRequest, "Origin", stranger), 403, "--allow-origin")
	expect(t, call(t.Context(), s, infer, xorRequest, "Origin", "null"), 403)
	expect(t, call(t.Context(), s, infer, xorRequest, "Sec-Fetch-Site", "cross-site"), 403)
	expect(t, call(t.Context(), s, "/v1/models", "", "Origin", stranger), 403)
	expect(t, call(t.Context(), s, infer, xorRequest, "Origin", "http://example.com"), 200) // the request's own host
	openToAll := newServer(t, serve.Config{AllowedOrigins: []string{"*"}})
	expect(t, call(t.Context(), openToAll, infer, xorRequest, "Origin", stranger), 200)

	preflight := httptest.NewRequestWithContext(t.Context(), http.MethodOptions, infer, nil)
	w := httptest.NewRecorder()
	preflight.Header.Set("Origin", friend)
	preflight.Header.Set("Access-Control-Request-Headers", "authorization")
	s.ServeHTTP(w, preflight)
	expect(t, w, 204)
	answer := call(t.Context(), s, infer, xorRequest, "Origin", friend, "Sec-Fetch-Site", "cross-site")
	expect(t, answer, 200)
	allowedHeaders := w.Header().Get("Access-Control-Allow-Headers")
	allowedOrigin := answer.Header().Get("Access-Control-Allow-Origin")
	if allowedHeaders != "authorization" || allowedOrigin != friend {
		t.Errorf("the browser is told %v, and then %v", w.Header(), answer.Header())
	}
	if _, err := serve.New(nil, serve.Config{AllowedOrigins: []string{"friend.example"}}); err == nil {
		t.Error("an origin with no scheme was taken")
	}
}

func TestForeignHostsAreRefusedOnLoopback(t *testing.T) {
	s := newServer(t, serve.Config{AllowedHosts: []string{"Proxy.example"}})
	status := func(local, host string) int {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(local)})
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, infer, strings.NewReader(xorRequest))
		w := httptest.NewRecorder()
		r.Host = host
		s.ServeHTTP(w, r)
		return w.Code
	}
	for host, want := range map[string]int{
		"localhost:8080": 200, "LOCALHOST.": 200, "app.localhost": 200,
		"127.0.0.1:8080": 200, "[::1]:8080": 200, "proxy.example:443": 200,
		"rebound.example:8080": 403, "localhost.example": 403, "127.0.0.1.example": 403,
	} {
		if got := status("127.0.0.1", host); got != want {
			t.Errorf("%s: got %d, want %d", host, got, want)
		}
	}
	if got := status("192.0.2.1", "rebound.example"); got != 200 {
		t.Errorf("on another address: got %d", got)
	}
}
