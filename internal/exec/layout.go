package exec

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// width returns the bytes in one element, or 0 for values that have memory of
// their own: strings, packed types and containers.
func (v *value) width() int {
	if v.Kind != graph.Tensor {
		return 0
	}
	return v.DType.Bits() / 8
}

// chooseContainers goes backwards, and has values written straight into the result
// or the concatenation that they would be copied to.
func (f *Frame) chooseContainers(from, to int) {
	for i := to - 1; i >= from; i-- {
		s, b := &f.plan.steps[i], &f.steps[i]
		out := &f.values[s.out[0]]
		if s.kernel != nil || b.mode != computed || out.width() == 0 {
			continue
		}
		concat, joins := s.op.(ops.Concat)
		if out.container == nil && (joins || out.result) {
			out.container = out
			out.view = ops.ViewOf(&out.Array)
		}
		if joins {
			for j, part := range concat.Parts(b.call.In, out.view) {
				f.offerContainer(s.in[j], out.container, part, from)
			}
		} else if s.relabels && out.container != nil {
			whole := ops.ViewOf(b.call.In[0])
			whole.Offset = out.view.Offset
			f.offerContainer(s.in[0], out.container, whole, from)
		}
	}
}

// offerContainer has a value written into part of another, if its producer and readers can do that.
func (f *Frame) offerContainer(slot int, container *value, part ops.View, from int) {
	v, info := &f.values[slot], f.plan.slots[slot]
	if info.producer < from || f.steps[info.producer].mode != computed {
		return
	}
	if v.container != nil || v.span == 0 || v.remote != container.remote {
		return
	}
	producer := &f.plan.steps[info.producer]
	writes := ops.Dense
	if _, joins := producer.op.(ops.Concat); joins {
		writes = ops.Strided
	} else if producer.kernel != nil {
		writes = producer.kernel.Writes
	}
	if access, ok := part.Access(); ok && access <= min(writes, info.access) {
		v.container = container
		v.view = part
	}
}

// layOut gives the outputs of the current step their memory, and frees what the
// step is the last to read.
func (f *Frame) layOut(s *step, b *boundStep) {
	b.moves, b.fresh = b.moves[:0], b.fresh[:0]
	var views []ops.View
	if s.viewer != nil && b.mode == computed {
		views = s.viewer.Views(&b.call.Rule, ops.ViewOf(b.call.In[0]))
	}
	for i, slot := range s.out {
		v := &f.values[slot]
		if v.block != nil || b.mode == selfSized {
			continue
		}
		if views != nil && f.takeView(slot, &f.values[s.in[0]], views[i]) {
			continue
		}
		if v.width() > 0 {
			f.allocate(s, b, slot)
		}
		if views != nil && v.span > 0 {
			f.addMove(s, b, 0, i, views[i], ops.View{Strides: ops.DenseStrides(views[i].Dims)})
		}
	}
	if concat, ok := s.op.(ops.Concat); ok && b.mode == computed {
		for i, part := range concat.Parts(b.call.In, ops.ViewOf(b.call.Out[0])) {
			f.addMove(s, b, i, 0, ops.ViewOf(b.call.In[i]), part)
		}
	}
	if s.kernel != nil && b.mode == computed {
		for i := range s.kernel.Aliases.Updated() {
			f.addMove(s, b, i, i, ops.ViewOf(b.call.In[i]), ops.ViewOf(b.call.Out[i]))
		}
	}
	for _, slot := range s.frees {
		if block := f.values[slot].block; block != nil {
			f.arenaOf(&f.values[slot]).release(block, f.current)
		}
	}
}

// takeView makes a value a view of another, if all its readers can take that.
func (f *Frame) takeView(slot int, source *value, view ops.View) bool {
	v := &f.values[slot]
	if v.container != nil || v.width() == 0 || v.span == 0 || v.remote != source.remote {
		return false
	}
	view, ok := view.Reshape(v.Dims)
	if !ok {
		return false
	}
	if access, ok := view.Access(); !ok || access > f.plan.slots[slot].access {
		return false
	}
	v.lieIn(source.block, source.offset, view)
	return true
}

func (f *Frame) arenaOf(v *value) *arena {
	if v.remote {
		return &f.remoteArena
	}
	return &f.arena
}

// lieIn makes v a view of what starts at some byte of a block.
func (v *value) lieIn(b *block, base int, view ops.View) {
	b.refs++
	v.block = b
	v.offset = base + view.Offset*v.width()
	v.span = view.Span() * v.width()
	if access, _ := view.Access(); access != ops.Dense {
		v.Strides = view.Strides
	}
}

func (f *Frame) allocate(s *step, b *boundStep, slot int) {
	v := &f.values[slot]
	owner := v
	if v.container != nil {
		owner = v.container
	} else if donor := f.donor(s, slices.Index(s.out, slot)); donor != nil {
		v.block, v.offset = donor.block, donor.offset
		v.block.refs++
		return
	}
	block := &owner.own
	if !block.started {
		block.started = true
		block.first = f.current
		block.last = never
		block.size = owner.Size() * owner.width()
		if !owner.result {
			f.arenaOf(v).reserve(block, f.workspace.Budget)
			b.fresh = append(b.fresh, block)
		}
	}
	if v.container != nil {
		v.lieIn(block, 0, v.view)
	} else {
		v.block = block
		block.refs++
	}
}

// donor returns an input whose memory the step can overwrite with an output: it is in
// the cache already.
func (f *Frame) donor(s *step, output int) *value {
	for i, slot := range s.in {
		in := &f.values[slot]
		isLastUse := in.block != nil && in.block.inArena && in.block.refs == 1 && slices.Contains(s.frees, slot)
		if isLastUse && f.canOverwrite(s, i, output) && f.overwritesAll(s, in.block, output) {
			return in
		}
	}
	return nil
}

// overwritesAll reports whether the step may write an output over each of its inputs that lies in a block.
func (f *Frame) overwritesAll(s *step, b *block, output int) bool {
	for i, slot := range s.in {
		if f.values[slot].block == b && !f.canOverwrite(s, i, output) {
			return false
		}
	}
	return true
}

// canOverwrite reports whether the step may write one of its outputs over one of its inputs.
func (f *Frame) canOverwrite(s *step, input, output int) bool {
	if s.kernel == nil || !s.kernel.Aliases.Allows(input, output) {
		return false
	}
	in, out := &f.values[s.in[input]], &f.values[s.out[output]]
	return in.span == out.span && in.span > 0 && in.DType == out.DType && in.Strides == nil && out.Strides == nil
}

// addMove copies a view of an input to a view of an output, unless it is there.
func (f *Frame) addMove(s *step, b *boundStep, in, out int, from, to ops.View) {
	src, dst := &f.values[s.in[in]], &f.values[s.out[out]]
	m := move{in, out, from.Into(to)}
	there := src.block != nil && src.block == dst.block &&
		src.offset+m.region.From*src.width() == dst.offset+m.region.To*dst.width() && m.keepsStrides()
	if !there && m.region.Size() > 0 {
		b.moves = append(b.moves, m)
	}
}

func (m *move) keepsStrides() bool {
	changes := func(loop ops.Stride) bool { return loop.From != loop.To }
	return !slices.ContainsFunc(m.region.Loops[:m.region.Rank], changes)
}
