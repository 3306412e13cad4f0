package simd

// A Quad is four bytes that follow each other in a sum.
type Quad [4]byte

// ByteGemmTile returns the tile of [ByteGemm]. A panel of B has as many columns.
func ByteGemmTile() Tile { return bytegemmFamily.tile }

// ByteGemmInput returns the format of the bytes in ByteGemm's A: Uint8 or Int8.
func ByteGemmInput() Format {
	if bytegemmFamily.needs.Has(NEON) {
		return Int8
	}
	return Uint8
}

// PairLimit bounds neighbouring weights in ByteGemm. A set with no dot product adds
// their products in 16 bits, which would overflow if two of one sign came to more.
func PairLimit() int16 {
	switch needs := bytegemmFamily.needs; {
	case needs == 0, needs.Has(AVX512VNNI), needs.Has(NEONDot):
		return 256
	case needs.Has(NEON):
		return 255
	}
	return 128
}

// ByteGemm is [Gemm] for integers, whose fields mean what its do. The bytes of B are
// int8, and the product of two quads is the sum of their four. It computes
// C = clamp((Offsets + A·B)·Scales·RowScales + Bias + Residual), where the sum is
// an exact int32.
//
// In B, the first two and the last two bytes of a quad must keep to PairLimit.
// What a weight has beyond that goes in Excess.
type ByteGemm struct {
	M, N, K int

	A               []Quad
	AStride         int
	ARows, Segments []int32

	B        []Quad
	BStride  int
	Prefetch []Quad

	C       []float32
	CStride int

	// Offsets and Scales are readable up to a whole number of vectors.
	Offsets        []int32
	Scales         []float32
	RowScales      []float32 // may be nil
	Bias, Residual []float32
	ResidualStride int
	Clamp          Clamp

	// Spots is empty, or has a list for each vector of columns, which ends in -1.
	// A spot is a quad in a row of A, and has a further vector of B in Excess.
	Spots  []int32
	Excess []Quad
}

// Run computes the panel.
func (k *ByteGemm) Run() {
	if k.M <= 0 || k.N <= 0 {
		return
	}
	k.check()
	k.checkSpots()
	if !k.vector() {
		k.portable()
	}
}

func (k *ByteGemm) row(i int) int { return rowStart(k.ARows, k.AStride, i) }

func (k *ByteGemm) check() {
	if k.N > ByteGemmTile().Columns || k.K < 0 {
		panic("simd: ByteGemm needs N within a tile, and K ≥ 0")
	}
	columns := ByteGemmTile().wholeVectors(k.N)
	lastRow := k.row(k.M - 1)
	if segments := orOneSegment(k.Segments); len(segments) > 0 && k.K > 0 {
		reach(k.A, lastRow+int(segments[len(segments)-1]), k.K)
		reach(k.B, (len(segments)*k.K-1)*k.BStride, columns)
	}
	reach(k.C, (k.M-1)*k.CStride, k.N)
	reach(k.Offsets, 0, columns)
	reach(k.Scales, 0, columns)
	reachOptional(k.RowScales, 0, k.M)
	reachOptional(k.Bias, 0, k.N)
	reachOptional(k.Residual, (k.M-1)*k.ResidualStride, k.N)
}

func (k *ByteGemm) checkSpots() {
	furthest, lists := int32(-1), 0
	for _, spot := range k.Spots {
		furthest = max(furthest, spot)
		lists += int(uint32(spot) >> 31) // 1 for the -1 that ends a list
	}
	lanes := ByteGemmTile().Lanes
	if len(k.Spots) > 0 && lists*lanes < k.N {
		panic("simd: ByteGemm needs a list of spots for each vector")
	}
	if furthest >= 0 {
		reach(k.A, k.row(k.M-1)+int(furthest), 1)
		reach(k.Excess, 0, (len(k.Spots)-lists)*lanes)
	}
}

func (k *ByteGemm) portable() {
	for i := range k.M {
		var room [widestTile]int32
		sums := room[:k.N]
		k.sumRow(sums, k.A[min(k.row(i), len(k.A)):])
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

func (k *ByteGemm) sumRow(sums []int32, a []Quad) {
	copy(sums, k.Offsets)
	for n, segment := range orOneSegment(k.Segments) {
		for step := range k.K {
			addByteProducts(sums, a[int(segment)+step], k.B[(n*k.K+step)*k.BStride:])
		}
	}
	lanes, excess := ByteGemmTile().Lanes, k.Excess
	for _, spot := range k.Spots {
		columns := min(len(sums), lanes)
		if spot < 0 {
			sums = sums[columns:]
			continue
		}
		addByteProducts(sums[:columns], a[spot], excess)
		excess = excess[lanes:]
	}
}

func addByteProducts(sums []int32, x Quad, b []Quad) {
	x0 := int32(x[0])
	x1 := int32(x[1])
	x2 := int32(x[2])
	x3 := int32(x[3])
	if ByteGemmInput() == Int8 {
		x0 = int32(int8(x0))
		x1 = int32(int8(x1))
		x2 = int32(int8(x2))
		x3 = int32(int8(x3))
	}
	for j, w := range b[:len(sums)] {
		sums[j] += x0*int32(int8(w[0])) + x1*int32(int8(w[1])) + x2*int32(int8(w[2])) + x3*int32(int8(w[3]))
	}
}
