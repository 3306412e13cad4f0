package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
)

// Transpose makes axis Perm[i] of its input axis i. With no Perm it reverses
// the axes.
type Transpose struct{ Perm []int }

// Order returns the permutation for an input of some rank.
func (o Transpose) Order(rank int) []int {
	if o.Perm == nil {
		order := Sequence(rank)
		slices.Reverse(order)
		return order
	}
	if len(o.Perm) != rank {
		graph.Failf("the permutation %v does not fit rank %d", o.Perm, rank)
	}
	return graph.Axes(o.Perm, rank)
}

func (o Transpose) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(r.In[0].DType)
	if o.Perm != nil && !r.In[0].Ranked {
		r.Shape(0, graph.Unknowns(len(o.Perm)))
	}
	if !r.Ranked() {
		return
	}
	in := r.Dims(0)
	r.Shape(0, Permute(in, o.Order(len(in))))
}

func (o Transpose) Views(_ *graph.Rule, source View) []View {
	order := o.Order(len(source.Dims))
	return []View{{Dims: Permute(source.Dims, order), Strides: Permute(source.Strides, order)}}
}

// Permute returns the list whose element i is values[order[i]].
func Permute[T any](values []T, order []int) []T {
	permuted := make([]T, len(order))
	for i, from := range order {
		permuted[i] = values[from]
	}
	return permuted
}

// Invert returns the permutation that undoes order.
func Invert(order []int) []int {
	inverse := make([]int, len(order))
	for i, from := range order {
		inverse[from] = i
	}
	return inverse
}

// Expand broadcasts its first input with the shape that its second lists.
type Expand struct{}

func (Expand) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	r.Declare(r.In[0].DType)
	if !r.Ranked(0) || !r.Counted(1) {
		return
	}
	r.Shape(0, BroadcastDims(r.Dims(0), r.Contents(1)))
	if Trackable(&r.In[0]) && Trackable(&r.Out[0]) {
		elems, n := tracked(&r.In[0]), r.Out[0].Size().Int()
		track(&r.Out[0], slices.Repeat(elems, n/max(len(elems), 1)))
	}
}

func (Expand) Views(r *graph.Rule, source View) []View {
	dims := MustBeKnown(r.Out[0])
	return []View{{Dims: dims, Strides: source.BroadcastStrides(len(dims))}}
}

// BroadcastStrides returns strides that repeat v over a shape of a higher rank.
func (v View) BroadcastStrides(rank int) []int {
	strides := make([]int, rank)
	for i, size := range v.Dims {
		if size != 1 {
			strides[i+rank-len(v.Dims)] = v.Strides[i]
		}
	}
	return strides
}

// Tile repeats its first input along each axis as often as its second lists.
type Tile struct{}

func (Tile) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	r.Declare(r.In[0].DType)
	if !r.Ranked(0) || !r.Counted(1) {
		return
	}
	dims, repeats := slices.Clone(r.Dims(0)), r.Contents(1)
	if len(repeats) != len(dims) {
		graph.Failf("%d repeat counts for %v", len(repeats), r.In[0])
	}
	for i, n := range repeats {
		if n.IsConst() && n.Int() < 0 {
			graph.Failf("the repeat count %v is negative", n)
		}
		dims[i] = dims[i].Mul(n)
	}
	r.Shape(0, dims)
}

func (Tile) Views(r *graph.Rule, source View) []View {
	var v View
	for i, n := range r.Contents(1) {
		v.Dims = append(v.Dims, n.Int(), source.Dims[i])
		v.Strides = append(v.Strides, 0, source.Strides[i])
	}
	return []View{v}
}

// Concat joins its inputs along an axis.
type Concat struct{ Axis int }

func (o Concat) Infer(r *graph.Rule) {
	r.Tensors(1, -1)
	r.Declare(r.SameDType(0))
	if !r.Ranked() {
		return
	}
	dims := slices.Clone(r.Dims(0))
	axis := graph.Axis(o.Axis, len(dims))
	for i := 1; i < len(r.In); i++ {
		if len(r.Dims(i)) != len(dims) {
			graph.Failf("cannot join %v and %v", r.In[0], r.In[i])
		}
		for at, d := range r.Dims(i) {
			if at == axis {
				dims[at] = dims[at].Add(d)
			} else if dims[at].Differs(d) {
				graph.Failf("cannot join %v and %v along axis %d", r.In[0], r.In[i], axis)
			} else if d.IsConst() {
				dims[at] = d
			}
		}
	}
	r.Shape(0, dims)
	if Trackable(&r.Out[0]) {
		var elems []graph.Dim
		for i := range r.In {
			if !Trackable(&r.In[i]) {
				return
			}
			elems = append(elems, tracked(&r.In[i])...)
		}
		track(&r.Out[0], elems)
	}
}

// Parts returns where in the output, whose view is whole, each input goes.
func (o Concat) Parts(in []*graph.Array, whole View) []View {
	axis := graph.Axis(o.Axis, len(whole.Dims))
	parts := make([]View, len(in))
	for i, a := range in {
		parts[i] = View{Offset: whole.Offset, Dims: a.Dims, Strides: whole.Strides}
		whole.Offset += a.Dims[axis] * whole.Strides[axis]
	}
	return parts
}

func (o Concat) Run(c *Call) {
	for i, part := range o.Parts(c.In, ViewOf(c.Out[0])) {
		c.Copy(ViewOf(c.In[i]).Into(part), c.Out[0], c.In[i])
	}
}
