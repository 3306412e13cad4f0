package graph

import (
	"math"

	"github.com/skiff/skiff/tensor"
)

// Rule is one run of a shape rule. A rule first declares its outputs, so that
// their element types are known even where their ranks are not.
type Rule struct {
	In, Out []Type
	// Starved says that the rule asked for contents that were not at hand.
	Starved bool
}

// giveUp ends a rule that can tell no more.
type giveUp struct{}

// Apply runs the shape rule of op on r.In.
func (r *Rule) Apply(op Op) {
	r.Out, r.Starved = r.Out[:0], false
	defer func() {
		if stop := recover(); stop != nil && stop != any(giveUp{}) {
			panic(stop)
		}
	}()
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

// Dims returns the dimensions of an input, which the rule must not change. If
// the rank is unknown, the rule ends there.
func (r *Rule) Dims(input int) []Dim {
	if !r.In[input].Ranked {
		r.GiveUp()
	}
	return r.In[input].Dims
}

// GiveUp ends the rule, which will run again when its inputs are computed.
func (r *Rule) GiveUp() {
	r.Starved = true
	panic(giveUp{})
}

// Contents returns the elements of an input that is a list of integers, each
// Unknown if only their number is known. If not even that is, the rule ends.
func (r *Rule) Contents(input int) []Dim {
	t := &r.In[input]
	if !t.DType.IsInteger() || t.Rank() > 1 {
		Failf("input %d is %v, want a list of integers", input, t)
	}
	if elems, ok := t.Contents(); ok {
		return elems
	}
	n := t.Size()
	if !n.IsConst() {
		r.GiveUp()
	}
	if n.n > maxInts {
		Failf("input %d has %v elements, but the limit is %d", input, n, maxInts)
	}
	r.Starved = true
	return Unknowns(n.Int())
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
