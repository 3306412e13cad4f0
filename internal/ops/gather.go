package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Gather takes the slices of its first input along an axis that its second
// input lists. Negative indices count from the end, here and in its kin.
type Gather struct {
	Axis int
	// IDs says that the indices are ids, such as tokens or labels, so a negative one is an error.
	IDs bool
}

func (o Gather) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	declareIndexed(r)
	if !r.Ranked() {
		return
	}
	in := r.Dims(0)
	axis := graph.Axis(o.Axis, len(in))
	r.Shape(0, slices.Concat(in[:axis], r.Dims(1), in[axis+1:]))
	if !Trackable(&r.In[0]) || !Trackable(&r.Out[0]) {
		return
	}
	if indices, ok := r.In[1].Ints(); ok {
		from := tracked(&r.In[0])
		elems := make([]graph.Dim, len(indices))
		for i, index := range indices {
			if index < -len(from) || index >= len(from) || o.IDs && index < 0 {
				return // the kernel reports it
			}
			elems[i] = from[Position(int64(index), len(from))]
		}
		track(&r.Out[0], elems)
	}
}

func (o Gather) Run(c *Call) {
	x, y := c.In[0], c.Out[0]
	indices := c.Indices(1)
	outer, length, inner := Around(x.Dims, o.Axis)
	for _, index := range indices {
		if o.IDs && (index < 0 || index >= int64(length)) {
			graph.Failf("%s", UnknownID(index, int64(length)))
		}
	}
	for row := range outer {
		for i, index := range indices {
			copyRun(y, (row*len(indices)+i)*inner, x, (row*length+Position(index, length))*inner, inner)
		}
	}
}

// GatherElements gives, for each index, the element at the same position but with
// that index along Axis.
type GatherElements struct{ Axis int }

func (o GatherElements) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	declareIndexed(r)
	if r.ShapeLike(0, 1) && r.Ranked() {
		checkElementIndices(r, o.Axis)
	}
}

func (o GatherElements) Run(c *Call) {
	eachElement(c, o.Axis, func(i, at int) { copyRun(c.Out[0], i, c.In[0], at, 1) })
}

// GatherND takes the slices that the tuples along the last axis of its second
// input point at. The first Batch axes of the two inputs go together.
type GatherND struct{ Batch int }

func (o GatherND) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	declareIndexed(r)
	if knowsTuples(r) {
		r.Shape(0, tupleSlices(r, o.Batch))
	}
}

func (o GatherND) Run(c *Call) {
	eachTuple(c, o.Batch, func(i, at, n int) { copyRun(c.Out[0], i, c.In[0], at, n) })
}

// OneHot adds to its indices a last axis of some length, which is 1 at each index and 0 elsewhere.
type OneHot struct {
	Length int
	DType  tensor.DType
}

func (o OneHot) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	if !r.In[0].DType.IsInteger() {
		graph.Failf("the indices are %v, want integers", r.In[0].DType)
	}
	if o.Length < 0 {
		graph.Failf("the length %d is negative", o.Length)
	}
	r.Declare(needReal(o.DType))
	if r.Ranked() {
		r.Shape(0, append(slices.Clone(r.Dims(0)), graph.Int(o.Length)))
	}
}

func (o OneHot) Expand(b *Builder, in []Value) []Value {
	at := b.Unsqueeze(in[0], -1)
	zeros := b.Op(Expand{}, Scalar(o.DType, 0), b.Concat(0, b.Shape(in[0]), Ints(o.Length)))
	ones := b.Op(Expand{}, Scalar(o.DType, 1), b.Shape(at))
	return b.Node(ScatterElements{Axis: -1}, zeros, at, ones)
}
