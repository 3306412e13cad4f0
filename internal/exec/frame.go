package exec

import (
	"context"
	"slices"
	"time"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Frame runs a plan, one run at a time.
type Frame struct {
	// In holds the dense inputs, which are never written.
	In []graph.Array
	// Out receives the outputs. One that has an element type before the run is
	// filled where it is, and may be the very memory of an input. The others
	// get new memory.
	Out []graph.Array
	// Observe, if set, is told of each step that does work.
	Observe func(Event)

	plan        *Plan
	workspace   *ops.Workspace
	queue       backend.Queue // nil unless the place keeps values
	steps       []boundStep
	values      []value
	arena       arena
	remoteArena arena
	spareDims   []int

	// In bytes: the blocks' loose memory, the new outputs, what the frames around this
	// one hold, and the arena while it is counted as retained.
	loose, results, outside, retained int
	// spare stands for an idle frame in the pool that its last run was charged to.
	spare *memory.Spare
	// evict is that pool's way to be rid of it.
	evict func()

	// reusable says that the binding is whole, and depends on shapes alone.
	reusable bool
	current  int // the step to blame
}

// boundStep is a step for the shapes at hand.
type boundStep struct {
	call   ops.Call
	runner backend.Runner
	moves  []move
	mode   mode
	fresh  []*block // those that this step is the first to write
}

type mode uint8

const (
	computed mode = iota
	// skipped steps have outputs that are empty, or were computed in binding.
	skipped
	// selfSized steps give their outputs shapes and memory.
	selfSized
)

// move is a copy from one of a step's inputs to one of its outputs.
type move struct {
	in, out int
	region  ops.Region
}

// value is a slot for the shapes at hand.
type value struct {
	graph.Array
	typ            graph.Type
	result, remote bool
	// The array lies at offset bytes in block, over span bytes. With no block,
	// it has memory of its own.
	block        *block
	offset, span int
	// own is the block that starts with this value, if one does.
	own block
	// container is the value in whose block this one is to be written, and view says where.
	container *value
	view      ops.View
}

func (p *Plan) newFrame(w *ops.Workspace) *Frame {
	f := &Frame{
		In:          make([]graph.Array, p.inputs),
		Out:         make([]graph.Array, p.outputs),
		plan:        p,
		workspace:   w,
		queue:       backend.QueueOf(w),
		steps:       make([]boundStep, len(p.steps)),
		values:      make([]value, len(p.slots)),
		remoteArena: arena{remote: true},
	}
	for i, s := range p.slots {
		if v := &f.values[i]; s.constant != nil {
			v.adopt(*s.constant)
			v.typ = s.known
		}
	}
	for i, s := range p.steps {
		c := &f.steps[i].call
		c.Workspace = w
		c.Rule.In = make([]graph.Type, len(s.in))
		for _, slot := range s.in {
			c.In = append(c.In, &f.values[slot].Array)
		}
		for _, slot := range s.out {
			c.Out = append(c.Out, &f.values[slot].Array)
		}
		if s.kernel != nil {
			f.steps[i].runner = s.kernel.New()
		}
	}
	return f
}

// adopt makes v an array whose memory is not the arena's.
func (v *value) adopt(a graph.Array) {
	v.Array = a
	v.typ = a.Type()
	v.remote = a.Remote != nil
	v.span = len(a.Bytes)
	if v.remote {
		v.span = a.Size() * v.width()
	}
	v.own = block{memory: storageOf(&a), size: v.span, refs: 1, last: never}
	v.block, v.offset = &v.own, 0
}

// Close hands back the frame's arenas, and its other device memory.
func (f *Frame) Close() {
	f.workspace.Meter.Retained -= f.retained
	f.retained = 0
	f.arena.close()
	f.remoteArena.close()
	f.reusable = false
	for i := range f.steps {
		if r, ok := f.steps[i].runner.(nesting); ok {
			r.close()
		}
	}
	for i := f.plan.firstResult(); i < len(f.values); i++ {
		f.values[i].own.spare.release()
		f.values[i].own.spare = storage{}
	}
}

// nesting is a runner that has frames of its own.
type nesting interface{ close() }

// Run computes the outputs from the inputs. If it fails, outputs
// that are written in place may be left partly written.
func (f *Frame) Run(ctx context.Context) (err error) {
	defer graph.Catch(&err)
	f.workspace.Context = ctx
	f.beginAccount(memory.AccountOf(ctx))
	f.workspace.Team.Begin()
	defer f.workspace.Team.End()
	graph.Check(ctx.Err())
	if f.queue != nil {
		defer f.endQueue()
		for i := range f.In {
			if remote := f.In[i].Remote; remote != nil {
				f.queue.Depend(remote)
			}
		}
	}
	f.run()
	return nil
}

// endQueue gives the outputs the run's failures. One that ends early may have written some.
func (f *Frame) endQueue() {
	for i := range f.Out {
		if remote := f.Out[i].Remote; remote != nil {
			f.queue.Publish(remote)
		}
	}
	f.queue.End()
}

// run binds as far as shapes are known, computes that far, and goes on.
func (f *Frame) run() {
	defer graph.Blame(func() string {
		if f.current < len(f.steps) {
			return f.plan.steps[f.current].origin
		}
		return ""
	})
	bound := f.takeInputs()
	f.loose, f.results = 0, 0
	done := f.workspace.Context.Done()
	for from, to := 0, len(f.steps); from < len(f.steps); from = to {
		if !bound {
			to = f.bind(from)
		}
		f.current = len(f.steps)
		f.attachResults(from, to)
		for f.current = from; f.current < to; f.current++ {
			select {
			case <-done:
				f.current = len(f.steps)
				graph.Check(f.workspace.Context.Err())
			default:
				f.runStep(&f.plan.steps[f.current], &f.steps[f.current])
				f.dropLoose(&f.plan.steps[f.current])
			}
		}
	}
	f.deliverResults()
}

// takeInputs reports whether the last binding still holds.
func (f *Frame) takeInputs() bool {
	for i := range f.In {
		f.reusable = f.reusable && f.values[i].isLike(&f.In[i])
	}
	for i := range f.In {
		a, v := &f.In[i], &f.values[i]
		if f.reusable {
			v.Array = *a
			v.own.memory = storageOf(a)
		} else {
			v.adopt(*a)
		}
	}
	return f.reusable
}

// isLike reports whether an array has the value's type, shape and side.
func (v *value) isLike(a *graph.Array) bool {
	return a.Kind == graph.Tensor && a.DType == v.DType && slices.Equal(a.Dims, v.Dims) && v.remote == (a.Remote != nil)
}

func (f *Frame) runStep(s *step, b *boundStep) {
	if memory.Poisoned {
		for _, block := range b.fresh {
			memory.Poison(block.memory.bytes)
		}
	}
	for _, slot := range s.out {
		if v := &f.values[slot]; v.block != nil {
			v.block.memory.cut(v.offset, v.span).fill(&v.Array)
		} else if b.mode != selfSized {
			v.Array = graph.NewArray(v.DType, v.Dims, f.workspace.Budget)
			clear(v.Bytes) // the bits past the last packed element
		}
	}
	if b.mode == skipped || b.mode == computed && b.runner == nil && len(b.moves) == 0 {
		return
	}
	var start time.Time
	if f.Observe != nil {
		start = time.Now()
	}
	f.workspace.EndStep()
	b.run()
	if b.mode == selfSized {
		f.holdLoose(s)
	}
	if f.Observe != nil {
		if s.remote {
			f.queue.Wait(f.workspace.Context)
		}
		f.Observe(b.event(s, f.current, start))
	}
}

func (b *boundStep) run() {
	c := &b.call
	for i := range b.moves {
		m := &b.moves[i]
		if dst, src := c.Out[m.out], c.In[m.in]; !m.isIdle(dst, src) {
			c.Copy(m.region, dst, src)
		}
	}
	switch {
	case b.runner != nil:
		b.runner.Run(c)
	case b.mode == selfSized: // an Identity of a container
		*c.Out[0] = *c.In[0]
	}
}

// isIdle reports whether every element is where it is to go already, as when the
// caller gives an input's own memory for an output.
func (m *move) isIdle(dst, src *graph.Array) bool {
	return storageOf(dst).startsWith(storageOf(src)) && m.region.From == m.region.To && m.keepsStrides()
}
