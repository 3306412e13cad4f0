package exec

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/memory"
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
	for i := range f.plan.outputs + f.plan.states {
		slot := f.plan.firstResult() + i
		v := &f.values[slot]
		if step := f.plan.slots[slot].producer; step < from || step >= to || v.block == nil {
			continue
		}
		b := v.block
		b.memory, b.destination = f.destination(i, v), nil
		if !f.canWriteDirectly(b) {
			if cap(b.spare) < v.span {
				b.spare = memory.Raw(v.span)
			}
			b.memory, b.destination = b.spare[:v.span], b.memory
		}
	}
}

func (f *Frame) destination(result int, v *value) []byte {
	if result >= len(f.Out) {
		state := f.States[result-len(f.Out)]
		if v.span <= cap(state.Bytes) {
			return state.Bytes[:v.span]
		}
		// Doubling makes a state that grows a step at a time cost a constant.
		return memory.Raw(min(max(v.span, 2*cap(state.Bytes)), int(f.workspace.Budget)))[:v.span]
	}
	if f.isGiven(result, v) {
		return f.Out[result].Bytes
	}
	return memory.Raw(v.span)
}

// isGiven reports whether the caller supplied an output, and fails if it does
// not fit.
func (f *Frame) isGiven(result int, v *value) bool {
	out := &f.Out[result]
	if out.DType != 0 && (out.Kind != v.Kind || out.DType != v.DType || !slices.Equal(out.Dims, v.Dims)) {
		graph.Check(&OutputError{Index: result, Want: v.Type(), Got: out.Type()})
	}
	return out.DType != 0
}

// canWriteDirectly reports whether writing a result leaves every input that
// shares its memory whole for as long as it is read.
func (f *Frame) canWriteDirectly(result *block) bool {
	for i := range f.plan.parameters() {
		input := &f.values[i].own
		if memory.Overlap(input.memory, result.memory) && input.last >= result.first &&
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
	return input.last == result.first && out.block == result && out.span == len(input.memory) && out.offset == 0 &&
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
		if moves := f.steps[i].moves; head.block == input && head.span == len(input.memory) && len(moves) > 0 {
			return head.Strides == nil && out.offset == 0 && moves[0].in == 0 && moves[0].keepsStrides()
		}
	}
	return false
}

func (f *Frame) deliverResults() {
	for i := range f.plan.outputs + f.plan.states {
		v := &f.values[f.plan.firstResult()+i]
		result := v.Array
		if v.width() > 0 {
			if result.Bytes = v.block.memory; v.block.destination != nil {
				result.Bytes = v.block.destination
				copy(result.Bytes, v.Bytes)
			}
		}
		switch {
		case i >= len(f.Out):
			*f.States[i-len(f.Out)] = result
		case !f.isGiven(i, v):
			f.Out[i] = result
		case v.width() == 0:
			copy(f.Out[i].Bytes, v.Bytes)
			copy(f.Out[i].Strings, v.Strings)
		}
	}
}
