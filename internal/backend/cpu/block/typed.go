package block

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// floatKernels has a zero, which is Add, for each function of which float32 has no kernel of its own.
var floatKernels = [math.MaxUint8 + 1]simd.BinaryFn{
	ops.Add: simd.Add, ops.Sub: simd.Sub, ops.Mul: simd.Mul, ops.Div: simd.Div,
	ops.Max: simd.Max, ops.Min: simd.Min, ops.PRelu: simd.PRelu,
}

func floats(b simd.Block) simd.Operand {
	return simd.Operand{Data: memory.Cast[float32](b.Data), Stride: b.Stride, Scalar: b.Scalar}
}

// Map applies op to a block of any type.
func Map(op ops.Unary, k *simd.Blocks) {
	if k.Type != tensor.Float32 {
		general := simd.Map{Blocks: *k, Fn: op.Fn, Alpha: op.Alpha, Beta: op.Beta}
		general.Run()
		return
	}
	x, y := floats(k.A), floats(k.Y)
	if x.Scalar {
		x = Spread(y, x, k.Rows, k.Cols)
	}
	Unary(op, y.Data, y.Stride, x.Data, x.Stride, k.Rows, k.Cols)
}

// Zip applies op to blocks of any type.
func Zip(op ops.Binary, k *simd.Blocks) {
	if k.Type == tensor.Float32 && (op == ops.Add || floatKernels[op] != simd.Add) {
		Binary(floatKernels[op], floats(k.Y), floats(k.A), floats(k.B), k.Rows, k.Cols)
		return
	}
	if k.Type.IsInteger() && (op == ops.Div || op == ops.Mod || op == ops.Rem) {
		checkDivisors(k)
	}
	general := simd.Zip{Blocks: *k, Fn: op}
	general.Run()
}

// FloorDiv divides blocks of integers, and rounds down.
func FloorDiv(k *simd.Blocks) {
	checkDivisors(k)
	general := simd.Zip{Blocks: *k, Fn: ops.Div, Floors: true}
	general.Run()
}

func checkDivisors(k *simd.Blocks) {
	size := simd.Size(k.Type)
	for row := range k.Rows {
		divisors := k.B.Data[row*k.B.Stride*size:][:generic.Pick(k.B.Scalar, 1, k.Cols)*size]
		var hasZero bool
		switch size {
		case 1:
			hasZero = slices.Contains(divisors, 0)
		case 2:
			hasZero = slices.Contains(memory.Cast[int16](divisors), 0)
		case 4:
			hasZero = slices.Contains(memory.Cast[int32](divisors), 0)
		default:
			hasZero = slices.Contains(memory.Cast[int64](divisors), 0)
		}
		if hasZero {
			graph.Failf("integer division by zero")
		}
	}
}

// Cast converts some elements that lie side by side.
func Cast(y []byte, to tensor.DType, x []byte, from tensor.DType, count int) {
	k := simd.Cast{To: to, Blocks: simd.Blocks{Type: from, Rows: 1, Cols: count}}
	k.A.Data, k.Y.Data = x, y
	k.Run()
}
