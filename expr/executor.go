package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"weak"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
)

// Mode says when an executor's operators do their work.
type Mode int

const (
	// Eager computes each operator when it is called. A later write to an input
	// changes nothing built before.
	Eager Mode = iota
	// LazyContent fixes an operator's shapes when it is called, so resizing an
	// input after that is an error. Contents are computed when they are read,
	// and follow later writes.
	LazyContent
	// LazyFull compiles, fuses and computes an expression when it is read. Inputs
	// may be rewritten and resized, and only what depends on them is redone.
	LazyFull
)

func (m Mode) String() string {
	if m < Eager || m > LazyFull {
		return fmt.Sprintf("Mode(%d)", int(m))
	}
	return [...]string{"Eager", "LazyContent", "LazyFull"}[m]
}

var errClosed = engine.Classify(errors.New("the executor is closed"), skiff.ErrClosed)

// Executor has one mode and one place for life, and serves one goroutine at a time.
type Executor struct {
	tracer  //nolint:unused // package private reaches it
	mode    Mode
	options []skiff.Option
	config  exec.Config
	ctx     context.Context
	eager   *exec.Eager
	closed  bool

	// clock counts writes to inputs, and recut is when one last changed its LoD.
	clock, recut tick
	operations   int
	inputs       int
	// openSources has the bits of the inputs that have open dimensions.
	openSources  uint64
	measurements []measurement
	// programs belong to the Vars that they compute, and are here for Close.
	programs []weak.Pointer[program]
}

// tick is a reading of an executor's clock.
type tick uint64

// NewExecutor returns an executor with the options that a model takes.
func NewExecutor(mode Mode, options ...skiff.Option) (*Executor, error) {
	if mode < Eager || mode > LazyFull {
		return nil, fmt.Errorf("%v is not a mode", mode)
	}
	config, err := engine.Configure(options)
	if err != nil {
		return nil, err
	}
	config.Resident = true
	ex := private.New[Executor](trace)
	ex.mode = mode
	ex.options = slices.Clone(options)
	ex.config = config
	ex.ctx = context.Background()
	ex.eager = exec.NewEager(config)
	return ex, nil
}

// spare holds the executors that compute with values that have none.
var spare = sync.Pool{New: func() any {
	ex, _ := NewExecutor(Eager) // the defaults are valid
	return ex
}}

// Mode returns when the executor does its work.
func (ex *Executor) Mode() Mode { return ex.mode }

// SetContext sets the context of the work that operators do when they are
// called. Once it is cancelled they do none, and their results hold its error.
func (ex *Executor) SetContext(ctx context.Context) { ex.ctx = ctx }

// Close releases the plans and the working memory. Tensors that were read stay
// valid, and all later work fails with [skiff.ErrClosed].
func (ex *Executor) Close() error {
	for _, held := range ex.programs {
		if p := held.Value(); p != nil {
			p.close()
		}
	}
	ex.closed = true
	ex.programs = nil
	ex.eager = nil
	return nil
}

func (ex *Executor) remember(p *program) {
	if len(ex.programs) == cap(ex.programs) {
		isGone := func(held weak.Pointer[program]) bool { return held.Value() == nil }
		ex.programs = slices.DeleteFunc(ex.programs, isGone)
	}
	ex.programs = append(ex.programs, weak.Make(p))
}
