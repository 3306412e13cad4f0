package simd

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Best gives Y[r] the index of the first greatest or least element of row r of X, whose rows are not empty and have
// no gaps. It may leave a row to its caller by giving -1, and does so for any that has a NaN.
type Best struct {
	Fn         ops.Binary // Max or Min
	Type       tensor.DType
	Rows, Cols int
	X          []byte
	Y          []int32
	// Counting is for Run to set: 0, 1, 2 and so on, in integers of the elements' size.
	Counting []byte
}

func (k *Best) key() int { return key(int(k.Fn), k.Type) }

var counting32, counting64 = counting[int32](), counting[int64]()

func counting[T int32 | int64]() []byte {
	numbers := make([]T, widestTile)
	for i := range numbers {
		numbers[i] = T(i)
	}
	return asBytes(numbers)
}

// Run computes Y. Its twin leaves every row.
func (k *Best) Run() {
	reach(k.X, 0, k.Rows*k.Cols*Size(k.Type))
	k.Counting = counting32
	if Size(k.Type) == 8 {
		k.Counting = counting64
	}
	if y := k.Y[:k.Rows]; !k.vector() {
		for r := range y {
			y[r] = -1
		}
	}
}
