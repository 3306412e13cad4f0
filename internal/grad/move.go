package grad

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var adding = ops.Scattering{Combine: true, By: ops.Add}

func init() {
	rule(relabel[ops.Identity])
	rule(relabel[ops.Reshape])
	rule(relabel[ops.Flatten])
	rule(relabel[ops.Squeeze])
	rule(relabel[ops.Unsqueeze])
	rule(func(d *node, op ops.Transpose) {
		if op.Perm != nil {
			op.Perm = ops.Invert(op.Order(len(op.Perm)))
		}
		d.found[0] = d.Op(op, d.given[0])
	})
	rule(func(d *node, _ ops.Expand) { d.found[0] = d.sumTo(d.given[0], d.in[0]) })
	rule(func(d *node, op ops.Split) { d.found[0] = d.Concat(op.Axis, d.gradients()...) })
	rule(func(d *node, op ops.Concat) {
		lengths := generic.Map(d.in, func(v value) value { return d.Dim(v, op.Axis) })
		split := ops.Split{Axis: op.Axis, Parts: len(d.in)}
		for i, part := range d.Node(split, d.given[0], d.Concat(0, lengths...)) {
			d.give(i, func() value { return d.shaped(part, d.in[i]) })
		}
	})
	rule(func(d *node, _ ops.Tile) { d.byPositions(0) })
	rule(func(d *node, _ ops.GatherND) { d.byPositions(0) })
	rule(slice)
	rule(pad)
	rule(gather)
	rule(func(d *node, op ops.GatherElements) { d.scatterAlong(op.Axis, d.in[1]) })
	rule(func(d *node, op ops.TopK) { d.scatterAlong(op.Axis, d.out[1]) })
	rule(func(d *node, op ops.ScatterElements) {
		reading := ops.GatherElements{Axis: op.Axis}
		d.scatter(op.Scattering, reading, ops.ScatterElements{Axis: op.Axis, Scattering: adding})
	})
	rule(func(d *node, op ops.ScatterND) {
		d.scatter(op.Scattering, ops.GatherND{}, ops.ScatterND{Scattering: adding})
	})
}

func relabel[T graph.Op](d *node, _ T) { d.found[0] = d.shaped(d.given[0], d.in[0]) }

// byPositions differentiates an operator that only copies elements from some inputs.
// Applied to the elements' positions, the operator says where each came from.
func (d *node) byPositions(sources ...int) {
	in := slices.Clone(d.in)
	start := ops.Int(0)
	var sizes []value
	for _, i := range sources {
		end := d.Add(start, d.count(in[i]))
		sizes = append(sizes, d.Reshape(d.count(in[i]), 1))
		in[i] = d.shaped(d.Op(ops.Range{}, start, end, ops.Int(1)), in[i])
		start = end
	}
	g := d.given[0]
	zeros := d.Op(ops.Expand{}, ops.Like(g, 0), d.Reshape(start, 1))
	positions := d.Reshape(d.Op(d.op, in...), -1)
	sums := d.Op(ops.ScatterElements{Scattering: adding}, zeros, positions, d.Reshape(g, -1))
	for at, part := range d.Node(ops.Split{Parts: len(sources)}, sums, d.Concat(0, sizes...)) {
		d.give(sources[at], func() value { return d.shaped(part, d.in[sources[at]]) })
	}
}

func slice(d *node, _ ops.Slice) {
	x, starts, axes := d.in[0], d.in[1], d.in[3]
	if steps, ok := d.in[4].Ints(); !ok || slices.ContainsFunc(steps, func(n int) bool { return n != 1 }) {
		d.byPositions(0)
		return
	}
	along := func(v value) value { return d.Op(ops.Gather{}, d.Shape(v), axes) }
	whole := along(x)
	zero := ops.Ints(0)
	starts = d.Cast(starts, tensor.Int64)
	starts = d.Where(d.Op(ops.Less, starts, zero), d.Add(starts, whole), starts)
	before := d.Op(ops.Min, d.Op(ops.Max, starts, zero), whole)
	after := d.Sub(d.Sub(whole, before), along(d.out[0]))
	amounts := d.Concat(0, before, after)
	padded := d.Op(ops.Pad{}, d.given[0], amounts, ops.Like(x, 0), axes)
	d.found[0] = d.shaped(padded, x)
}

func pad(d *node, op ops.Pad) {
	if op.Mode != ops.PadConstant || d.wanted[2] {
		d.byPositions(0, 2)
		return
	}
	in := append([]value{d.given[0], d.Apply(ops.Neg, d.in[1]), ops.Like(d.in[0], 0)}, d.in[3:]...)
	d.found[0] = d.shaped(d.Op(op, in...), d.in[0])
}

// gather adds whole slices, which is what an embedding needs to be fast.
func gather(d *node, op ops.Gather) {
	x, indices := d.in[0], d.in[1]
	axis := graph.Axis(op.Axis, rank(x))
	shape := d.Shape(x)
	before := d.Slice(shape, 0, 0, axis)
	after := d.Slice(shape, 0, axis+1, x.Rank())
	count := d.Reshape(d.count(indices), 1)
	slices := d.MoveAxis(d.ReshapeTo(d.given[0], before, count, after), x.Rank(), axis, 0)
	zeros := d.Op(ops.Expand{}, ops.Like(x, 0), d.Concat(0, d.Dim(x, axis), before, after))
	positions := d.ReshapeTo(indices, count, ops.Ints(1))
	sums := d.Op(ops.ScatterND{Scattering: adding}, zeros, positions, slices)
	d.found[0] = d.MoveAxis(sums, x.Rank(), 0, axis)
}

func (d *node) scatterAlong(axis int, indices value) {
	zeros := Zeros(d.Builder, d.in[0])
	d.found[0] = d.Op(ops.ScatterElements{Axis: axis, Scattering: adding}, zeros, indices, d.given[0])
}

// scatter takes the operators that read, and that add to, the positions of the updates.
func (d *node) scatter(how ops.Scattering, reading, adding graph.Op) {
	x, indices, updates, g := d.in[0], d.in[1], d.in[2], d.given[0]
	read := func(v value) value { return d.Op(reading, v, indices) }
	switch {
	case !how.Combine:
		d.byPositions(0, 2)
	case how.By == ops.Add:
		d.give(0, func() value { return g })
		d.give(2, func() value { return read(g) })
	case how.By == ops.Mul:
		d.give(0, func() value { return d.Op(d.op, g, indices, updates) })
		d.give(2, func() value {
			// The product of the others, as for a reduction.
			zeros := d.indicator(ops.Equal, updates, ops.Like(x, 0))
			safe := d.Add(updates, zeros)
			zeroCounts := d.Op(adding, Zeros(d.Builder, x), indices, zeros)
			alone := d.indicator(ops.Equal, read(zeroCounts), zeros)
			product := d.Op(d.op, x, indices, safe)
			scaled := read(d.Mul(g, product))
			return d.Mul(alone, d.Div(scaled, safe))
		})
	default: // the greatest or the least, which ties share
		y := d.again()
		kept := d.indicator(ops.Equal, x, y)
		taken := d.indicator(ops.Equal, updates, read(y))
		share := d.Div(g, d.Op(adding, kept, indices, taken))
		d.give(0, func() value { return d.Mul(kept, share) })
		d.give(2, func() value { return d.Mul(taken, read(share)) })
	}
}
