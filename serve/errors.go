package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/task"
)

// statusClientLeft is nginx's. It is only logged and counted.
const statusClientLeft = 499

// statusError is an error that knows its status.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func refusal(status int, format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), status}
}

func badRequest(format string, args ...any) error {
	return refusal(http.StatusBadRequest, format, args...)
}

// memoryStatus returns the status for a lack of memory, or 0 for any other error.
func memoryStatus(err error) int {
	if _, exhausted := errors.AsType[memory.Exhausted](err); exhausted || errors.Is(err, memory.ErrBusy) {
		return http.StatusTooManyRequests
	}
	if errors.Is(err, memory.ErrTooLarge) {
		return http.StatusRequestEntityTooLarge
	}
	return 0
}

func (x *exchange) statusOf(err error) int {
	if status := memoryStatus(err); status != 0 {
		return status
	}
	if known, ok := errors.AsType[statusError](err); ok {
		return known.status
	}
	switch {
	case errors.Is(context.Cause(x.ctx), context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	case x.ctx.Err() != nil:
		return statusClientLeft
	case errors.Is(err, skiff.ErrBadInput):
		return http.StatusBadRequest
	case errors.Is(err, skiff.ErrClosed):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

func (x *exchange) refuse(status int, err error) {
	if status == http.StatusTooManyRequests {
		x.w.Header().Set("Retry-After", "1")
	}
	x.body = nil
	x.account.Close() // the rest of an upload may be slow to come
	x.discardBody()
	_ = x.replyWith(status, x.errorBody(status, err)) // it fails only if the client has left
}

// codes are those of OpenAI's that clients branch on.
var codes = map[int]any{
	http.StatusUnauthorized:    "invalid_api_key",
	http.StatusNotFound:        "model_not_found",
	http.StatusTooManyRequests: "rate_limit_exceeded",
}

func (x *exchange) errorMessage(status int, err error) string {
	if status == http.StatusGatewayTimeout {
		return fmt.Sprintf("the request took more than the server's limit of %v", x.config.Timeout)
	}
	return err.Error()
}

// errorBody has the form of the protocol that the path belongs to.
func (x *exchange) errorBody(status int, err error) object {
	message := x.errorMessage(status, err)
	switch path := x.r.URL.Path; {
	case path == "/v2/rerank":
		return object{"message": message}
	case path == "/predict" || path == "/embed_sparse":
		return object{"error": message, "error_type": errorType(status)}
	case !strings.HasPrefix(path, "/v1/") && path != "/tokenize" && path != "/detokenize":
		return object{"error": message}
	}
	kind := "invalid_request_error"
	switch {
	case status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case status >= http.StatusInternalServerError:
		kind = "server_error"
	}
	code := codes[status]
	if errors.Is(err, task.ErrContextLength) {
		code = "context_length_exceeded"
	}
	return object{"error": object{"message": message, "type": kind, "param": nil, "code": code}}
}

// errorType is text-embeddings-inference's word for a failure.
func errorType(status int) string {
	switch {
	case status == http.StatusTooManyRequests:
		return "Overloaded"
	case status >= http.StatusInternalServerError:
		return "Backend"
	}
	return "Validation"
}
