package expr

import (
	"fmt"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Try calls build, and returns the [*tensor.Error] that a mistake in it panics
// with. Other panics go on.
func Try(build func()) (err error) {
	defer func() {
		r := recover()
		if mistake, ok := r.(*tensor.Error); ok {
			err = mistake
		} else if r != nil {
			panic(r)
		}
	}()
	build()
	return nil
}

func misuse(name, format string, args ...any) *tensor.Error {
	return &tensor.Error{Op: "expr." + name, Err: fmt.Errorf(format, args...)}
}

// must reports a failure of work in the engine as the caller's mistake.
func must[T any](name string, work func() T) (result T) {
	err := graph.Try(func() { result = work() })
	if err != nil {
		panic(misuse(name, "%w", err))
	}
	return result
}
