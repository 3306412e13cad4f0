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
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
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
	// onDevice are the contents of Vars, likewise.
	onDevice []weak.Pointer[tensor.Tensor]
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

// Close releases the plans, the working memory, and all that Vars hold on a device.
// Tensors that were read stay valid, and all later work fails with [skiff.ErrClosed].
func (ex *Executor) Close() error {
	for _, held := range ex.programs {
		if p := held.Value(); p != nil {
			p.close()
		}
	}
	for _, held := range ex.onDevice {
		if t := held.Value(); t != nil {
			t.Release()
		}
	}
	ex.closed = true
	ex.programs, ex.onDevice = nil, nil
	ex.eager = nil
	return nil
}

func (ex *Executor) remember(p *program) { ex.programs = appendWeakly(ex.programs, p) }

// own has Close release some contents, if they are on a device.
func (ex *Executor) own(contents *graph.Array) {
	if contents.Remote != nil {
		ex.onDevice = appendWeakly(ex.onDevice, contents.Remote.Owner)
	}
}

// appendWeakly first drops what has been collected, if the list would have to grow.
func appendWeakly[T any](list []weak.Pointer[T], added *T) []weak.Pointer[T] {
	if len(list) == cap(list) {
		list = slices.DeleteFunc(list, func(held weak.Pointer[T]) bool { return held.Value() == nil })
	}
	return append(list, weak.Make(added))
}
