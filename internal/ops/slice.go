package ops

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
)

// Slice takes a part of its first input. The others list starts, ends, axes and
// steps. Negative bounds count from the end, and bounds out of range are clamped.
type Slice struct{}

// span is the elements that a slice takes along one axis.
type span struct {
	axis         int
	first, count graph.Dim
	step         int
}

func (Slice) spans(r *graph.Rule) ([]span, bool) {
	dims := r.Dims(0)
	starts := r.Contents(1)
	ends := r.Contents(2)
	listed, steps := r.Contents(3), r.Contents(4)
	if len(ends) != len(starts) || len(listed) != len(starts) || len(steps) != len(starts) {
		graph.Failf("starts, ends, axes and steps have %d, %d, %d and %d elements",
			len(starts), len(ends), len(listed), len(steps))
	}
	axes, known := graph.Numbers(listed)
	if !known {
		return nil, false
	}
	spans := make([]span, len(axes))
	for i, axis := range graph.Axes(axes, len(dims)) {
		s := span{axis, graph.Unknown, graph.Unknown, max(steps[i].Int(), -math.MaxInt)}
		length := dims[axis]
		switch last := length.Sub(graph.Int(1)); {
		case !steps[i].IsConst():
		case s.step == 0:
			graph.Failf("a step is 0")
		case length == graph.Int(0):
			s.first, s.count = length, length
		case s.step > 0:
			s.first = clampBound(starts[i], length, graph.Int(0), length)
			s.count = clampBound(ends[i], length, graph.Int(0), length).Sub(s.first).CeilDiv(graph.Int(s.step))
		default:
			s.first = clampBound(starts[i], length, graph.Int(0), last)
			s.count = s.first.Sub(clampBound(ends[i], length, graph.Int(-1), last)).CeilDiv(graph.Int(-s.step))
		}
		if !s.count.Equal(length) {
			s.count = s.count.Max(graph.Int(0))
			if s.step < 0 && !length.AtLeast(graph.Int(1)) { // an empty axis has no last element to start from
				s.count = s.count.Min(length)
			}
		}
		spans[i] = s
	}
	return spans, true
}

func clampBound(bound, length, low, high graph.Dim) graph.Dim {
	switch {
	case bound == graph.Int(0) && high.Equal(length):
		return bound
	case bound.AtLeast(length):
		return high
	case bound.AtLeast(graph.Int(0)):
		return bound.Min(high)
	case !bound.IsConst():
		return graph.Unknown
	case bound.Int64() <= -1<<62:
		return low
	}
	return bound.Add(length).Max(low)
}

func (o Slice) Infer(r *graph.Rule) {
	r.Tensors(5, 5)
	r.Declare(r.In[0].DType)
	if !r.Ranked(0) {
		return
	}
	r.Shape(0, graph.Unknowns(len(r.Dims(0))))
	if !r.Counted(1, 2, 3, 4) {
		return
	}
	spans, known := o.spans(r)
	if !known {
		return
	}
	dims := slices.Clone(r.Dims(0))
	for _, s := range spans {
		dims[s.axis] = s.count
	}
	r.Shape(0, dims)
	if len(spans) == 1 && spans[0].first.IsConst() && Trackable(&r.In[0]) && Trackable(&r.Out[0]) {
		in := tracked(&r.In[0])
		elems := make([]graph.Dim, spans[0].count.Int())
		for i := range elems {
			elems[i] = in[spans[0].first.Int()+i*spans[0].step]
		}
		track(&r.Out[0], elems)
	}
}

func (o Slice) Views(r *graph.Rule, source View) []View {
	v := View{Dims: slices.Clone(source.Dims), Strides: slices.Clone(source.Strides)}
	spans, _ := o.spans(r)
	for _, s := range spans {
		v.Offset += s.first.Int() * v.Strides[s.axis]
		v.Dims[s.axis] = s.count.Int()
		if v.Dims[s.axis] > 1 {
			v.Strides[s.axis] *= s.step
		}
	}
	return []View{v}
}

// Split cuts its first input along an axis into Parts, whose lengths its second
// lists. One length may be -1, and takes what is left. With no list the parts
// are equal, but for shorter ones at the end if Uneven.
type Split struct {
	Axis, Parts int
	Uneven      bool
}

// maxParts bounds the outputs of one node.
const maxParts = 1 << 16

func (o Split) lengths(r *graph.Rule, total graph.Dim) []graph.Dim {
	lengths, left := make([]graph.Dim, o.Parts), total
	if len(r.In) == 1 {
		each := total.CeilDiv(graph.Int(o.Parts))
		if !o.Uneven && each.Mul(graph.Int(o.Parts)).Differs(total) {
			graph.Failf("cannot split %v into %d equal parts", total, o.Parts)
		}
		for i := range lengths {
			lengths[i] = generic.Pick(o.Uneven, each.Min(left), each)
			left = left.Sub(lengths[i])
		}
		return lengths
	}
	listed := r.Contents(1)
	if len(listed) != o.Parts {
		graph.Failf("%d lengths for %d parts", len(listed), o.Parts)
	}
	open := slices.Index(listed, graph.Int(-1))
	for i, n := range listed {
		if i != open {
			lengths[i] = n
			left = left.Sub(n)
		}
	}
	if open >= 0 {
		lengths[open] = left
		left = graph.Int(0)
	}
	negative := slices.ContainsFunc(lengths, func(n graph.Dim) bool { return n.IsConst() && n.Int() < 0 })
	_, numeric := graph.Numbers(listed)
	if negative || left.Differs(graph.Int(0)) || left == graph.Unknown && numeric && total.IsConst() {
		graph.Failf("cannot split %v into lengths %s", total, graph.FormatDims(listed))
	}
	return lengths
}

func (o Split) Infer(r *graph.Rule) {
	r.Tensors(1, 2)
	if o.Parts < 1 || o.Parts > maxParts {
		graph.Failf("cannot split into %d parts", o.Parts)
	}
	for range o.Parts {
		r.Declare(r.In[0].DType)
	}
	if !r.Ranked(0) || !r.Counted(1) {
		return
	}
	in := r.Dims(0)
	axis, start := graph.Axis(o.Axis, len(in)), graph.Int(0)
	for i, length := range o.lengths(r, in[axis]) {
		dims := slices.Clone(in)
		dims[axis] = length
		r.Shape(i, dims)
		end := start.Add(length)
		if Trackable(&r.In[0]) && start.IsConst() && end.IsConst() && in[0].AtLeast(end) {
			track(&r.Out[i], tracked(&r.In[0])[start.Int():end.Int()])
		}
		start = end
	}
}

func (o Split) Views(r *graph.Rule, source View) []View {
	axis, offset := graph.Axis(o.Axis, len(source.Dims)), 0
	views := make([]View, o.Parts)
	for i := range views {
		views[i] = View{Offset: offset, Dims: MustBeKnown(r.Out[i]), Strides: source.Strides}
		offset += views[i].Dims[axis] * source.Strides[axis]
	}
	return views
}
