package ops

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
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
	if !trackable(&r.In[0]) || !trackable(&r.Out[0]) {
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

// Scattering says how scattered updates meet the elements that are there.
type Scattering struct {
	Combine bool // instead of replacing
	By      Binary
}

// ScatterElements undoes GatherElements: it gives its first input, with its
// third written at the indices in its second.
type ScatterElements struct {
	Axis int
	Scattering
}

func (o ScatterElements) Infer(r *graph.Rule) {
	o.infer(r)
	if r.Ranked() {
		checkElementIndices(r, o.Axis)
		checkUpdates(r, r.Dims(1))
	}
}

func (o ScatterElements) Run(c *Call) {
	o.run(c, func(visit func(i, at, n int)) { eachElement(c, o.Axis, func(i, at int) { visit(i, at, 1) }) })
}

// ScatterND undoes GatherND in the same way.
type ScatterND struct{ Scattering }

func (o ScatterND) Infer(r *graph.Rule) {
	o.infer(r)
	if knowsTuples(r) {
		checkUpdates(r, tupleSlices(r, 0))
	}
}

func (o ScatterND) Run(c *Call) {
	o.run(c, func(visit func(i, at, n int)) { eachTuple(c, 0, visit) })
}

func (s Scattering) infer(r *graph.Rule) {
	r.Tensors(3, 3)
	declareIndexed(r)
	if r.In[2].DType != r.In[0].DType {
		graph.Failf("the updates are %v, want %v", r.In[2].DType, r.In[0].DType)
	}
	if s.Combine {
		needReal(r.In[0].DType)
		if !slices.Contains([]Binary{Add, Sub, Mul, Max, Min}, s.By) {
			graph.Failf("cannot combine updates by %s", s.By.Name())
		}
	}
	r.ShapeLike(0, 0)
}

func (s Scattering) run(c *Call, each func(visit func(i, at, n int))) {
	x, y := c.In[0], c.Out[0]
	switch {
	case !s.Combine:
		copyRun(y, 0, x, 0, x.Size())
		each(func(i, at, n int) { copyRun(y, at, c.In[2], i, n) })
	case x.DType.IsFloat():
		accumulate[float64](c, s.By, each)
	case x.DType.IsUnsigned():
		accumulate[uint64](c, s.By, each)
	default:
		accumulate[int64](c, s.By, each)
	}
}

func accumulate[T graph.Wide](c *Call, by Binary, each func(visit func(i, at, n int))) {
	updates := load[T](c, c.In[2])
	produce(c, c.Out[0], func(y []T) {
		copy(y, load[T](c, c.In[0]))
		each(func(i, at, n int) {
			for j := range n {
				y[at+j] = combine(by, y[at+j], updates[i+j])
			}
		})
	})
}

func declareIndexed(r *graph.Rule) {
	if !r.In[1].DType.IsInteger() {
		graph.Failf("the indices are %v, want integers", r.In[1].DType)
	}
	r.Declare(r.In[0].DType)
}

func checkUpdates(r *graph.Rule, want []graph.Dim) {
	got := r.Dims(2)
	if !graph.MayEqual(got, want) {
		graph.Failf("the updates have the shape %s, want %s", graph.FormatDims(got), graph.FormatDims(want))
	}
}

func checkElementIndices(r *graph.Rule, axis int) {
	in, indices := r.Dims(0), r.Dims(1)
	fits := len(in) == len(indices)
	axis = graph.Axis(axis, len(in))
	for i := 0; fits && i < len(in); i++ {
		fits = i == axis || !indices[i].AtLeast(in[i].Add(graph.Int(1)))
	}
	if !fits {
		graph.Failf("indices %v do not fit %v", r.In[1], r.In[0])
	}
}

// knowsTuples reports whether the ranks, and the length of an index tuple, are known.
func knowsTuples(r *graph.Rule) bool {
	if !r.Ranked() {
		return false
	}
	indices := r.Dims(1)
	known := indices[graph.Axis(-1, len(indices))].IsConst()
	r.Starved = r.Starved || !known
	return known
}

// tupleSlices returns the shape of all the slices that index tuples point at.
func tupleSlices(r *graph.Rule, batch int) []graph.Dim {
	in, indices := r.Dims(0), r.Dims(1)
	last := graph.Axis(-1, len(indices))
	if batch < 0 || batch > last || indices[last].Int() > len(in)-batch {
		graph.Failf("indices %v do not fit %v with %d batch axes", r.In[1], r.In[0], batch)
	}
	for i := range batch {
		agree(in[i], indices[i], "batch axes")
	}
	return slices.Concat(indices[:last], in[batch+indices[last].Int():])
}

// eachElement visits the position of each index, and where it points.
func eachElement(c *Call, axis int, visit func(i, at int)) {
	dims, indices := c.In[0].Dims, c.Indices(1)
	axis = graph.Axis(axis, len(dims))
	var others Region
	for i, size := range c.In[1].Dims {
		others.Nest(size, generic.Pick(i == axis, 0, graph.Size(dims[i+1:])), graph.Size(c.In[1].Dims[i+1:]))
	}
	inner, stride := others.Inner(), graph.Size(dims[axis+1:])
	others.Rows(func(at, i int) {
		for j := range inner.Size {
			visit(i+j, at+j*inner.From+Position(indices[i+j], dims[axis])*stride)
		}
	})
}

// eachTuple visits the position among all slices of each index tuple's slice,
// where the tuple points, and the slice's length.
func eachTuple(c *Call, batch int, visit func(i, at, n int)) {
	dims, shape := c.In[0].Dims, c.In[1].Dims
	indices := c.Indices(1)
	depth := shape[len(shape)-1]
	n := graph.Size(dims[batch+depth:])
	perBatch := graph.Size(shape[batch : len(shape)-1])
	for i := range graph.Size(shape[:len(shape)-1]) {
		at := i / perBatch
		for j, index := range indices[i*depth:][:depth] {
			at = at*dims[batch+j] + Position(index, dims[batch+j])
		}
		visit(i*n, at*n, n)
	}
}

// Indices returns an input of integers, which must not be changed. An unsigned index must not pass for a negative one.
func (c *Call) Indices(input int) []int64 {
	indices := load[int64](c, c.In[input])
	if c.In[input].DType == tensor.Uint64 {
		for _, index := range indices {
			if index < 0 {
				graph.Failf("index %d is out of range", uint64(index))
			}
		}
	}
	return indices
}

// Position returns where an index points along an axis, or fails.
func Position(index int64, length int) int {
	if index < -int64(length) || index >= int64(length) {
		graph.Failf("%s", OutOfRange(index, int64(length)))
	}
	return int(index) + generic.Pick(index < 0, length, 0)
}

// OutOfRange is the message for a bad index.
func OutOfRange(index, length int64) string {
	return fmt.Sprintf("index %d is out of range for an axis of length %d", index, length)
}

// UnknownID is the message for an id that has no row.
func UnknownID(id, count int64) string {
	return fmt.Sprintf("the id %d is out of range: want 0 to %d", id, count-1)
}
