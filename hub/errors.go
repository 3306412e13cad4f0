package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
)

// ErrNotCached matches the error for what the cache doesn't know, when the hub
// can't be asked or refuses to say. The file may well exist.
var ErrNotCached = errors.New("not in the cache")

// A notCachedError doesn't wrap its cause, which must never read as fs.ErrNotExist.
type notCachedError struct{ cause error }

func (notCachedError) Unwrap() error { return ErrNotCached }

func (e notCachedError) Error() string {
	message := fmt.Sprintf("%v, and %v", ErrNotCached, e.cause)
	if isOutage(e.cause) {
		message += ": run this once while the hub can be reached, to complete the cache"
	}
	return message
}

// A missingError matches fs.ErrNotExist.
type missingError string

const (
	errNoSuchFile        = missingError("no such file on the hub")
	errNoSuchFileOrModel = missingError("no such file on the hub, or no such model or revision")
)

func (e missingError) Error() string      { return string(e) }
func (missingError) Is(target error) bool { return target == fs.ErrNotExist }

// An outageError is the lack of an answer from the hub, as opposed to a refusal.
type outageError struct{ error }

func (e outageError) Unwrap() error { return e.error }

func isOutage(err error) bool {
	_, ok := errors.AsType[outageError](err)
	return ok
}

func isTransient(status int) bool {
	return status >= 500 || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

func statusError(response *http.Response) error {
	status := response.StatusCode
	code := response.Header.Get("X-Error-Code")
	answer := strings.TrimSpace(fmt.Sprintf("the hub answered %d %s", status, http.StatusText(status)))
	switch {
	case isTransient(status):
		if wait := askedWait(response); wait > 0 {
			answer += fmt.Sprintf(" and asks for a wait of %v", wait)
		}
		return outageError{errors.New(answer)}
	case code == "GatedRepo":
		return fmt.Errorf("%s: the model is gated; accept its terms on the hub and set HF_TOKEN", answer)
	case code == "RevisionNotFound":
		return fmt.Errorf("%s: the model has no such commit, tag or branch", answer)
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound:
		return fmt.Errorf("%s: check the model's name, and set HF_TOKEN if it is private", answer)
	}
	return errors.New(answer)
}
