package cpu

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// unaryKernels has a zero, which is Copy, for each function that has no kernel.
var unaryKernels = [math.MaxUint8 + 1]simd.UnaryFn{
	ops.Neg: simd.Neg, ops.Abs: simd.Abs, ops.Square: simd.Square, ops.Sqrt: simd.Sqrt, ops.Reciprocal: simd.Reciprocal,
	ops.Floor: simd.Floor, ops.Ceil: simd.Ceil, ops.Round: simd.Round,
	ops.Exp: simd.Exp, ops.Log: simd.Log, ops.Erf: simd.Erf, ops.Tanh: simd.Tanh, ops.Sigmoid: simd.Sigmoid,
	ops.Silu: simd.Silu, ops.Gelu: simd.Gelu, ops.GeluTanh: simd.GeluTanh,
	ops.Affine: simd.Affine, ops.Clip: simd.Clip, ops.LeakyRelu: simd.LeakyRelu,
	ops.HardSigmoid: simd.HardSigmoid, ops.HardSwish: simd.HardSwish,
}

// unary applies op to a block. y may be x.
func unary(op ops.Unary, y []float32, yStride int, x []float32, xStride, rows, cols int) {
	if fn := unaryKernels[op.Fn]; fn != simd.Copy || op.Fn == ops.Same {
		if xStride == cols && yStride == cols {
			rows, cols = 1, rows*cols
		}
		k := simd.Unary{Fn: fn, Rows: rows, Cols: cols, X: x, XStride: xStride, Y: y, YStride: yStride, Alpha: float32(op.Alpha), Beta: float32(op.Beta)}
		k.Run()
		return
	}
	for row := range rows {
		for i, value := range x[row*xStride:][:cols] {
			y[row*yStride+i] = float32(op.At(float64(value)))
		}
	}
}

// binaryKernels takes booleans to be 0 and 1.
var binaryKernels = map[graph.Op]simd.BinaryFn{
	ops.Add: simd.Add, ops.Sub: simd.Sub, ops.Mul: simd.Mul, ops.Div: simd.Div,
	ops.Max: simd.Max, ops.Min: simd.Min, ops.PRelu: simd.PRelu,
	ops.And: simd.Mul, ops.Or: simd.Max, ops.Xor: simd.NotEqual,
	ops.Equal: simd.Equal, ops.NotEqual: simd.NotEqual, ops.Less: simd.Less, ops.LessOrEqual: simd.LessOrEqual,
}

// binary applies fn to a block, whose operands may both be scalars.
func binary(fn simd.BinaryFn, y, a, b simd.Operand, rows, cols int) {
	if a.Scalar && b.Scalar {
		a = spread(y, a, rows, cols)
	}
	k := simd.Binary{Fn: fn, Rows: rows, Cols: cols, A: a, B: b, Y: y.Data, YStride: y.Stride}
	k.Run()
}

// slowBinary applies an operator that has no kernel.
func slowBinary(op ops.Binary, y, a, b simd.Operand, rows, cols int) {
	at := func(o simd.Operand, row, col int) float64 {
		if o.Scalar {
			col = 0
		}
		return float64(o.Data[row*o.Stride+col])
	}
	for row := range rows {
		for col := range cols {
			y.Data[row*y.Stride+col] = float32(op.At(at(a, row, col), at(b, row, col)))
		}
	}
}

// negativeZeros change nothing that they are added to.
var negativeZeros = slices.Repeat([]float32{math.Float32frombits(1 << 31)}, chainBlock)

// spread fills the rows of y with the scalars of x, and returns y.
func spread(y, x simd.Operand, rows, cols int) simd.Operand {
	for col := 0; col < cols; col += len(negativeZeros) {
		k := simd.Binary{Fn: simd.Add, Rows: rows, Cols: min(cols-col, len(negativeZeros)), A: x, B: simd.Operand{Data: negativeZeros}, Y: y.Data[col:], YStride: y.Stride}
		k.Run()
	}
	return y
}
