package grad

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// A convolution is a form in three things: its input, its filters and the gradient
// of its output. Conv, ConvTranspose and FilterGradient each leave out one.
func init() {
	rule(func(d *node, op ops.Conv) {
		x, w, g := d.in[0], d.in[1], d.given[0]
		d.give(0, func() value { return d.inputGradient(op, g, w, x) })
		d.give(1, func() value { return d.Op(ops.FilterGradient{Conv: op}, x, g, d.Shape(w)) })
	})
	rule(func(d *node, op ops.FilterGradient) {
		x, g, w := d.in[0], d.in[1], d.given[0]
		d.give(0, func() value { return d.inputGradient(op.Conv, g, w, x) })
		d.give(1, func() value { return d.shaped(d.Op(op.Conv, x, w), g) })
	})
	rule(convTranspose)
	rule(func(d *node, op ops.Pool) {
		y := d.out[0]
		op.Indices = false
		if op.Fn == ops.Maximum {
			y = d.again()
		}
		d.found[0] = d.Op(ops.Unpool{Pool: op}, d.given[0], d.in[0], y)
	})
	rule(unpool)
}

func (d *node) inputGradient(op ops.Conv, g, w, x value) value {
	rank(x)
	sweeps := op.Plan(x.Dims, g.Dims, w.Dims[2:])
	depthwise := w.Dims[1] == graph.Int(1) && w.Dims[0] == graph.Int(op.Groups)
	if flipped, ok := turned(sweeps); ok && (op.Groups == 1 || depthwise) {
		// As a convolution, it has Winograd and the depthwise kernels.
		axes := ops.Sequence(w.Rank())[2:]
		all := func(n int) value { return ops.Ints(slices.Repeat([]int{n}, len(axes))...) }
		w = d.Op(ops.Slice{}, w, all(-1), all(-1<<30), ops.Ints(axes...), all(-1))
		if op.Groups == 1 {
			w = d.MoveAxis(w, w.Rank(), 0, 1)
		}
		return d.shaped(d.Op(ops.Conv{Window: flipped, Groups: op.Groups}, g, w), x)
	}
	// The pixels at the end that no window reaches get zeros.
	adjoint := ops.ConvTranspose{Window: ops.WindowOf(sweeps), Groups: op.Groups, Extra: make([]int, len(sweeps))}
	for i, s := range sweeps {
		after := &adjoint.Pads[len(sweeps)+i]
		*after = 0
		if s.In > 0 {
			missing := s.In + s.Before - (s.Out-1)*s.Stride - (s.Kernel-1)*s.Dilation - 1
			adjoint.Extra[i] = max(missing, 0)
			*after = max(-missing, 0)
		}
	}
	return d.fitted(d.Op(adjoint, g, w), x)
}

// turned returns the window whose convolution, with the filters turned about, is
// the adjoint of one that has no stride.
func turned(sweeps []ops.Sweep) (ops.Window, bool) {
	sweeps = slices.Clone(sweeps)
	for i := range sweeps {
		s := &sweeps[i]
		reach := (s.Kernel - 1) * s.Dilation
		s.Before, s.After = reach-s.Before, reach-s.After
		if s.Stride != 1 || s.Before < 0 || s.After < 0 {
			return ops.Window{}, false
		}
	}
	return ops.WindowOf(sweeps), true
}

func convTranspose(d *node, op ops.ConvTranspose) {
	x, w, g := d.in[0], d.in[1], d.given[0]
	rank(x)
	conv := ops.Conv{Window: op.Adjoint(x.Dims, d.out[0].Dims, w.Dims[2:]), Groups: op.Groups}
	// Extra output may leave room for more windows than there are inputs.
	spread := d.Op(conv, g, w)
	d.give(0, func() value { return d.fitted(spread, x) })
	d.give(1, func() value { return d.Op(ops.FilterGradient{Conv: conv}, g, d.fitted(x, spread), d.Shape(w)) })
}

// unpool is linear in its first input, and piecewise constant in the others.
func unpool(d *node, op ops.Unpool) {
	d.give(0, func() value {
		if op.Pool.Fn != ops.Maximum {
			return d.Op(op.Pool, d.given[0])
		}
		op.Pool.Indices = true
		flat := func(v value) value {
			shape := d.Shape(v)
			pixels := d.ProductOf(d.Slice(shape, 0, 1, -1))
			return d.ReshapeTo(v, d.Dim(v, 0), pixels, d.Dim(v, -1))
		}
		positions := d.Node(op.Pool, d.in[1])[1]
		gathered := d.Op(ops.GatherElements{Axis: 1}, flat(d.given[0]), flat(positions))
		return d.shaped(gathered, d.in[0])
	})
}
