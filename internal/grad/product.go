package grad

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	rule(matMul)
	rule(attention)
	rule(func(d *node, _ ops.Distances) {
		d.through(func(in []value) []value {
			gaps := d.Sub(d.Unsqueeze(in[0], 1), in[1])
			return []value{d.Op(ops.Reduce{Fn: ops.Sum}, d.Apply(ops.Square, gaps), ops.Ints(2))}
		})
	})
	rule(fourier)
	rule(resize)
}

func matMul(d *node, op ops.MatMul) {
	a, b, g := d.in[0], d.in[1], d.given[0]
	if rank(b) == 1 {
		b = d.Unsqueeze(b, 1)
		g = d.Unsqueeze(g, -1)
		op = ops.MatMul{}
	}
	if rank(a) == 1 {
		a = d.Unsqueeze(a, 0)
		g = d.Unsqueeze(g, -2)
	}
	d.give(0, func() value {
		product := d.Op(ops.MatMul{TransposeB: !op.TransposeB}, g, b)
		return d.shaped(d.sumTo(product, a), d.in[0])
	})
	d.give(1, func() value {
		if b.Rank() == 2 { // one long sum, and not a batch of short ones
			a = d.Op(ops.Flatten{Axis: a.Rank() - 1}, a)
			g = d.Op(ops.Flatten{Axis: g.Rank() - 1}, g)
		}
		if op.TransposeB {
			a, g = g, a
		}
		if _, turned := graph.Producer[ops.Transpose](b); turned && b.Rank() == 2 {
			// This cancels the transpose's own gradient, and spares turning the weights.
			return d.shaped(d.Transpose(d.transposedTimes(g, a), 1, 0), b)
		}
		return d.shaped(d.sumTo(d.transposedTimes(a, g), b), d.in[1])
	})
}

// transposedTimes is aᵀ·b.
func (d *node) transposedTimes(a, b value) value {
	return d.Op(ops.MatMul{}, d.MoveAxis(a, rank(a), -1, -2), b)
}

// attention computes the weights again, so the forward pass need not keep them.
func attention(d *node, op ops.Attention) {
	q, k, v, g := d.in[0], d.in[1], d.in[2], d.given[0]
	if op.QueriesFirst {
		g = d.MoveAxis(g, rank(g), -3, -2)
	}
	op.QueriesFirst = false
	if !d.wants(3) && alike(q, k, v, g) && q.Dims[q.Rank()-2].Equal(g.Dims[g.Rank()-2]) {
		operands := append([]value{g}, d.in...)
		for i, gradient := range d.Node(ops.AttentionGradient{Attention: op}, operands...) {
			d.give(i, func() value { return gradient })
		}
		return
	}
	for i, gradient := range op.Gradients(d.Builder, g, d.in) {
		d.giveBroadcast(i, func() value { return gradient })
	}
}

// alike reports whether some matrices have the same batch axes.
func alike(matrices ...value) bool {
	batch := func(v value) []graph.Dim { return v.Dims[:rank(v)-2] }
	for _, v := range matrices {
		if !graph.EqualDims(batch(v), batch(matrices[0])) {
			return false
		}
	}
	return true
}

// fourier's adjoint is the transform the other way, but for its scale.
func fourier(d *node, op ops.Fourier) {
	x, g := d.in[0], d.given[0]
	axis := graph.Axis(known(d.in[1], "the axis")[0], rank(x))
	length := d.Dim(x, axis)
	if len(d.in) > 2 {
		length = d.Reshape(d.Cast(d.in[2], length.DType), 1)
	} else if op.Inverse {
		length = d.Dim(g, axis)
	}
	back := d.Op(ops.Fourier{Inverse: !op.Inverse, OneSided: op.Inverse && op.OneSided}, g, d.in[1], length)
	if op.Inverse && op.OneSided {
		// Each frequency stands for two, but for those that are their own mirror.
		limit := d.Mul(d.Dim(back, axis), ops.Ints(2))
		twice := d.Op(ops.Range{}, ops.Ints(0), limit, ops.Ints(2))
		hasMirror := d.indicator(ops.NotEqual, d.Op(ops.Mod, twice, length), ops.Ints(0))
		copies := d.Cast(d.Add(hasMirror, ops.Ints(1)), x.DType)
		laterAxes := ops.Sequence(x.Rank() - axis)[1:]
		back = d.Mul(back, d.Unsqueeze(copies, laterAxes...))
	}
	scale := d.Cast(length, x.DType)
	if op.Inverse {
		back = d.Div(back, scale)
	} else {
		back = d.Mul(back, scale)
	}
	d.found[0] = d.fitted(back, x)
}

// fitted cuts, or pads with zeros, the end of each axis of v to the shape of like.
func (d *node) fitted(v, like value) value {
	if graph.EqualDims(v.Dims, like.Dims) {
		return v
	}
	before := make([]int, rank(v))
	after := d.Sub(d.Shape(like), d.Shape(v))
	amounts := d.Concat(0, ops.Ints(before...), after)
	return d.shaped(d.Op(ops.Pad{}, v, amounts, ops.Like(v, 0)), like)
}

// resize is linear along each axis, so resizing an identity gives that axis's matrix.
func resize(d *node, op ops.Resize) {
	x, g, axes := d.in[0], d.given[0], op.Axes
	d.forbid(1, "its scales")
	d.forbid(2, "its region")
	if axes == nil {
		axes = ops.Sequence(rank(x))
	}
	if op.Aspect != ops.Stretch {
		graph.Failf("Resize has no gradient where it keeps the aspect")
	}
	op.Axes = []int{0}
	op.Outside = 0
	for i, axis := range graph.Axes(axes, rank(x)) {
		settings := []value{d.Slice(d.in[1], 0, i, i+1)}
		if len(d.in) > 2 {
			region := d.Op(ops.Gather{}, d.in[2], ops.Ints(i, i+len(axes)))
			settings = append(settings, region)
		} else if x.Dims[axis].Equal(d.out[0].Dims[axis]) && isSizeOrUnitScale(d.in[1], i) {
			continue
		}
		positions := d.Op(ops.Range{}, ops.Ints(0), d.Dim(x, axis), ops.Ints(1))
		identity := d.Cast(d.Op(ops.Equal, d.Unsqueeze(positions, 1), positions), x.DType)
		matrix := d.Op(op, append([]value{identity}, settings...)...)
		g = d.MoveAxis(g, x.Rank(), axis, -1)
		g = d.Op(ops.MatMul{}, g, matrix)
		g = d.MoveAxis(g, x.Rank(), -1, axis)
	}
	d.found[0] = d.shaped(g, x)
}

// isSizeOrUnitScale reports whether a Resize leaves an axis alone if it keeps its length.
// Another scale, such as 1.1, may keep the length and still move the samples.
func isSizeOrUnitScale(settings value, i int) bool {
	return settings.DType.IsInteger() || settings.Data != nil && graph.Values[float64](settings.Data)[i] == 1
}
