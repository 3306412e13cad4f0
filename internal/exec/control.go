package exec

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func controlKernel(op ops.Nested, config Config, setup *backend.Setup) *backend.Kernel {
	var plans []*Plan
	config.Resident = false // conditions and stacks are the host's
	for _, body := range op.Bodies() {
		plans = append(plans, newPlan(body, config, setup))
	}
	return &backend.Kernel{Name: "control", New: func() backend.Runner {
		return &control{op: op, plans: plans, frames: make([]*Frame, len(plans))}
	}}
}

// control runs an If, a Loop or a Mixture. A body's results are new memory, so they can be
// handed on without a copy.
type control struct {
	op     ops.Nested
	plans  []*Plan
	frames []*Frame
}

func (*control) Bind(*ops.Call) {}

func (r *control) frame(c *ops.Call, body int) *Frame {
	if r.frames[body] == nil {
		r.frames[body] = r.plans[body].newFrame(c.Workspace)
	}
	return r.frames[body]
}

func (r *control) close() {
	for _, f := range r.frames {
		if f != nil {
			f.Close()
		}
	}
}

func (r *control) Run(c *ops.Call) {
	if _, ok := r.op.(ops.Mixture); ok {
		r.runMixture(c)
		return
	}
	if loop, ok := r.op.(ops.Loop); ok {
		runLoop(c, loop, r.frame(c, 0))
		r.frames[0] = r.frames[0].rest()
		return
	}
	branch := 1
	if holds(c.In[0]) {
		branch = 0
	}
	f := r.frame(c, branch)
	for i, a := range c.In[1:] {
		f.In[i] = *a
	}
	clear(f.Out)
	f.runInside(0)
	for i, a := range f.Out {
		*c.Out[i] = a
	}
	r.frames[branch] = f.rest()
}

func holds(condition *graph.Array) bool {
	if condition.Size() != 1 {
		graph.Failf("the condition is %v, want one bool", condition.Type())
	}
	return condition.Bytes[0] != 0
}

func runLoop(c *ops.Call, loop ops.Loop, f *Frame) {
	trip, limit := make([]int64, 1), graph.Values[int64](c.In[0])[0]
	for i, a := range c.In {
		f.In[i] = *a
	}
	f.In[0] = *graph.ArrayOf(trip)
	stacks := make([]stack, len(c.Out)-loop.Carried)
	held := 0 // of the trips so far
	for ; trip[0] < limit && holds(&f.In[1]); trip[0]++ {
		clear(f.Out)
		f.runInside(held)
		copy(f.In[1:], f.Out[:1+loop.Carried])
		held = 0
		for i := range f.Out {
			held += f.Out[i].Footprint()
		}
		for i := range stacks {
			held += stacks[i].push(&f.Out[1+loop.Carried+i], c.Workspace, held)
		}
	}
	for i := range loop.Carried {
		*c.Out[i] = f.In[2+i]
		if trip[0] == 0 {
			*c.Out[i] = c.In[2+i].Clone()
		}
	}
	for i, s := range stacks {
		*c.Out[loop.Carried+i] = s.array(loop.Body.Outputs[1+loop.Carried+i].Type)
	}
}

// stack joins arrays of one shape along a new first axis.
type stack struct {
	all   graph.Array
	count int
}

// push returns the bytes that the stack then holds, beside others that its loop does.
func (s *stack) push(a *graph.Array, w *ops.Workspace, others int) int {
	if s.count > 0 && !slices.Equal(a.Dims, s.all.Dims) {
		graph.Failf("trip %d gives the shape %s, but the first gave %s",
			s.count, graph.FormatDims(a.Dims), graph.FormatDims(s.all.Dims))
	}
	if len(a.Dims) == tensor.MaxRank || a.DType.Bits()%8 != 0 {
		graph.Failf("cannot stack %v", a.Type())
	}
	// Growing by appending holds up to three times the size at once.
	most := graph.ByteSize(a.DType, []int{3, s.count + 1, a.Size()}, w.Budget)
	graph.Check(w.Meter.Cover(others + most))
	s.all.Dims, s.count = a.Dims, s.count+1
	s.all.Bytes = extend(s.all.Bytes, a.Bytes)
	s.all.Strings = extend(s.all.Strings, a.Strings)
	return most / 2
}

// extend is append, if the process has the room.
func extend[T any](list, more []T) []T {
	if len(list)+len(more) > cap(list) {
		list = append(memory.Make[T](len(list) + max(len(more), len(list)/2))[:0], list...)
	}
	return append(list, more...)
}

func (s *stack) array(item graph.Type) graph.Array {
	if s.count == 0 {
		for _, d := range item.Dims {
			if !d.IsConst() {
				d = graph.Int(0)
			}
			s.all.Dims = append(s.all.Dims, d.Int())
		}
	}
	s.all.DType = item.DType
	s.all.Dims = slices.Concat([]int{s.count}, s.all.Dims)
	return s.all
}
