package jinja

import (
	"errors"
	"fmt"
)

// ErrLimit matches the error for a template that is too long, or that needs too much work, depth or memory.
var ErrLimit = errors.New("a limit was passed")

// Refusal is the error of a template that called raise_exception, as templates do for a conversation that their
// model cannot take.
type Refusal struct {
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// failure carries an error up to [catch].
type failure struct{ err error }

func abort(err error) {
	panic(failure{err})
}

func fail(format string, args ...any) {
	abort(fmt.Errorf(format, args...))
}

// unsupported refuses what Jinja or Python has and this package lacks.
func unsupported(format string, args ...any) {
	fail("%s is not supported", fmt.Sprintf(format, args...))
}

func exceed(format string, args ...any) {
	fail("%w: %s", ErrLimit, fmt.Sprintf(format, args...))
}

// catch is deferred. It stores a failure in err, with the template's line unless that is 0.
func catch(err *error, line *int) {
	switch thrown := recover().(type) {
	case nil:
	case failure:
		*err = thrown.err
		if *line > 0 {
			*err = fmt.Errorf("line %d: %w", *line, thrown.err)
		}
	default:
		panic(thrown)
	}
}
