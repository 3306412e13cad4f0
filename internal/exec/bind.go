package exec

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// bind fits the steps from one on to the shapes at hand. It returns the first
// step whose shapes depend on data that is not computed yet.
func (f *Frame) bind(from int) int {
	f.reusable = false
	if from == 0 {
		f.arena.reset()
		f.remoteArena.reset()
	}
	to, usedData := f.inferShapes(from)
	f.chooseContainers(from, to)
	for f.current = from; f.current < to; f.current++ {
		f.layOut(&f.plan.steps[f.current], &f.steps[f.current])
	}
	f.current = len(f.steps)
	f.count("the run", 0)
	f.arena.commit(&f.plan.config, from == 0)
	f.remoteArena.commit(&f.plan.config, from == 0)
	for f.current = from; f.current < to; f.current++ {
		if b := &f.steps[f.current]; b.runner != nil && b.mode != skipped {
			b.runner.Bind(&b.call)
		}
	}
	f.reusable = from == 0 && to == len(f.steps) && !usedData && f.steps[to-1].mode != selfSized
	return to
}

// inferShapes runs the shape rules on numbers, which makes every check that
// symbols left open.
func (f *Frame) inferShapes(from int) (to int, usedData bool) {
	for f.current = from; f.current < len(f.steps); f.current++ {
		s, b := &f.plan.steps[f.current], &f.steps[f.current]
		rule := &b.call.Rule
		for i, slot := range s.in {
			rule.In[i] = f.values[slot].typ
		}
		rule.Apply(s.op)
		if s.sizes || rule.Out[0].Kind != graph.Tensor {
			b.mode = selfSized
			f.declare(s, b)
			return f.current + 1, usedData
		}
		if !resolved(rule) {
			if f.current > from {
				break
			}
			usedData = true
			showData(&b.call)
			rule.Apply(s.op)
		} else if f.precompute(s, b) {
			continue
		}
		b.mode = computed
		f.declare(s, b)
	}
	return f.current, usedData
}

func resolved(rule *graph.Rule) bool {
	for i := range rule.Out {
		if !rule.Out[i].Static() {
			return false
		}
	}
	return !rule.Starved
}

// showData lets a shape rule read the inputs, which have been computed.
func showData(c *ops.Call) {
	for i, a := range c.In {
		if a.Strides == nil && (len(a.Bytes) > 0 || a.Size() == 0) {
			c.Rule.In[i].Data, c.Rule.In[i].Elems = a, nil
		}
	}
}

// declare gives the outputs of a step the types that its rule found.
func (f *Frame) declare(s *step, b *boundStep) {
	empty := b.mode != selfSized
	for i, slot := range s.out {
		v, t := &f.values[slot], b.call.Rule.Out[i]
		dims, spare := v.Dims, v.own.spare
		*v = value{
			Array: graph.Array{Kind: t.Kind, DType: t.DType}, typ: t,
			remote: s.remote, result: slot >= f.plan.firstResult(),
		}
		v.own.spare = spare
		if b.mode == selfSized {
			continue
		}
		if !slices.EqualFunc(dims, t.Dims, func(n int, d graph.Dim) bool { return d == graph.Int(n) }) || !t.Ranked {
			dims = f.numbers(t)
		}
		v.Dims = dims
		v.span = graph.ByteSize(t.DType, dims, f.workspace.Budget)
		empty = empty && v.span == 0
	}
	if empty {
		b.mode = skipped
	}
}

// numbers is [ops.MustBeKnown], cut from a block that many values share.
func (f *Frame) numbers(t graph.Type) []int {
	if !t.Static() {
		return ops.MustBeKnown(t)
	}
	if len(f.spareDims) < len(t.Dims) {
		f.spareDims = make([]int, min(4*len(f.values), 512)+len(t.Dims))
	}
	dims := f.spareDims[:len(t.Dims):len(t.Dims)]
	f.spareDims = f.spareDims[len(dims):]
	for i, d := range t.Dims {
		dims[i] = d.Int()
	}
	return dims
}

// precompute does a small step that depends on shapes alone. That takes it out
// of the run, and lets the rules that follow see its result.
func (f *Frame) precompute(s *step, b *boundStep) bool {
	if !s.folds || s.out[0] >= f.plan.firstResult() {
		return false
	}
	rule := &b.call.Rule
	for i := range rule.In {
		if rule.In[i].Data == nil && !s.measures {
			return false
		}
	}
	for i := range rule.Out {
		if size := rule.Out[i].Size(); !size.IsConst() || size.Int() > graph.MaxElems {
			return false
		}
	}
	in := slices.Clone(b.call.In)
	for i := range in {
		if !s.measures {
			in[i] = rule.In[i].Data
		}
	}
	for i, a := range ops.Evaluate(s.op, in, f.workspace.Budget) {
		v := &f.values[s.out[i]]
		v.adopt(*a)
		v.typ.Data, v.container = a, nil
	}
	b.mode = skipped
	return true
}
