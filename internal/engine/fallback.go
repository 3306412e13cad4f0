package engine

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/skiff/skiff/internal/graph"
)

// fallback holds a program that few models need. It has its own copy of the
// weights, so it is made for a run, and kept only once a run has succeeded.
type fallback struct {
	compile func() (*program, error)

	mu      sync.Mutex
	program *program
	users   int
	closed  bool
	proven  atomic.Bool
}

// acquire returns the program. Unless it fails, release must follow.
func (f *fallback) acquire() (*program, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.program == nil {
		p, err := f.compile()
		if err != nil {
			return nil, err
		}
		f.program = p
	}
	f.users++
	return f.program, nil
}

func (f *fallback) release(succeeded bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if succeeded {
		f.proven.Store(true)
	}
	f.users--
	f.dropIfUnwanted()
}

func (f *fallback) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.dropIfUnwanted()
}

func (f *fallback) dropIfUnwanted() {
	if f.program != nil && f.users == 0 && (f.closed || !f.proven.Load()) {
		f.program.plan.Close()
		f.program = nil
	}
}

// checkShapes runs the shape rules alone on a program's inputs, which spares a
// hopeless run the making of the general program.
func (c *compiled) checkShapes(p *program, arrays []graph.Array) (err error) {
	if c.general.proven.Load() {
		return nil
	}
	defer func() {
		if _, panicked := errors.AsType[*graph.PanicError](err); err != nil && !panicked {
			err = BadInput(err)
		}
	}()
	defer graph.Catch(&err)
	in := make([]*graph.Value, len(c.imported.Inputs))
	for i, port := range c.imported.Inputs {
		in[i] = port.Default
	}
	for i, at := range p.ports {
		in[at] = c.imported.Graph.Inputs[at]
		if arrays[i].Kind == graph.Tensor {
			in[at] = &graph.Value{Type: graph.TensorType(arrays[i].DType, graph.Dims(arrays[i].Dims)...)}
		}
	}
	graph.Inline(c.imported.Graph, in)
	return nil
}
