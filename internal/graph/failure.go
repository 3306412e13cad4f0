package graph

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/skiff/skiff/internal/base/memory"
)

// failure carries an error up to the nearest Catch.
type failure struct{ err error }

func (f failure) Error() string { return f.err.Error() }

// Failf abandons the work in hand with an error.
func Failf(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// Check abandons the work in hand if err is not nil.
func Check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Catch, when deferred, stores a failure in err. Any other panic is stored as
// a [*PanicError], since no input may kill the process.
func Catch(err *error) {
	if r := recover(); r != nil {
		*err = asError(r)
	}
}

// Try returns what [Catch] makes of the failure of some work, or nil.
func Try(work func()) (err error) {
	defer Catch(&err)
	work()
	return nil
}

// Succeeds reports whether some work ends without a failure. It is for what may be
// left undone, or left for a run to report. A [*PanicError] is passed on.
func Succeeds(work func()) bool {
	err := Try(work)
	if _, isBug := errors.AsType[*PanicError](err); isBug {
		Check(err)
	}
	return err == nil
}

// Blame, when deferred, puts the name of a culprit before a failure, unless it is
// there already: the steps of a body or a decomposition share their node's name.
func Blame(culprit func() string) {
	if r := recover(); r != nil {
		err := asError(r)
		if name := culprit(); name != "" && !strings.HasPrefix(err.Error(), name+": ") {
			err = fmt.Errorf("%s: %w", name, err)
		}
		panic(failure{err})
	}
}

// PanicError is a panic that was not a failure: a fault in a kernel, ours or a
// user's, and never the right answer to bad input.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

func asError(recovered any) error {
	switch r := recovered.(type) {
	case failure:
		return r.err
	case memory.Exhausted:
		return r
	}
	return &PanicError{Value: recovered, Stack: debug.Stack()}
}
