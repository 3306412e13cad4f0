package exec

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// OutputError says that an output given to a run does not fit its result.
type OutputError struct {
	Index     int
	Want, Got graph.Type
}

func (e *OutputError) Error() string { return fmt.Sprintf("want %v, got %v", e.Want, e.Got) }

// attachResults gives memory to the results whose steps are among those bound.
func (f *Frame) attachResults(from, to int) {
	f.countOutputs(to)
	for i := range f.plan.outputs + f.plan.states {
		slot := f.plan.firstResult() + i
		v := &f.values[slot]
		if step := f.plan.slots[slot].producer; step < from || step >= to || v.block == nil {
			continue
		}
		b := v.block
		b.memory = f.destination(i, v)
		fresh := i < len(f.Out) && !f.given(i)
		if b.detoured = v.remote != (b.memory.remote != nil) || !fresh && !f.canWriteDirectly(b); b.detoured {
			if !b.spare.holds(v.remote, v.span) {
				b.spare.release()
				b.spare = storage{}
				b.spare = newStorage(f.plan.config.Place, v.remote, v.span)
			}
			b.memory, b.destination = b.spare.cut(0, v.span), b.memory
		}
	}
}

func (f *Frame) destination(result int, v *value) storage {
	switch place := f.plan.config.Place; {
	case result >= len(f.Out):
		// Doubling makes a state that grows a step at a time cost a constant.
		state := f.States[result-len(f.Out)]
		room := storageOf(state)
		if !room.holds(v.remote, v.span) {
			room = newStorage(place, v.remote, min(max(v.span, 2*state.Size()*v.width()), int(f.workspace.Budget)))
		}
		return room.cut(0, v.span)
	case f.given(result):
		f.checkFit(result, v)
		return storageOf(&f.Out[result])
	case v.remote:
		return storage{remote: graph.NewRemote(place, v.DType, v.Dims).Remote}
	}
	return storage{bytes: memory.Raw(v.span)}
}

// given reports whether the caller supplied an output.
func (f *Frame) given(output int) bool { return f.Out[output].DType != 0 }

func (f *Frame) checkFit(output int, v *value) {
	if out := &f.Out[output]; out.Kind != v.Kind || out.DType != v.DType || !slices.Equal(out.Dims, v.Dims) {
		graph.Check(&OutputError{Index: output, Want: v.Type(), Got: out.Type()})
	}
}

// canWriteDirectly reports whether writing a result leaves every input that
// shares its memory whole for as long as it is read.
func (f *Frame) canWriteDirectly(result *block) bool {
	for i := range f.plan.parameters() {
		input := &f.values[i].own
		if input.memory.overlaps(result.memory) && input.last >= result.first &&
			!f.overwritesLast(input, result) && !f.appends(input, result) {
			return false
		}
	}
	return true
}

// overwritesLast reports whether the last step to read input writes all of
// result, and can do so in place.
func (f *Frame) overwritesLast(input, result *block) bool {
	s := &f.plan.steps[result.first]
	out := &f.values[s.out[0]]
	return input.last == result.first && out.block == result && out.span == input.size && out.offset == 0 &&
		!slices.ContainsFunc(s.in, func(slot int) bool {
			return f.values[slot].block == input && !s.canOverwrite(&f.values[slot], out)
		})
}

// appends reports whether result is a concatenation that begins with all of
// input, so that writing it changes none of input.
func (f *Frame) appends(input, result *block) bool {
	for i := result.first; i < len(f.steps); i++ {
		s := &f.plan.steps[i]
		if _, joins := s.op.(ops.Concat); !joins || f.values[s.out[0]].block != result {
			continue
		}
		head, out := &f.values[s.in[0]], &f.values[s.out[0]]
		if moves := f.steps[i].moves; head.block == input && head.span == input.size && len(moves) > 0 {
			return head.Strides == nil && out.offset == 0 && moves[0].in == 0 && moves[0].keepsStrides()
		}
	}
	return false
}

func (f *Frame) deliverResults() {
	for i := range f.plan.outputs + f.plan.states {
		v := &f.values[f.plan.firstResult()+i]
		result := v.Array
		if i < len(f.Out) && f.given(i) {
			f.checkFit(i, v)
		}
		if v.width() > 0 {
			if v.block.memory.fill(&result); v.block.detoured {
				v.block.destination.fill(&result)
				f.copyWhole(result, &v.Array)
			}
		}
		switch {
		case i >= len(f.Out):
			f.replaceState(f.States[i-len(f.Out)], result)
		case !f.given(i):
			f.Out[i] = result
		case v.width() == 0:
			copy(f.Out[i].Bytes, v.Bytes)
			copy(f.Out[i].Strings, v.Strings)
		}
	}
}

func (f *Frame) replaceState(state *graph.Array, next graph.Array) {
	if next.Remote != nil {
		if f.workspace.Queue.Publish(next.Remote); !storageOf(state).overlaps(storageOf(&next)) {
			storageOf(state).release()
		}
	}
	*state = next
}

func (f *Frame) copyWhole(dst graph.Array, src *graph.Array) {
	if size := src.Size(); dst.Remote == nil && src.Remote == nil {
		copy(dst.Bytes, src.Bytes)
	} else if size > 0 {
		var all ops.Region
		all.Nest(size, 1, 1)
		f.workspace.Copy(all, new(dst), src)
	}
}
