package engine

import (
	"context"
	"errors"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
)

// The classes of error, which package skiff explains.
var (
	ErrClosed   = errors.New("the model or executor is closed")
	ErrBadInput = errors.New("bad input")
)

// classified is an error that also matches a class, which adds nothing to its text.
type classified struct {
	error
	class error
}

func (c classified) Unwrap() []error { return []error{c.error, c.class} }

// Classify returns err so that it matches class too.
func Classify(err, class error) error { return classified{err, class} }

// BadInput returns err so that it matches ErrBadInput.
func BadInput(err error) error { return classified{err, ErrBadInput} }

// ErrModelClosed is what a model answers after Close.
var ErrModelClosed = Classify(errors.New("the model is closed"), ErrClosed)

// BlameInputs classifies the failure of a plan, which may since have been closed. The
// built-in operators have no reason to fail but the values and sizes that they are given.
func BlameInputs(ctx context.Context, err error, closed bool) error {
	_, panicked := errors.AsType[*graph.PanicError](err)
	_, broken := errors.AsType[graph.DeviceError](err)
	if broken && closed { // Close took the weights before the run began
		return ErrModelClosed
	}
	_, exhausted := errors.AsType[memory.Exhausted](err)
	exhausted = exhausted || errors.Is(err, memory.ErrBusy)
	if panicked || broken || exhausted || ctx.Err() != nil || errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return BadInput(err)
}
