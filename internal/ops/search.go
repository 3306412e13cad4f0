package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// ArgMax gives the int64 index of the greatest element along an axis. As in
// NumPy, NaN wins.
type ArgMax struct {
	Axis  int
	Keep  bool // the axis, with length 1
	Least bool // instead of the greatest
	Last  bool // of equal elements, instead of the first
}

func (o ArgMax) Name() string { return generic.Pick(o.Least, "ArgMin", "ArgMax") }

func (o ArgMax) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	needReal(r.In[0].DType)
	r.Declare(tensor.Int64)
	if !r.Ranked() {
		return
	}
	in := r.Dims(0)
	axis := graph.Axis(o.Axis, len(in))
	if in[axis] == graph.Int(0) {
		graph.Failf("axis %d of %v is empty", axis, r.In[0])
	}
	r.Shape(0, folded(in, o.Keep, axis))
}

func (o ArgMax) Run(c *Call) {
	byClass(o, c, c.In[0].DType, argMax[float64], argMax[int64], argMax[uint64])
}

func argMax[T graph.Wide](o ArgMax, c *Call) {
	x, y := load[T](c, c.In[0]), memory.Cast[int64](c.Out[0].Bytes)
	_, length, inner := Around(c.In[0].Dims, o.Axis)
	for line := range y {
		values, best := x[line/inner*length*inner+line%inner:], 0
		for i := 1; i < length; i++ {
			a, b := values[i*inner], values[best*inner]
			if generic.Pick(o.Least, a < b, a > b) || a == b && o.Last || isNaN(a) && (!isNaN(b) || o.Last) {
				best = i
			}
		}
		y[line] = int64(best)
	}
}

func isNaN[T graph.Wide](x T) bool { return math.IsNaN(float64(x)) }

// TopK gives, in order, as many of the greatest elements along an axis as its
// second input says, and their int64 indices. Equal elements keep their order,
// and NaN is greater than all else.
type TopK struct {
	Axis  int
	Least bool // instead of the greatest
}

func (o TopK) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	r.Declare(needReal(r.In[0].DType), tensor.Int64)
	if !r.Ranked(0) || !r.Counted(1) {
		return
	}
	dims, k := slices.Clone(r.Dims(0)), r.Contents(1)
	axis := graph.Axis(o.Axis, len(dims))
	if len(k) != 1 || k[0].AtLeast(dims[axis].Add(graph.Int(1))) {
		graph.Failf("cannot take %s of the %v elements along axis %d", graph.FormatDims(k), dims[axis], axis)
	}
	dims[axis] = k[0]
	r.Shape(0, dims)
	r.Shape(1, dims)
}

func (o TopK) Run(c *Call) { byClass(o, c, c.In[0].DType, topK[float64], topK[int64], topK[uint64]) }

func topK[T graph.Wide](o TopK, c *Call) {
	x := load[T](c, c.In[0])
	indices := memory.Cast[int64](c.Out[1].Bytes)
	outer, length, inner := Around(c.In[0].Dims, o.Axis)
	_, k, _ := Around(c.Out[0].Dims, o.Axis)
	order := Scratch[int](c.Workspace, length)
	produce(c, c.Out[0], func(y []T) {
		for line := range outer * inner {
			values := x[line/inner*length*inner+line%inner:]
			before := func(i, j int) int {
				a, b := values[i*inner], values[j*inner]
				rank := generic.Pick(isNaN(a) || isNaN(b), cmp.Compare(b, a), cmp.Compare(a, b))
				return cmp.Or(generic.Pick(o.Least, rank, -rank), i-j)
			}
			// Candidates are cut back to k whenever they reach 2k, so a small k
			// costs little more than one pass.
			best := order[:0]
			for i, cut := 0, false; i < length; i++ {
				if cut && before(i, best[k-1]) > 0 {
					continue
				}
				best = append(best, i)
				if len(best) == 2*k {
					slices.SortFunc(best, before)
					best, cut = best[:k], true
				}
			}
			slices.SortFunc(best, before)
			for i, from := range best[:k] {
				at := (line/inner*k+i)*inner + line%inner
				y[at] = values[from*inner]
				indices[at] = int64(from)
			}
		}
	})
}

// Sort gives the elements along an axis in ascending order, with NaN last. −0 and +0 may come in any order.
type Sort struct{ Axis int }

func (o Sort) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(needReal(r.In[0].DType))
	if r.ShapeLike(0, 0) {
		graph.Axis(o.Axis, len(r.Dims(0)))
	}
}

func (o Sort) Expand(b *Builder, in []Value) []Value {
	length := b.Dim(in[0], graph.Axis(o.Axis, in[0].Rank()))
	return b.Node(TopK{Axis: o.Axis, Least: true}, in[0], length)[:1]
}

// NonZero gives the indices of the elements that are not zero, as int64 with a
// row for each axis.
type NonZero struct{}

func (NonZero) sizing() {}

func (NonZero) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	needReal(r.In[0].DType)
	r.Declare(tensor.Int64)
	r.Shape(0, graph.Unknowns(2))
	if r.Ranked() {
		r.Shape(0, []graph.Dim{graph.Int(len(r.Dims(0))), graph.Unknown})
	}
}

func (NonZero) Run(c *Call) {
	dims := c.In[0].Dims
	found := Scratch[int](c.Workspace, c.In[0].Size())[:0]
	for i, x := range load[float64](c, c.In[0]) {
		if x != 0 {
			found = append(found, i)
		}
	}
	y := memory.Cast[int64](c.Allocate(0, len(dims), len(found)).Bytes)
	for i, at := range found {
		for axis, size := range slices.Backward(dims) {
			y[axis*len(found)+i] = int64(at % size)
			at = at / size
		}
	}
}
