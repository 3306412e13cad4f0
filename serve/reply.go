package serve

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/skiff/skiff/internal/base/generic"
)

const (
	// replyTime is how long a client may take over an event, or over a piece of a reply once the timeout has passed.
	replyTime = 5 * time.Second
	// replyPiece is the most of a reply that is held before it is sent.
	replyPiece = 256 << 10
)

// object is JSON that is only written.
type object = map[string]any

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

func (x *exchange) reply(body any) error { return x.replyWith(http.StatusOK, body) }

func (x *exchange) replyWith(status int, body any) error {
	return x.write(status, "application/json", func(w io.Writer) error { return writeJSON(w, "", body) })
}

// replyWithList writes an object, and in it a list whose items are made and sent one at a time.
func (x *exchange) replyWithList(name string, length int, item func(i int) any, others object) error {
	return x.write(http.StatusOK, "application/json", func(w io.Writer) error {
		if _, err := fmt.Fprintf(w, "{%q:[", name); err != nil {
			return err
		}
		for i := range length {
			separator := generic.Pick(i > 0, ",", "")
			if err := writeJSON(w, separator, item(i)); err != nil {
				return err
			}
		}
		rest, err := json.Marshal(others)
		if err == nil {
			_, err = fmt.Fprintf(w, "],%s", rest[len("{"):])
		}
		return err
	})
}

func writeJSON(w io.Writer, before string, value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s", before, text)
	}
	return err
}

// write sends what fill writes. A short reply has a Content-Length, and a long one goes in pieces.
func (x *exchange) write(status int, contentType string, fill func(io.Writer) error) error {
	w := &replyWriter{exchange: x, replyStatus: status, contentType: contentType}
	if err := fill(w); err != nil {
		return err
	}
	if x.status == 0 {
		x.w.Header().Set("Content-Length", strconv.Itoa(len(w.held)))
	}
	return w.send(w.held)
}

type replyWriter struct {
	*exchange
	replyStatus int
	contentType string
	held        []byte
}

func (w *replyWriter) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, replyPiece) {
		w.held = append(w.held, piece...)
		if len(w.held) >= replyPiece {
			if err := w.send(w.held); err != nil {
				return 0, err
			}
			w.held = w.held[:0]
		}
	}
	return len(p), nil
}

func (w *replyWriter) send(piece []byte) error {
	if w.status == 0 {
		w.writeHeader(w.replyStatus, w.contentType)
	}
	left := max(w.config.Timeout-time.Since(w.begun), 0)
	_ = http.NewResponseController(w.w).SetWriteDeadline(time.Now().Add(left + replyTime))
	if _, err := w.w.Write(piece); err != nil {
		return refusal(statusClientLeft, "%w", err)
	}
	return nil
}

// send writes an event whose data is JSON.
func (x *exchange) send(name string, body object) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return x.sendEvent(name, data)
}

// sendEvent writes one server-sent event, whose name may be empty.
func (x *exchange) sendEvent(name string, data []byte) error {
	if x.status == 0 {
		x.w.Header().Set("Cache-Control", "no-cache")
		x.writeHeader(http.StatusOK, "text/event-stream")
	}
	x.writeBy(time.Now().Add(replyTime)) // a slow reader holds up a run
	// On HTTP/2 a deadline that is left would end the stream between two events.
	defer x.writeBy(time.Time{})
	nameLine := generic.Pick(name == "", "", "event: "+name+"\n")
	_, err := fmt.Fprintf(x.w, "%sdata: %s\n\n", nameLine, data)
	flushErr := http.NewResponseController(x.w).Flush()
	if err := cmp.Or(err, flushErr); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return refusal(statusClientLeft, "%w", err)
	}
	return nil
}
