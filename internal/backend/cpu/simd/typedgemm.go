package simd

import (
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/tensor"
)

// integerTileRows is the generator's constant of that name.
const integerTileRows = 4

// TypedTile returns the most rows of a [TypedGemm], and its columns.
func TypedTile(dtype tensor.DType) (rows, columns int) {
	tile := typedgemmFamily.tile
	if !dtype.IsFloat() {
		tile.Rows = integerTileRows
	}
	return tile.Rows, tile.Columns * 4 / Size(dtype)
}

// TypedGemm computes one tile of C = A·B in float64, int32 or int64. Each sum goes in the order of its terms.
type TypedGemm struct {
	Type                      tensor.DType
	M, K                      int
	A, B, C                   []byte
	AStride, BStride, CStride int
	Accumulate                bool // adds to C
}

func (k *TypedGemm) key() int { return key(k.M, k.Type) }

// Run computes C. M and K are not 0.
func (k *TypedGemm) Run() {
	size := Size(k.Type)
	_, columns := TypedTile(k.Type)
	reach(k.A, (k.M-1)*k.AStride*size, k.K*size)
	reach(k.B, (k.K-1)*k.BStride*size, columns*size)
	reach(k.C, (k.M-1)*k.CStride*size, columns*size)
	switch {
	case k.vector():
	case k.Type == tensor.Float64:
		typedGemm[float64](k, columns)
	case k.Type == tensor.Int32:
		typedGemm[int32](k, columns)
	default:
		typedGemm[int64](k, columns)
	}
}

func typedGemm[T Number](k *TypedGemm, columns int) {
	a, b, c := memory.Cast[T](k.A), memory.Cast[T](k.B), memory.Cast[T](k.C)
	for r := range k.M {
		sums := c[r*k.CStride:][:columns]
		if !k.Accumulate {
			clear(sums)
		}
		for step, factor := range a[r*k.AStride:][:k.K] {
			for i, x := range b[step*k.BStride:][:len(sums)] {
				sums[i] += factor * x
			}
		}
	}
}

// TypedDots is [Dots] for the types of [TypedGemm].
type TypedDots struct {
	Type    tensor.DType
	N, K    int
	A, B, C []byte
	BStride int
}

func (k *TypedDots) key() int { return key(0, k.Type) }

// Run computes C. N and K are not 0.
func (k *TypedDots) Run() {
	size := Size(k.Type)
	reach(k.A, 0, k.K*size)
	reach(k.B, (k.N-1)*k.BStride*size, k.K*size)
	reach(k.C, 0, k.N*size)
	switch {
	case k.vector():
	case k.Type == tensor.Float64:
		typedDots[float64](k)
	case k.Type == tensor.Int32:
		typedDots[int32](k)
	default:
		typedDots[int64](k)
	}
}

func typedDots[T Number](k *TypedDots) {
	a, b, c := memory.Cast[T](k.A)[:k.K], memory.Cast[T](k.B), memory.Cast[T](k.C)
	for r := range k.N {
		var sum T
		for i, x := range b[r*k.BStride:][:len(a)] {
			sum += a[i] * x
		}
		c[r] = sum
	}
}
