package typed

import (
	"math"
	"math/bits"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/tensor"
)

// A ranking puts indices of a line in the order of their elements, with equal ones by index and NaN greatest.
//
// It packs each index below its element's rank in one integer, so that a sort of plain numbers carries it along.
// Where a rank has too many bits for that, ties in its top bits are sorted again by the rest.
type ranking[T simd.Number] struct {
	x     []T
	least bool // comes first
	spare []int64
}

// sort orders some indices in place.
func (r *ranking[T]) sort(indices []int64) { r.sortFrom(indices, 0) }

// sortAll fills some memory with the order of the whole line.
func (r *ranking[T]) sortAll(indices []int64) []int64 {
	for i := range indices {
		indices[i] = int64(i)
	}
	r.sort(indices)
	return indices
}

// sortFrom orders indices whose ranks agree in some top bits.
func (r *ranking[T]) sortFrom(indices []int64, agreed int) {
	indexBits := bits.Len(uint(len(r.x)))
	indexMask := int64(1)<<indexBits - 1
	dtype := tensor.DTypeOf[T]()
	isFloat, isUnsigned, unused := dtype.IsFloat(), dtype.IsUnsigned(), uint(64-dtype.Bits())&63
	flip := generic.Pick[uint64](r.least, 0, math.MaxUint64)
	for i, index := range indices {
		var rank uint64
		switch x := r.x[index]; {
		case isFloat:
			rank = floatRank(float64(x))
		case isUnsigned:
			rank = uint64(x) << unused
		default:
			rank = uint64(x)<<unused ^ signBit
		}
		indices[i] = int64((rank^flip)<<(agreed&63)^signBit)&^indexMask | index
	}
	simd.Sort(indices, indices, r.spare)

	agreed += 64 - indexBits
	if agreed >= rankBits(dtype) {
		dropRanks(indices, indexMask)
		return
	}
	for len(indices) > 0 {
		ties := 1
		for ties < len(indices) && indices[ties]|indexMask == indices[0]|indexMask {
			ties++
		}
		dropRanks(indices[:ties], indexMask)
		if ties > 1 {
			r.sortFrom(indices[:ties], agreed)
		}
		indices = indices[ties:]
	}
}

func dropRanks(packed []int64, indexMask int64) {
	for i := range packed {
		packed[i] &= indexMask
	}
}

const signBit = 1 << 63

// rankBits is how many top bits of a rank may matter. A float32 has three more as a float64.
func rankBits(dtype tensor.DType) int { return generic.Pick(dtype == tensor.Float32, 35, dtype.Bits()) }

// floatRank ascends as floats do. The two zeros have one rank, and so have all NaNs.
func floatRank(x float64) uint64 {
	if isNaN(x) {
		return math.MaxUint64
	}
	if x == 0 {
		return signBit
	}
	pattern := math.Float64bits(x)
	return pattern ^ (uint64(int64(pattern)>>63) | signBit)
}
