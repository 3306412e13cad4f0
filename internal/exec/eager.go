package exec

import (
	"context"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Eager computes operators as they come, going from the table straight to the
// kernel. It serves one goroutine at a time. Results are new memory, or dense
// views of the inputs. On a place that keeps values, both may be in its memory.
type Eager struct {
	config Config
	call   ops.Call
	dims   []graph.Dim // backs the types of the inputs
	// runners holds those of element-wise operators, which are cheap enough
	// for the making of a kernel to matter.
	runners map[runnerKey]backend.Runner
}

type runnerKey struct {
	op    graph.Op
	dtype tensor.DType
}

// maxRunners bounds a cache whose keys may hold numbers.
const maxRunners = 256

// NewEager returns an Eager that runs where config says.
func NewEager(config Config) *Eager {
	config.Resident = true
	return &Eager{
		config: config, call: ops.Call{Workspace: config.newWorkspace()}, runners: map[runnerKey]backend.Runner{},
	}
}

// Frame returns a frame that shares e's scratch memory and team, so that many
// small plans need only one of each.
func (e *Eager) Frame(p *Plan) *Frame { return p.newFrame(e.call.Workspace) }

// Infer checks op against dense inputs, and returns the types of its outputs.
// They last until the next call.
func (e *Eager) Infer(op graph.Op, in []*graph.Array) (out []graph.Type, err error) {
	defer graph.Catch(&err)
	c := &e.call
	c.In = append(c.In[:0], in...)
	c.Rule.In = c.Rule.In[:0]
	e.dims = e.dims[:0]
	for _, a := range in {
		start := len(e.dims)
		for _, d := range a.Dims {
			e.dims = append(e.dims, graph.Int(d))
		}
		t := graph.TensorType(a.DType, slices.Clip(e.dims[start:])...)
		if a.Kind != graph.Tensor {
			t = a.Type()
		}
		c.Rule.In = append(c.Rule.In, t)
	}
	c.Rule.Apply(op)
	if !resolved(&c.Rule) {
		showData(c)
		c.Rule.Apply(op)
	}
	return c.Rule.Out, nil
}

// Run computes the operator that Infer has just accepted.
func (e *Eager) Run(ctx context.Context, op graph.Op) (out []graph.Array, err error) {
	defer graph.Catch(&err)
	graph.Check(ctx.Err())
	c := &e.call
	if e.wantsDevice(c.In) {
		return e.runRemote(ctx, op), nil
	}
	c.Context = ctx
	c.Out = c.Out[:0]
	out = make([]graph.Array, len(c.Rule.Out))
	c.Team.Begin()
	defer e.end()
	c.EndStep()
	c.Meter.InUse = 0
	for i := range out {
		c.Out = append(c.Out, &out[i])
	}
	if group, ok := e.offload(op); ok {
		op = group
	}
	if viewer, ok := op.(ops.Viewer); ok {
		e.view(viewer)
		return out, nil
	}
	if _, sizes := op.(ops.Sizing); sizes || e.allocate() {
		r := e.runner(op)
		r.Bind(c)
		r.Run(c)
	}
	return out, nil
}

// allocate gives the outputs their memory, and reports whether any has elements.
func (e *Eager) allocate() (works bool) {
	c := &e.call
	for i, t := range c.Rule.Out {
		*c.Out[i] = graph.NewArray(t.DType, ops.MustBeKnown(t), c.Budget)
		works = works || c.Out[i].Size() > 0
	}
	return works
}

// offload returns an operator as a group of one, if a vendor's place takes it.
func (e *Eager) offload(op graph.Op) (_ graph.Op, ok bool) {
	if e.config.Backend.Offloads == nil {
		return nil, false
	}
	showData(&e.call)
	n := e.node(op)
	if _, ok := e.config.Backend.Offloads(n); !ok {
		return nil, false
	}
	group, _ := ops.NewGroup([]*graph.Node{n}, n.Out)
	return group, true
}

// end lets go of the caller's memory.
func (e *Eager) end() {
	e.call.Team.End()
	clear(e.call.In)
	clear(e.call.Out)
}

func (e *Eager) view(op ops.Viewer) {
	c, x := &e.call, e.call.In[0]
	if x.Kind != graph.Tensor {
		*c.Out[0] = *x
		return
	}
	for i, view := range op.Views(&c.Rule, ops.ViewOf(x)) {
		dims, width := ops.MustBeKnown(c.Rule.Out[i]), x.DType.Bits()/8
		size := graph.ByteSize(x.DType, dims, c.Budget)
		if access, ok := view.Access(); ok && access == ops.Dense && size > 0 && width > 0 {
			*c.Out[i] = graph.Array{DType: x.DType, Dims: dims, Bytes: x.Bytes[view.Offset*width:][:size:size]}
			continue
		}
		*c.Out[i] = graph.NewArray(x.DType, dims, c.Budget)
		c.Copy(view.Into(ops.View{Strides: ops.DenseStrides(view.Dims)}), c.Out[i], x)
	}
}

func (e *Eager) runner(op graph.Op) backend.Runner {
	switch op := op.(type) {
	case ops.Concat:
		return plain{op}
	case ops.Unary, ops.Binary, ops.Compare:
		key := runnerKey{op, e.call.In[0].DType}
		if r, ok := e.runners[key]; ok {
			return r
		}
		if len(e.runners) == maxRunners {
			clear(e.runners)
		}
		r := e.newRunner(op)
		e.runners[key] = r
		return r
	}
	return e.newRunner(op)
}

func (e *Eager) newRunner(op graph.Op) backend.Runner {
	return chooseKernel(e.node(op), e.config, e.config.newSetup()).New()
}

// node returns the operator in hand as a node whose values have only types.
func (e *Eager) node(op graph.Op) *graph.Node {
	n := &graph.Node{Op: op}
	for _, t := range e.call.Rule.In {
		n.In = append(n.In, &graph.Value{Type: t})
	}
	for _, t := range e.call.Rule.Out {
		n.Out = append(n.Out, &graph.Value{Type: t})
	}
	return n
}

// Evaluate computes a graph from its inputs, one node at a time.
func (e *Eager) Evaluate(ctx context.Context, g *graph.Graph, in []*graph.Array) (out []*graph.Array, err error) {
	defer graph.Catch(&err)
	if e.wantsDevice(in) {
		results := e.evaluateRemote(ctx, g, in)
		for i := range results {
			out = append(out, &results[i])
		}
		return out, nil
	}
	arrays, users := map[*graph.Value]*graph.Array{}, g.Users()
	for i, v := range g.Inputs {
		arrays[v] = in[i]
	}
	take := func(values []*graph.Value) (taken []*graph.Array) {
		for _, v := range values {
			if arrays[v] == nil {
				arrays[v] = v.Constant.Load(e.config.Budget)
			}
			taken = append(taken, arrays[v])
			users[v] = users[v][1:]
			if len(users[v]) == 0 {
				delete(arrays, v)
			}
		}
		return taken
	}
	for _, n := range g.Nodes {
		if _, err := e.Infer(n.Op, take(n.In)); err != nil {
			return nil, err
		}
		results, err := e.Run(ctx, n.Op)
		if err != nil {
			return nil, err
		}
		for i, v := range n.Out {
			arrays[v] = &results[i]
		}
	}
	return take(g.Results()), nil
}
