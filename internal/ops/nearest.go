package ops

import "github.com/skiff/skiff/tensor"

// Paddle, MNN and PyTorch find the nearest pixel in float32, and where a position
// is whole their rounding errors decide it: from 14 pixels to 46, output 23 is
// input 6 and not 7. No mode of ONNX's Resize says that, so these formulas compute
// the positions and gather. They work in float64 and round after each step, which
// gives float32's results on any device and at any precision.

// RoundToFloat32 returns the float32 nearest to each element of x, as float64.
func (b *Builder) RoundToFloat32(x Value) Value {
	return b.Cast(b.Cast(x, tensor.Float32), tensor.Float64)
}

// Ratio divides numbers of any type, and returns float64.
func (b *Builder) Ratio(x, y Value) Value {
	return b.Div(b.Cast(x, tensor.Float64), b.Cast(y, tensor.Float64))
}

// Multiples returns 0, step, ... (count-1)·step as float32 arithmetic has them.
func (b *Builder) Multiples(step, count Value) Value {
	factors := b.Cast(b.UpTo(count), tensor.Float64)
	return b.RoundToFloat32(b.Mul(factors, b.RoundToFloat32(step)))
}

// PixelsAt gathers along an axis, at positions that it rounds down and keeps inside x.
func (b *Builder) PixelsAt(x Value, axis int, positions Value) Value {
	last := b.Cast(b.Sub(b.Dim(x, axis), Ints(1)), tensor.Float64)
	inside := b.Op(Max, b.Op(Min, positions, last), Scalar(tensor.Float64, 0))
	return b.Op(Gather{Axis: axis}, x, b.Cast(inside, tensor.Int64))
}
