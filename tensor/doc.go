// Package tensor holds data: dense, row-major arrays with an element type, a
// shape and a place. It has no arithmetic; package expr has that.
//
// [Of] wraps a Go slice and [Data] gives it back, both without copying.
// [Alloc] takes memory from an [Allocator]. The collector frees host memory;
// [Tensor.Release] hands memory back early to a [Pool] or a device.
//
// A programmer's mistake, such as a shape that does not fit its data, panics
// with an [*Error]. Functions that take sizes from outside return errors.
package tensor

import "fmt"

// Error is what a misuse of a tensor or an expression panics with.
type Error struct {
	// Op is the function that was misused.
	Op string
	// Err says what was wrong.
	Err error
}

func (e *Error) Error() string { return e.Op + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

func misuse(op, format string, args ...any) *Error {
	return &Error{Op: op, Err: fmt.Errorf(format, args...)}
}
