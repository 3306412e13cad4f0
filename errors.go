package skiff

import "github.com/skiff/skiff/internal/engine"

var (
	// ErrClosed matches, by [errors.Is], the error of work on a model or an
	// executor that has been closed.
	ErrClosed = engine.ErrClosed

	// ErrBadInput matches, by [errors.Is], the error of a run that other
	// arguments could have avoided: a wrong name, type or shape, a value that an
	// operator refuses, such as an index out of range, or a size past the memory
	// limit. On a user's own place, a kernel's error matches only if it wraps this.
	ErrBadInput = engine.ErrBadInput
)
