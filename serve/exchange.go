package serve

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/plainjson"
)

// exchange is one request and its response.
type exchange struct {
	*Server
	w     http.ResponseWriter
	r     *http.Request
	ctx   context.Context
	begun time.Time
	body  []byte

	// For the log and the metrics.
	status    int // 0 until the headers are written
	modelName string
}

// replyTime is how long after the timeout a client may take to read its answer.
const replyTime = 5 * time.Second

func (s *Server) answer(route route, w http.ResponseWriter, r *http.Request) {
	x := &exchange{Server: s, w: w, r: r, begun: time.Now()}
	deadline := x.begun.Add(s.config.Timeout)
	ctx, cancel := context.WithDeadline(r.Context(), deadline)
	defer cancel()
	x.ctx = ctx
	_ = http.NewResponseController(w).SetWriteDeadline(deadline.Add(replyTime)) // a user's wrapper may have no deadlines
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(deadline)
	}
	err := x.dispatch(route)
	status := x.status
	if err != nil {
		if status = x.statusOf(err); x.status == 0 {
			x.refuse(status, err)
		}
	}
	x.record(route, status, err)
}

func (x *exchange) dispatch(route route) (err error) {
	defer graph.Catch(&err)
	if !route.probe && !x.authorized() {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
		return refusal(http.StatusUnauthorized, "the API key is missing or wrong: send it as Authorization: Bearer KEY")
	}
	if method := x.r.Method; route.method != "" && method != route.method && (method != http.MethodHead || route.method != http.MethodGet) {
		x.w.Header().Set("Allow", route.method)
		return refusal(http.StatusMethodNotAllowed, "this route takes %s", route.method)
	}
	if route.method != http.MethodPost {
		x.discardBody()
		return route.handle(x)
	}
	return x.admit(route.handle)
}

// authorized compares hashes, so that its time tells nothing of the key, not even its length.
func (x *exchange) authorized() bool {
	scheme, token, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	given, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(x.config.APIKey))
	return x.config.APIKey == "" || strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], want[:]) == 1
}

// decode reads the body's JSON.
func (x *exchange) decode(into any) error {
	if err := plainjson.Decode(x.body, into); err != nil {
		return badRequest("%w", err)
	}
	return nil
}

func (x *exchange) writeHeader(status int, contentType string) {
	header := x.w.Header()
	header.Set("Content-Type", contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	if x.draining.Load() {
		header.Set("Connection", "close")
	}
	x.status = status
	x.w.WriteHeader(status)
}

func (x *exchange) write(status int, contentType string, parts ...[]byte) error {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	x.w.Header().Set("Content-Length", strconv.Itoa(length))
	x.writeHeader(status, contentType)
	for _, part := range parts {
		if _, err := x.w.Write(part); err != nil {
			return refusal(statusClientLeft, "%w", err)
		}
	}
	return nil
}

// object is JSON that is only written.
type object = map[string]any

func (x *exchange) reply(body any) error { return x.replyWith(http.StatusOK, body) }

func (x *exchange) replyWith(status int, body any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return x.write(status, "application/json", text)
}

func (x *exchange) record(route route, status int, err error) {
	took := time.Since(x.begun)
	x.metrics.requests.WithLabelValues(route.path, x.modelName, strconv.Itoa(status)).Inc()
	x.metrics.seconds.WithLabelValues(route.path, x.modelName).Observe(took.Seconds())
	level, attrs := slog.LevelInfo, []slog.Attr{
		slog.String("method", x.r.Method), slog.String("route", route.path), slog.String("model", x.modelName),
		slog.Int("status", status), slog.Duration("took", took), slog.String("client", x.r.RemoteAddr),
	}
	switch bug, panicked := errors.AsType[*graph.PanicError](err); {
	case panicked:
		level, attrs = slog.LevelError, append(attrs, slog.Any("error", err), slog.String("stack", string(bug.Stack)))
	case status >= http.StatusInternalServerError && err != nil: // other errors may quote the request
		level, attrs = slog.LevelError, append(attrs, slog.Any("error", err))
	case route.probe:
		level = slog.LevelDebug
	}
	x.config.Logger.LogAttrs(x.ctx, level, "request", attrs...)
}
