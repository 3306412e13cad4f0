package serve

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"
)

// bodiesAtOnce is how many of the largest bodies the requests under way may hold together.
const bodiesAtOnce = 4

func busy(reason string) error {
	return refusal(http.StatusTooManyRequests, "the server is busy: %s", reason)
}

// admit reads a request's body and handles it, if there is room for both.
func (x *exchange) admit(handle func(*exchange) error) error {
	if x.r.ContentLength > x.config.MaxBody {
		return x.tooLarge()
	}
	if x.admitted.Load() >= int64(x.config.MaxRequests) {
		return errQueueFull
	}
	meter := &meter{exchange: x}
	defer func() { x.bodyBytes.Add(-meter.count) }()
	if err := x.readBody(meter); err != nil {
		return err
	}
	// Only now does it take a place, so that uploads which stall fill no queue.
	defer x.admitted.Add(-1)
	if x.admitted.Add(1) > int64(x.config.MaxRequests) {
		return errQueueFull
	}
	return handle(x)
}

func (x *exchange) tooLarge() error {
	return refusal(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes", x.config.MaxBody)
}

func (x *exchange) readBody(meter *meter) (err error) {
	// A few bytes of compressed data can go on for ever and give nothing.
	wire := io.LimitReader(x.r.Body, x.config.MaxBody+1)
	switch encoding := strings.ToLower(x.r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
		meter.source = wire
	case "gzip":
		meter.source, err = gzip.NewReader(wire)
	case "deflate":
		meter.source, err = zlib.NewReader(wire)
	default:
		return refusal(http.StatusUnsupportedMediaType, "Content-Encoding is %.40q: want gzip, deflate or none", encoding)
	}
	if err == nil {
		x.body, err = io.ReadAll(meter)
	}
	switch _, refused := errors.AsType[statusError](err); {
	case refused:
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal(http.StatusRequestTimeout, "the body did not arrive within %v", x.config.Timeout)
	case err != nil && x.ctx.Err() != nil:
		return err
	case err != nil:
		return badRequest("the body cannot be read: %w", err)
	}
	// From here on the connection is read only to learn that the client has left.
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Time{})
	return nil
}

// meter holds a body to the limits as it comes, so that a length that is only claimed takes no room.
type meter struct {
	*exchange
	source io.Reader
	count  int64
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.source.Read(p)
	m.count += int64(n)
	switch all := m.bodyBytes.Add(int64(n)); {
	case m.count > m.config.MaxBody:
		return n, m.tooLarge()
	case all > bodiesAtOnce*m.config.MaxBody:
		return n, busy("it holds too many large requests")
	}
	return n, err
}

// discardBody reads what is left of a request whose body is not wanted. Many clients
// send all before they read, and would see a broken connection in place of the answer.
func (x *exchange) discardBody() {
	if x.body != nil || x.r.ContentLength == 0 {
		return
	}
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Now().Add(replyTime / 2))
	if x.r.Header.Get("Expect") == "" {
		_, _ = io.CopyN(io.Discard, x.r.Body, 1<<30)
	}
}

// patience is how much longer the request may wait for its turn.
func (x *exchange) patience() time.Duration { return x.config.Timeout/2 - time.Since(x.begun) }

var errQueueFull, errNoTurn = busy("its queue is full"), busy("the request's turn did not come")

// run does some work when the model has room for it.
func (x *exchange) run(m *served, work func() error) error {
	select {
	case m.runs <- struct{}{}:
	default:
		select {
		case m.runs <- struct{}{}:
		case <-time.After(x.patience()):
			return errNoTurn
		case <-x.ctx.Done():
			return x.ctx.Err()
		}
	}
	defer func() { <-m.runs }()
	return work()
}
