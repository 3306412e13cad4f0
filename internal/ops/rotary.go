package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
)

// Rotary gives rotary positions, from "RoFormer" (Su et al., 2021). The last axis of its
// first input holds points, which it turns by the angles whose cosines and sines are its
// second and third. Those have a number for each point, and broadcast to the points.
type Rotary struct {
	// Interleaved says that a point's coordinates are neighbours, and not half the axis apart.
	Interleaved bool
}

func (Rotary) Infer(r *graph.Rule) {
	r.Tensors(3, 3)
	r.Declare(needFloat(r.SameDType(0)))
	if !r.ShapeLike(0, 0) {
		return
	}
	points := slices.Clone(r.Dims(0))
	last := graph.Axis(-1, len(points))
	if depth := points[last]; depth.IsConst() && depth.Int()%2 != 0 {
		graph.Failf("the last axis of %v is not made of pairs", r.In[0])
	}
	points[last] = points[last].Div(graph.Int(2))
	mustFit(r, 1, points, "the cosine")
	mustFit(r, 2, points, "the sine")
}

func (o Rotary) Expand(b *Builder, in []Value) []Value {
	return inFloat32(b, in, func(in []Value) Value {
		x, cos, sin := in[0], in[1], in[2]
		if !o.Interleaved {
			return turnHalves(b, x, cos, sin)
		}
		count := b.Div(b.Dim(x, -1), Ints(2))
		pairs := b.ReshapeTo(x, b.Dims(x, 0, -1), count, Ints(2))
		turned := turnHalves(b, pairs, b.Unsqueeze(cos, -1), b.Unsqueeze(sin, -1))
		return b.ReshapeTo(turned, b.Shape(x))
	})
}

func turnHalves(b *Builder, x, cos, sin Value) Value {
	halves := b.Node(Split{Axis: -1, Parts: 2}, x)
	first := b.Sub(b.Mul(halves[0], cos), b.Mul(halves[1], sin))
	second := b.Add(b.Mul(halves[0], sin), b.Mul(halves[1], cos))
	return b.Concat(-1, first, second)
}
