package serve

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
)

const (
	// firstRead is the room that a body starts with, whatever length it claims.
	firstRead = 4 << 10
	// stallTime is how long an upload may send nothing.
	stallTime = 10 * time.Second
)

var decompressors = map[string]func(io.Reader) (io.Reader, error){
	"gzip":    func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
}

func (x *exchange) tooLarge() error {
	return refusal(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes", x.config.MaxBody)
}

// readBody decompresses a body only once it has all come, so that one which stalls holds no more than it has sent.
func (x *exchange) readBody() error {
	encoding := strings.ToLower(x.r.Header.Get("Content-Encoding"))
	decompress := decompressors[encoding]
	if decompress == nil && encoding != "" && encoding != "identity" {
		return refusal(http.StatusUnsupportedMediaType,
			"Content-Encoding is %.40q: want gzip, deflate or none", encoding)
	}
	wire, err := x.receive()
	if err != nil || decompress == nil {
		x.body = wire
		return x.bodyError(err)
	}
	defer x.account.Give(cap(wire))
	plain, err := decompress(bytes.NewReader(wire))
	if err == nil {
		x.body, err = x.readAll(plain, x.config.MaxBody)
	}
	return x.bodyError(err)
}

func (x *exchange) bodyError(err error) error {
	_, refused := errors.AsType[statusError](err)
	switch {
	case err == nil || refused || memoryStatus(err) != 0:
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal(http.StatusRequestTimeout,
			"the body stalled for %v, or did not arrive within %v", stallTime, x.config.Timeout)
	case x.ctx.Err() != nil:
		return err
	}
	return badRequest("the body cannot be read: %w", err)
}

func (x *exchange) receive() ([]byte, error) {
	u := &upload{exchange: x}
	defer x.uploads.forget(u)
	expected := x.r.ContentLength
	if expected < 0 {
		expected = x.config.MaxBody
	}
	wire, err := x.readAll(u, expected)
	if err == nil {
		x.received = true
		// From here on the connection is read only to learn that the client has left.
		_ = http.NewResponseController(x.w).SetReadDeadline(time.Time{})
	}
	return wire, err
}

// readAll is io.ReadAll on the request's account. Its room doubles as the bytes come,
// up to what is expected, so that a length that is only claimed takes none.
func (x *exchange) readAll(r io.Reader, expected int64) (data []byte, err error) {
	defer memory.Catch(&err)
	for {
		if len(data) == cap(data) {
			size := max(2*len(data), firstRead)
			if int64(len(data)) <= expected {
				size = int(min(int64(size), expected+1)) // one more, to meet the end
			}
			if err := x.account.Take(size); err != nil {
				return nil, err
			}
			outgrown := data
			data = append(memory.Raw(size)[:0], outgrown...)
			x.account.Give(cap(outgrown))
		}
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case int64(len(data)) > x.config.MaxBody:
			return nil, x.tooLarge()
		case err == io.EOF:
			return data, nil
		case err != nil:
			return nil, err
		}
	}
}

// dropBody lets go of a body that has been decoded.
func (x *exchange) dropBody() {
	x.account.Give(cap(x.body))
	x.body = nil
}

// discardBody reads what is left of a request whose body is not wanted. Many clients
// send all before they read, and would see a broken connection in place of the answer.
func (x *exchange) discardBody() {
	if x.received || x.r.ContentLength == 0 {
		return
	}
	_ = http.NewResponseController(x.w).SetReadDeadline(time.Now().Add(replyTime / 2))
	if x.r.Header.Get("Expect") == "" {
		_, _ = io.CopyN(io.Discard, x.r.Body, 1<<30)
	}
}
