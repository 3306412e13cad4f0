package block

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// unaryKernels has a zero, which is Copy, for each function that is left to simd.Map.
var unaryKernels = [math.MaxUint8 + 1]simd.UnaryFn{
	ops.Neg: simd.Neg, ops.Abs: simd.Abs, ops.Square: simd.Square, ops.Sqrt: simd.Sqrt, ops.Reciprocal: simd.Reciprocal,
	ops.Floor: simd.Floor, ops.Ceil: simd.Ceil, ops.Round: simd.Round,
	ops.Exp: simd.Exp, ops.Log: simd.Log, ops.Erf: simd.Erf, ops.Tanh: simd.Tanh, ops.Sigmoid: simd.Sigmoid,
	ops.Silu: simd.Silu, ops.Gelu: simd.Gelu, ops.GeluTanh: simd.GeluTanh,
	ops.Affine: simd.Affine, ops.Clip: simd.Clip, ops.LeakyRelu: simd.LeakyRelu,
	ops.HardSigmoid: simd.HardSigmoid, ops.HardSwish: simd.HardSwish,
}

// Unary applies op to a block. y may be x.
func Unary(op ops.Unary, y []float32, yStride int, x []float32, xStride, rows, cols int) {
	if xStride == cols && yStride == cols {
		rows, cols = 1, rows*cols
	}
	if fn := unaryKernels[op.Fn]; fn != simd.Copy || op.Fn == ops.Same {
		k := simd.Unary{
			Fn: fn, Alpha: float32(op.Alpha), Beta: float32(op.Beta),
			Rows: rows, Cols: cols, X: x, XStride: xStride, Y: y, YStride: yStride,
		}
		k.Run()
		return
	}
	k := simd.Map{Fn: op.Fn, Alpha: op.Alpha, Beta: op.Beta}
	k.Type, k.Rows, k.Cols = tensor.Float32, rows, cols
	k.A = simd.Block{Data: memory.Cast[byte](x), Stride: xStride}
	k.Y = simd.Block{Data: memory.Cast[byte](y), Stride: yStride}
	k.Run()
}

// Binary applies fn to a block, whose operands may both be scalars.
func Binary(fn simd.BinaryFn, y, a, b simd.Operand, rows, cols int) {
	if a.Scalar && b.Scalar {
		a = Spread(y, a, rows, cols)
	}
	k := simd.Binary{Fn: fn, Rows: rows, Cols: cols, A: a, B: b, Y: y.Data, YStride: y.Stride}
	k.Run()
}

// negativeZeros change nothing that they are added to.
var negativeZeros = slices.Repeat([]float32{math.Float32frombits(1 << 31)}, 1024)

// Spread fills the rows of y with the scalars of x, and returns y.
func Spread(y, x simd.Operand, rows, cols int) simd.Operand {
	for col := 0; col < cols; col += len(negativeZeros) {
		k := simd.Binary{
			Fn: simd.Add, Rows: rows, Cols: min(cols-col, len(negativeZeros)),
			A: x, B: simd.Operand{Data: negativeZeros}, Y: y.Data[col:], YStride: y.Stride,
		}
		k.Run()
	}
	return y
}
