package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// PadMode says what lies beyond the edges of an array.
type PadMode uint8

// The modes, shown on 1 2 3.
const (
	PadConstant PadMode = iota
	PadEdge             // 1 1 | 1 2 3 | 3 3
	PadReflect          // 3 2 | 1 2 3 | 2 1
	PadWrap             // 2 3 | 1 2 3 | 1 2
)

// Pad extends its first input. The second lists the amounts before each axis
// and then those after; a negative one crops. The third is the constant. A
// fourth may list the axes that the amounts are for.
type Pad struct{ Mode PadMode }

// Amounts returns the padding before and after every axis, given that the lists are counted.
func (Pad) Amounts(r *graph.Rule) (before, after []graph.Dim) {
	rank, pads := len(r.Dims(0)), r.Contents(1)
	axes := Sequence(rank)
	if len(r.In) > 3 {
		var known bool
		axes, known = graph.Numbers(r.Contents(3))
		if !known {
			return graph.Unknowns(rank), graph.Unknowns(rank)
		}
	}
	if len(pads) != 2*len(axes) {
		graph.Failf("%d amounts of padding for %d axes", len(pads), len(axes))
	}
	before = make([]graph.Dim, rank)
	after = make([]graph.Dim, rank)
	for i, axis := range graph.Axes(axes, rank) {
		before[axis] = pads[i]
		after[axis] = pads[i+len(axes)]
	}
	return before, after
}

func (o Pad) Infer(r *graph.Rule) {
	r.Tensors(3, 4)
	r.Declare(r.In[0].DType)
	if value := r.In[2]; value.DType != r.In[0].DType || value.Size().Differs(graph.Int(1)) {
		graph.Failf("the constant is %v, want one %v", value, r.In[0].DType)
	}
	if !r.Ranked(0) {
		return
	}
	dims := slices.Clone(r.Dims(0))
	r.Shape(0, graph.Unknowns(len(dims)))
	if !r.Counted(1, 3) {
		return
	}
	before, after := o.Amounts(r)
	for i, d := range dims {
		dims[i] = d.Add(before[i]).Add(after[i])
		kept := d.Add(before[i].Min(graph.Int(0))).Add(after[i].Min(graph.Int(0)))
		if o.Mode != PadConstant && graph.Int(0).AtLeast(kept) && dims[i].Differs(graph.Int(0)) {
			graph.Failf("axis %d has no elements to pad with", i)
		}
	}
	r.Shape(0, dims)
}

func (o Pad) Run(c *Call) {
	x, y := c.In[0], c.Out[0]
	rank, pads := len(x.Dims), load[int64](c, c.In[1])
	var before, after, kept [tensor.MaxRank]int
	for i := range len(pads) / 2 {
		axis := i
		if len(c.In) > 3 {
			axis = graph.Axis(int(load[int64](c, c.In[3])[i]), rank)
		}
		before[axis] = int(pads[i])
		after[axis] = int(pads[i+len(pads)/2])
	}
	var middle Region
	for axis := range rank {
		from := graph.Size(x.Dims[axis+1:])
		to := graph.Size(y.Dims[axis+1:])
		kept[axis] = max(x.Dims[axis]+min(before[axis], 0)+min(after[axis], 0), 0)
		middle.From += max(-before[axis], 0) * from
		before[axis] = min(max(before[axis], 0), y.Dims[axis])
		middle.To += before[axis] * to
		middle.Nest(kept[axis], from, to)
	}
	c.Copy(middle, y, x)
	// Each axis's borders are made from slabs that the axes after it completed.
	for axis := rank - 1; axis >= 0; axis-- {
		var slab Region
		for outer := range axis {
			stride := graph.Size(y.Dims[outer+1:])
			slab.To += before[outer] * stride
			slab.Nest(kept[outer], generic.Pick(o.Mode == PadConstant, 0, stride), stride)
		}
		inner := graph.Size(y.Dims[axis+1:])
		o.fillBorder(c, slab, inner, before[axis], kept[axis], 0, before[axis])
		o.fillBorder(c, slab, inner, before[axis], kept[axis], before[axis]+kept[axis], y.Dims[axis])
	}
}

// fillBorder writes positions start to end of an axis whose kept elements begin
// at first, each position being inner elements in every row of slab.
func (o Pad) fillBorder(c *Call, slab Region, inner, first, kept, start, end int) {
	y := c.Out[0]
	if o.Mode == PadConstant {
		slab.To += start * inner
		slab.Nest((end-start)*inner, 0, 1)
		c.Copy(slab, y, c.In[2])
		return
	}
	for at := start; at < end; at++ {
		r := slab
		r.From = slab.To + (first+o.Mode.source(at-first, kept))*inner
		r.To = slab.To + at*inner
		r.Nest(inner, 1, 1)
		r.Copy(y, y)
	}
}

// source maps a position outside 0..n-1 to the one that it repeats.
func (m PadMode) source(at, n int) int {
	switch {
	case m == PadEdge || n == 1:
		return min(max(at, 0), n-1)
	case m == PadWrap:
		return (at%n + n) % n
	}
	period := 2 * (n - 1)
	at = (at%period + period) % period
	return min(at, period-at)
}
