package ops

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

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
