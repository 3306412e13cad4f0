package simd

import "unsafe"

// PairLimit bounds neighbouring weights in ByteGemm. A set with no dot product adds
// their products in 16 bits, which would overflow if two of one sign came to more.
func PairLimit() int16 {
	switch active {
	case avx2, avx512:
		return 128
	case neon:
		return 255
	}
	return 256
}

// InputFormat is that of the bytes in ByteGemm's A: Uint8 or Int8.
func InputFormat() Format {
	if geometries[active].signed {
		return Int8
	}
	return Uint8
}

// ByteGemm is Gemm for integers. Each element of A is four bytes and each of B
// four int8, and their product is the sum of the four. It computes
// C = clamp((Offsets + A·B)·Scales·RowScales + Bias + Residual), where the sum is
// an exact int32. Accumulate is ignored.
//
// In B, the first two and the last two bytes of an element must keep to PairLimit.
// What a weight has beyond that goes in Excess.
type ByteGemm struct {
	Gemm
	// Offsets and Scales are readable up to N rounded up to Lanes.
	Offsets   []int32
	Scales    []float32
	RowScales []float32 // may be nil

	// Spots is empty, or has a list for each vector of columns, which ends in -1.
	// A spot is an element in a row of A, and has a further vector of B in Excess.
	Spots  []int32
	Excess []float32
}

// Run computes the panel.
func (k *ByteGemm) Run() {
	if !k.check() {
		return
	}
	_ = k.Offsets[roundUpToLanes(k.N)-1]
	reach(k.Scales, 0, roundUpToLanes(k.N))
	reachOptional(k.RowScales, 0, k.M)
	k.checkSpots()
	if !k.vector() {
		k.portable()
	}
}

func (k *ByteGemm) checkSpots() {
	furthest, lists := int32(-1), 0
	for _, spot := range k.Spots {
		furthest, lists = max(furthest, spot), lists+int(uint32(spot)>>31)
	}
	if len(k.Spots) > 0 && lists*Lanes() < k.N {
		panic("simd: ByteGemm needs a list of spots for each vector")
	}
	if furthest >= 0 {
		reach(k.A, k.row(k.M-1)+int(furthest), 1)
		reach(k.Excess, 0, (len(k.Spots)-lists)*Lanes())
	}
}

func (k *ByteGemm) portable() {
	for i := range k.M {
		var room [widestPanel]int32
		sums, a := room[:k.N], k.A[min(k.row(i), len(k.A)):]
		copy(sums, k.Offsets)
		for n, s := range k.segments() {
			for step := range k.K {
				addByteProducts(sums, &a[int(s)+step], k.B[(n*k.K+step)*k.BStride:])
			}
		}
		rest, excess := sums, k.Excess
		for _, spot := range k.Spots {
			if columns := min(len(rest), Lanes()); spot < 0 {
				rest = rest[columns:]
			} else {
				addByteProducts(rest[:columns], &a[spot], excess)
				excess = excess[Lanes():]
			}
		}
		for j, sum := range sums {
			y := float32(float32(sum) * k.Scales[j])
			if k.RowScales != nil {
				y = float32(y * k.RowScales[i])
			}
			if k.Bias != nil {
				y += k.Bias[j]
			}
			if k.Residual != nil {
				y += k.Residual[i*k.ResidualStride+j]
			}
			k.C[i*k.CStride+j] = k.Clamp.apply(y)
		}
	}
}

func addByteProducts(sums []int32, a *float32, b []float32) {
	x := (*[4]uint8)(unsafe.Pointer(a))
	x0, x1, x2, x3 := int32(x[0]), int32(x[1]), int32(x[2]), int32(x[3])
	if InputFormat() == Int8 {
		x0, x1, x2, x3 = int32(int8(x0)), int32(int8(x1)), int32(int8(x2)), int32(int8(x3))
	}
	for j := range sums {
		w := (*[4]int8)(unsafe.Pointer(&b[j]))
		sums[j] += x0*int32(w[0]) + x1*int32(w[1]) + x2*int32(w[2]) + x3*int32(w[3])
	}
}
