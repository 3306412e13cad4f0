package formula

import (
	"slices"

	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Im2Col lays out each window of [batch, channels, spatial...] as a column of [batch, channels·taps, windows].
// The list block has the sides of a window, and w has all its lists.
func Im2Col(b *ops.Builder, x, block value, w ops.Window) value {
	x = b.Ranked(x, 2+len(w.Strides))
	padded := b.Op(ops.Pad{}, x, ops.Ints(w.Pads...), ops.Like(x, 0), spatialAxes(w))
	sides := b.Dims(padded, 2, toEnd)
	positions := tapPositions(b, sides, block, w)
	planes := b.ReshapeTo(padded, b.Dims(x, 0, 2), b.ProductOf(sides))
	columns := b.Op(ops.Gather{Axis: 2}, planes, positions)
	depth := b.Mul(b.Dim(x, 1), b.Dim(positions, 0))
	return b.ReshapeTo(columns, b.Dim(x, 0), depth, b.Dim(positions, 1))
}

// Col2Im is the adjoint of Im2Col. It adds each column into a padded image, and then crops that to some sides.
func Col2Im(b *ops.Builder, x, sides, block value, w ops.Window) value {
	x = b.Ranked(x, 3)
	axes := len(w.Strides)
	before := ops.Ints(w.Pads[:axes]...)
	padded := b.Add(b.Add(sides, before), ops.Ints(w.Pads[axes:]...))
	positions := tapPositions(b, padded, block, w)
	channels := b.Div(b.Dim(x, 1), b.Dim(positions, 0))
	planes := b.Concat(0, b.Dim(x, 0), channels)
	columns := b.ReshapeTo(x, planes, b.Shape(positions))
	columns = b.ReshapeTo(columns, planes, ops.Ints(-1))
	zeros := b.Op(ops.Expand{}, ops.Zero(x.DType), b.Concat(0, planes, b.ProductOf(padded)))
	targets := b.Op(ops.Expand{}, flat(b, positions), b.Shape(columns))
	adding := ops.Scattering{Combine: true, By: ops.Add}
	y := b.Op(ops.ScatterElements{Axis: 2, Scattering: adding}, zeros, targets, columns)
	y = b.ReshapeTo(y, planes, padded)
	steps := ops.Ints(slices.Repeat([]int{1}, axes)...)
	return b.Op(ops.Slice{}, y, before, b.Add(before, sides), spatialAxes(w), steps)
}

func spatialAxes(w ops.Window) value { return ops.Ints(ops.Sequence(2 + len(w.Strides))[2:]...) }

// tapPositions returns where each tap of each window is in a flattened image, as [taps, windows].
func tapPositions(b *ops.Builder, sides, block value, w ops.Window) value {
	positions := ops.Filled(tensor.Int64, []int64{0}, 1, 1)
	for axis, stride := range w.Strides {
		side := b.At(sides, 0, axis)
		taps := b.Mul(b.UpTo(b.At(block, 0, axis)), ops.Int(w.Dilations[axis]))
		limit := b.Sub(side, b.At(taps, 0, -1))
		starts := b.Op(ops.Range{}, ops.Int(0), limit, ops.Int(stride))
		outer := b.Unsqueeze(b.Mul(positions, side), 1, 3)
		inner := b.Add(b.Unsqueeze(taps, 1, 2), starts)
		positions = b.Op(ops.Flatten{Axis: 2}, b.Add(outer, inner))
	}
	return positions
}
