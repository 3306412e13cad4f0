package gemm

import (
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// ByteOutput is where the results of a fused step go, if it quantises them.
type ByteOutput struct {
	// InRegisters has Codes if a kernel can do all that follows the residual itself, the clamp included.
	InRegisters simd.Requantization

	y      *graph.Array
	output ops.Quantization
}

// NewByteOutput returns that of a step, or the zero value if its results are floats.
func NewByteOutput(op ops.Fused, c *ops.Call) ByteOutput {
	if op.Output.DType == tensor.Invalid {
		return ByteOutput{}
	}
	o := ByteOutput{y: c.Out[0], output: op.Output}
	if !op.OnlyRounds() {
		return o
	}
	r := &o.InRegisters
	r.Codes, r.CodeStride = o.y.Bytes, ops.Pitch(o.y)
	r.Range, r.Zero = rangeAround(op.Output), int32(op.Output.Zero)
	if a := op.Activation; a.Fn == ops.Clip {
		within := func(x float64) float32 { return min(max(float32(x), r.Range.Min), r.Range.Max) }
		r.Range = simd.Range{Min: within(min(a.Alpha, a.Beta)), Max: within(a.Beta)}
	}
	if sum := op.Sum; sum.Output.DType != tensor.Invalid {
		addend := ops.OperandsOf(op, c.In).Addend
		r.Addend, r.AddendStride = addend.Bytes, ops.Pitch(addend)
		r.AddendCentring = simd.NewCentring(block.Formats[addend.DType], int(sum.Addend.Zero))
		r.Scale, r.AddendScale = float32(sum.Scale), float32(sum.Addend.Scale)
		r.SumRange, r.Zero = rangeAround(sum.Output), int32(sum.Output.Zero)
	}
	return o
}

// rangeAround returns that of some codes, less their zero point.
func rangeAround(q ops.Quantization) simd.Range {
	low, high := ops.Limits(q.DType)
	return simd.Range{Min: float32(low - q.Zero), Max: float32(high - q.Zero)}
}

// Quantizes reports whether the results are bytes.
func (o *ByteOutput) Quantizes() bool { return o.y != nil }

// Store quantises a block of results that have been through the rest of the epilogue.
func (o *ByteOutput) Store(results []float32, stride, row, rows, col, cols int) {
	if o.InRegisters.Addend != nil {
		o.InRegisters.At(row, col).Store(results, stride, rows, cols)
		return
	}
	pitch := ops.Pitch(o.y)
	k := simd.Narrow{Conversion: simd.Conversion{
		Format: block.Formats[o.y.DType], Scale: float32(o.output.Scale), Zero: float32(o.output.Zero),
		Rows: rows, Cols: cols, Floats: results, FloatStride: stride,
		Codes: o.y.Bytes[row*pitch+col:], CodeStride: pitch,
	}}
	k.Run()
}
