package simd

import (
	"math"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Map computes Y = Fn(A), for any of [Types]. Of integers it has Neg, Abs, Sign and Square. For the functions of
// float32 that [Unary] has, it has no assembly.
//
// The assembly reduces each argument to a short range, and sums a power series there. In float32
// and float64 alike, its errors are within these ULPs. The twins are the math package.
//
//	1.5  Exp, Log, Log1p, Acos
//	2    Sin, Cos, Cosh
//	2.5  Asin, Atan, Asinh, Acosh, Atanh, Sinh, Elu, Softplus
//	3    Tanh, Sigmoid, Silu
//	4    Tan
type Map struct {
	Blocks
	Fn          ops.Function
	Alpha, Beta float64
}

func (k *Map) key() int { return key(int(k.Fn), k.Type) }

// Run computes Y.
func (k *Map) Run() {
	if k.isEmpty() {
		return
	}
	k.reach(&k.A, k.Type)
	k.reach(&k.Y, k.Type)
	switch limit := k.limit(); {
	case limit == 0 || k.isWithin(&k.A, limit):
		k.runWithin()
	case k.Type == tensor.Float32:
		mapWithOutliers[float32](k, limit)
	default:
		mapWithOutliers[float64](k, limit)
	}
}

func (k *Map) runWithin() {
	done := 0
	if k.vector() {
		done = k.vectorColumns(k.Type, &mapFamily)
	}
	if done < k.Cols {
		twinsOf[k.Type].mapFrom(*k, done)
	}
}

// limit returns the magnitude from which the assembly loses accuracy or overflows, or 0 if it never does.
func (k *Map) limit() float64 {
	var ofFloat32, ofFloat64 float64
	switch k.Fn {
	case ops.Sin, ops.Cos, ops.Tan:
		ofFloat32, ofFloat64 = 0x1p18, 0x1p40
	case ops.Sinh, ops.Cosh:
		ofFloat32, ofFloat64 = 88, 709
	case ops.Asinh, ops.Acosh:
		ofFloat32, ofFloat64 = 0x1p63, 0x1p511
	}
	if k.Type == tensor.Float32 {
		return ofFloat32
	}
	return ofFloat64
}

// isWithin reports whether a block of floats or of int64 has only magnitudes under a limit.
func (k *Blocks) isWithin(b *Block, limit float64) bool {
	cols := k.Cols
	if b.Scalar {
		cols = 1
	}
	for r := range k.Rows {
		var outlier int
		switch k.Type {
		case tensor.Float32:
			outlier = Skip(rowOf[float32](b, r, 0).values[:cols], Within, float32(limit))
		case tensor.Float64:
			outlier = Skip(rowOf[float64](b, r, 0).values[:cols], Within, limit)
		default:
			outlier = Skip(rowOf[int64](b, r, 0).values[:cols], Within, int64(limit))
		}
		if outlier < cols {
			return false
		}
	}
	return true
}

// mapWithOutliers leaves to the math package only those past the limit, so that no result depends on its neighbours.
func mapWithOutliers[T float](k *Map, limit float64) {
	var held [64]T
	exact := ops.Unary{Fn: k.Fn}
	for r := range k.Rows {
		for first := 0; first < k.Cols; first += len(held) {
			x, y := rowOf[T](&k.A, r, first), outputRow[T](&k.Blocks, r, first)
			y = y[:min(len(y), len(held))]
			for i := range y {
				held[i] = x.at(i)
				y[i] = held[i]
			}
			piece := Map{Fn: k.Fn, Blocks: Blocks{Type: k.Type, Rows: 1, Cols: len(y)}}
			piece.Y.Data = memory.Cast[byte](y)
			piece.A = piece.Y
			piece.runWithin()
			for i := range y {
				if wide := float64(held[i]); math.Abs(wide) >= limit {
					y[i] = T(exact.At(wide))
				}
			}
		}
	}
}

func (floatTwins[T]) mapFrom(k Map, first int) {
	op := ops.Unary{Fn: k.Fn, Alpha: float64(T(k.Alpha)), Beta: float64(T(k.Beta))}
	mapRows(&k.Blocks, first, func(x T) T { return T(op.At(float64(x))) })
}

func (integerTwins[T]) mapFrom(k Map, first int) {
	for r := range k.Rows {
		x, y := rowOf[T](&k.A, r, first), outputRow[T](&k.Blocks, r, first)
		switch k.Fn {
		case ops.Neg:
			mapRow(y, x, func(x T) T { return -x })
		case ops.Square:
			mapRow(y, x, func(x T) T { return x * x })
		case ops.Sign:
			mapRow(y, x, func(x T) T { return min(x, 1) | signFill(x) })
		case ops.Abs:
			mapRow(y, x, func(x T) T { return x ^ signFill(x) - signFill(x) })
		default:
			panic("simd: Map has no such function of integers")
		}
	}
}

// signFill has all bits set if x is negative, and otherwise none.
func signFill[T integer](x T) T {
	if x < 0 {
		return ^T(0)
	}
	return 0
}

func mapRows[From, To Number](k *Blocks, first int, f func(From) To) {
	for r := range k.Rows {
		mapRow(outputRow[To](k, r, first), rowOf[From](&k.A, r, first), f)
	}
}

// mapRow is small enough to be inlined with its function.
func mapRow[From, To Number](y []To, x row[From], f func(From) To) {
	for i := range y {
		y[i] = f(x.values[i&x.mask])
	}
}
