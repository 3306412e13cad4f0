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
	for i := range f.plan.outputs {
		slot := f.plan.firstResult() + i
		v := &f.values[slot]
		if step := f.plan.slots[slot].producer; step < from || step >= to || v.block == nil {
			continue
		}
		b := v.block
		b.memory = f.destination(i, v)
		onOtherSide := v.remote != (b.memory.remote != nil)
		b.detoured = onOtherSide || f.given(i) && !f.canWriteDirectly(b)
		if b.detoured {
			f.detour(b, v)
		}
	}
}

// detour has a result written to spare memory, and copied to its destination at the end.
func (f *Frame) detour(b *block, v *value) {
	if !b.spare.holds(v.remote, v.span) {
		b.spare.release()
		b.spare = storage{} // in case there is no room for the new one
		b.spare = newStorage(f.plan.config.Backend.Place, v.remote, v.span)
	}
	b.destination = b.memory
	b.memory = b.spare.cut(0, v.span)
}

func (f *Frame) destination(output int, v *value) storage {
	switch {
	case f.given(output):
		f.checkFit(output, v)
		return storageOf(&f.Out[output])
	case v.remote:
		return storage{remote: graph.NewRemote(f.plan.config.Backend.Place, v.DType, v.Dims).Remote}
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
	for i := range f.plan.inputs {
		input := &f.values[i].own
		stillRead := input.memory.overlaps(result.memory) && input.last >= result.first
		if stillRead && !f.overwritesLast(input, result) {
			return false
		}
	}
	return true
}

// overwritesLast reports whether the last step to read input writes all of
// result, and can do so in place.
func (f *Frame) overwritesLast(input, result *block) bool {
	s := &f.plan.steps[result.first]
	output := slices.IndexFunc(s.out, func(slot int) bool {
		out := &f.values[slot]
		return out.block == result && out.span == input.size && out.offset == 0
	})
	return input.last == result.first && output >= 0 && f.overwritesAll(s, input, output)
}

func (f *Frame) deliverResults() {
	for i := range f.Out {
		v := &f.values[f.plan.firstResult()+i]
		result := v.Array
		if f.given(i) {
			f.checkFit(i, v)
		}
		if v.width() > 0 {
			v.block.memory.fill(&result)
			if v.block.detoured {
				v.block.destination.fill(&result)
				f.copyWhole(result, &v.Array)
			}
		}
		switch {
		case !f.given(i):
			f.Out[i] = result
		case v.width() == 0:
			copy(f.Out[i].Bytes, v.Bytes)
			copy(f.Out[i].Strings, v.Strings)
		}
	}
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
