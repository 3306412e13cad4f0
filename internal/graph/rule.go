package graph

import (
	"math"
	"slices"

	"github.com/skiff/skiff/tensor"
)

// Rule is one run of a shape rule. A rule first declares its outputs, so that their
// element types are known even where their ranks are not. It returns early when
// [Rule.Ranked] or [Rule.Counted] says that it can tell no more.
type Rule struct {
	In, Out []Type
	// Starved says that the rule lacked something, and must run again when its inputs are computed.
	Starved bool
}

// Apply runs the shape rule of op on r.In.
func (r *Rule) Apply(op Op) {
	r.Out = r.Out[:0]
	r.Starved = false
	op.Infer(r)
}

// Tensors fails unless there are least to most inputs, all tensors. A negative
// most sets no limit.
func (r *Rule) Tensors(least, most int) {
	if len(r.In) < least || most >= 0 && len(r.In) > most {
		Failf("wrong number of inputs: %d", len(r.In))
	}
	for i := range r.In {
		if r.In[i].Kind != Tensor {
			Failf("input %d is %v, want a tensor", i, r.In[i])
		}
	}
}

// Declare adds outputs that are tensors of unknown rank.
func (r *Rule) Declare(dtypes ...tensor.DType) {
	for _, dtype := range dtypes {
		r.Out = append(r.Out, Type{DType: dtype})
	}
}

// Shape sets the dimensions of an output.
func (r *Rule) Shape(output int, dims []Dim) {
	if len(dims) > tensor.MaxRank {
		Failf("the result has %d dimensions, but the limit is %d", len(dims), tensor.MaxRank)
	}
	for _, d := range dims {
		if d.IsConst() && (d.n < 0 || d.n > math.MaxInt) {
			Failf("the result would have the shape %s", FormatDims(dims))
		}
	}
	r.Out[output].Ranked, r.Out[output].Dims = true, dims
}

// Ranked reports whether the ranks of some inputs are known, or with none listed, of all.
func (r *Rule) Ranked(inputs ...int) bool {
	for i := range r.In {
		if !r.In[i].Ranked && (len(inputs) == 0 || slices.Contains(inputs, i)) {
			r.Starved = true
			return false
		}
	}
	return true
}

// Dims returns the dimensions of an input that is [Rule.Ranked]. The rule must not change them.
func (r *Rule) Dims(input int) []Dim {
	if !r.In[input].Ranked {
		panic("graph: a shape rule read the dimensions of an input of unknown rank")
	}
	return r.In[input].Dims
}

// Counted reports whether the lengths of some inputs are known, and fails unless
// they are lists of integers. It passes over optional inputs that are left out.
func (r *Rule) Counted(inputs ...int) bool {
	for _, input := range inputs {
		if input >= len(r.In) {
			continue
		}
		t := &r.In[input]
		if !t.DType.IsInteger() || t.Rank() > 1 {
			Failf("input %d is %v, want a list of integers", input, t)
		}
		if t.Elems == nil && !t.Size().IsConst() {
			r.Starved = true
			return false
		}
	}
	return true
}

// Contents returns the elements of a list that is [Rule.Counted], each Unknown if
// only their number is known.
func (r *Rule) Contents(input int) []Dim {
	if !r.Counted(input) {
		panic("graph: a shape rule read a list of unknown length")
	}
	t := &r.In[input]
	if elems, ok := t.Contents(); ok {
		return elems
	}
	length := t.Size()
	if length.n > maxInts {
		Failf("input %d has %v elements, but the limit is %d", input, length, maxInts)
	}
	r.Starved = true
	return Unknowns(length.Int())
}

// ShapeLike gives an output the dimensions of an input, and reports whether that is ranked.
func (r *Rule) ShapeLike(output, input int) bool {
	if !r.Ranked(input) {
		return false
	}
	r.Shape(output, r.Dims(input))
	return true
}

// SameDType fails unless the inputs from one on have one element type, and
// returns it.
func (r *Rule) SameDType(from int) tensor.DType {
	for _, t := range r.In[from+1:] {
		if t.DType != r.In[from].DType {
			Failf("element types %v and %v differ", r.In[from].DType, t.DType)
		}
	}
	return r.In[from].DType
}

// Axis returns an axis counted from the front, or fails if there is none.
func Axis(axis, rank int) int {
	if axis < -rank || axis >= rank {
		Failf("axis %d is out of range for rank %d", axis, rank)
	}
	if axis < 0 {
		return axis + rank
	}
	return axis
}

// Axes is Axis for a list, which must not repeat one.
func Axes(axes []int, rank int) []int {
	resolved := make([]int, len(axes))
	var seen uint64
	for i, axis := range axes {
		resolved[i] = Axis(axis, rank)
		if seen&(1<<resolved[i]) != 0 {
			Failf("axes %v repeat one", axes)
		}
		seen |= 1 << resolved[i]
	}
	return resolved
}
