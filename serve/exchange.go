package serve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
)

// exchange is one request and its response.
type exchange struct {
	*Server
	w     http.ResponseWriter
	r     *http.Request
	begun time.Time
	// ctx ends when the client leaves or the timer fires, and charges runs to the account.
	ctx     context.Context
	timer   *time.Timer
	account *memory.Account
	held    *memory.Account // of the server's holdings

	body              []byte
	received, hadTurn bool
	entered           *served // whose throttle counts the request
	crowdedBefore     int64   // the server's crowdedArrivals when the request was admitted

	// For the log and the metrics.
	status    int // 0 until the headers are written
	modelName string
}

func (s *Server) answer(route route, w http.ResponseWriter, r *http.Request) {
	x := &exchange{Server: s, w: w, r: r, begun: time.Now(), account: s.memory.Open(), held: s.holdings.Open()}
	defer x.account.Close()
	defer x.held.Close()
	ctx, cancel := context.WithCancelCause(memory.WithAccount(r.Context(), x.account))
	defer cancel(nil)
	x.ctx = ctx
	x.timer = time.AfterFunc(s.config.Timeout, func() { cancel(context.DeadlineExceeded) })
	defer x.timer.Stop()
	x.writeBy(x.begun.Add(s.config.Timeout + replyTime))
	err := x.dispatch(route)
	status := x.status
	if err != nil {
		status = x.statusOf(err)
		if x.status == 0 {
			x.refuse(status, err)
		}
	}
	x.record(route, status, err)
}

// writeBy sets when writing the response fails. The zero time is never.
func (x *exchange) writeBy(deadline time.Time) {
	_ = http.NewResponseController(x.w).SetWriteDeadline(deadline) // a user's wrapper may have no deadlines
}

func (x *exchange) dispatch(route route) (err error) {
	defer graph.Catch(&err)
	if err := cmp.Or(x.checkHost(), x.checkOrigin()); err != nil {
		return err
	}
	if x.isPreflight() {
		return x.answerPreflight()
	}
	if !route.probe && !x.authorized() {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
		return refusal(http.StatusUnauthorized, "the API key is missing or wrong: send it as Authorization: Bearer KEY")
	}
	if !route.takes(x.r.Method) {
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
	if x.config.APIKey == "" {
		return true
	}
	scheme, token, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(token))
	want := sha256.Sum256([]byte(x.config.APIKey))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], want[:]) == 1
}

func (x *exchange) record(route route, status int, err error) {
	took := time.Since(x.begun)
	x.metrics.requests.WithLabelValues(route.path, x.modelName, strconv.Itoa(status)).Inc()
	x.metrics.seconds.WithLabelValues(route.path, x.modelName).Observe(took.Seconds())
	level := slog.LevelInfo
	attrs := []slog.Attr{
		slog.String("method", x.r.Method), slog.String("route", route.path), slog.String("model", x.modelName),
		slog.Int("status", status), slog.Duration("took", took), slog.String("client", x.r.RemoteAddr),
	}
	bug, panicked := errors.AsType[*graph.PanicError](err)
	switch {
	case panicked:
		level = slog.LevelError
		attrs = append(attrs, slog.Any("error", err), slog.String("stack", string(bug.Stack)))
	case status >= http.StatusInternalServerError && err != nil: // other errors may quote the request
		level = slog.LevelError
		attrs = append(attrs, slog.Any("error", err))
	case route.probe:
		level = slog.LevelDebug
	}
	x.config.Logger.LogAttrs(x.ctx, level, "request", attrs...)
}
