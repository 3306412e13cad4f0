package simd

// ByteGemmTile returns the tile of [ByteGemm]. A panel of B has as many columns.
func ByteGemmTile() Tile { return bytegemmFamily.tile }

// ByteGemmInput returns the format of the bytes in ByteGemm's A: Uint8 or Int8.
func ByteGemmInput() Format {
	if bytegemmFamily.needs.Has(NEON) {
		return Int8
	}
	return Uint8
}

// ByteGemmStoresCodes reports whether ByteGemm can requantise a panel of some columns.
func ByteGemmStoresCodes(columns int) bool {
	return columns%ByteGemmTile().Lanes == 0 || bytegemmFamily.needs == 0 || bytegemmFamily.needs.Has(AVX512)
}

// PairLimit bounds neighbouring weights in ByteGemm. A set with no dot product adds
// their products in 16 bits, which would overflow if two of one sign came to more.
func PairLimit() int16 {
	switch needs := bytegemmFamily.needs; {
	case needs == 0, needs&(AVXVNNI|AVX512VNNI|NEONDot) != 0:
		return 256
	case needs.Has(NEON):
		return 255
	}
	return 128
}

// ByteGemm is [Gemm] for integers, whose fields mean what its do. The bytes of B are
// int8, and the product of two quads is the sum of their four. It computes
// clamp((Offsets + Sums + A·B)·Scales + Bias + Residual), where the sum is
// an exact int32, and stores that in C or else as Output says.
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
	// Output may have Codes only for an N that ByteGemmStoresCodes.
	Output Requantization

	// Sums, which may be nil, are those of a [TileGemm].
	Sums []Quad

	// Offsets and Scales are readable up to a whole number of vectors.
	Offsets        []int32
	Scales         []float32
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
	tile := ByteGemmTile()
	if k.N > tile.Columns || k.K < 0 || k.K%tile.Steps != 0 || k.Output.Codes != nil && !ByteGemmStoresCodes(k.N) {
		panic("simd: no ByteGemm kernel of this shape")
	}
	columns := tile.wholeVectors(k.N)
	if segments := orOneSegment(k.Segments); len(segments) > 0 && k.K > 0 {
		reach(k.A, k.row(k.M-1)+int(segments[len(segments)-1]), k.K)
		reach(k.B, tile.position(len(segments)*k.K-1, columns-1, k.BStride), 1)
	}
	if k.Output.Codes != nil {
		k.Output.check(k.M, k.N)
	} else {
		reach(k.C, (k.M-1)*k.CStride, k.N)
	}
	reachTileSums(k.Sums, k.M, columns)
	reach(k.Offsets, 0, columns)
	reach(k.Scales, 0, columns)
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
		copy(sums, k.Offsets)
		for j := 0; j < k.N && k.Sums != nil; j++ {
			sums[j] += k.Sums[i*TileSumStride+j].integer()
		}
		k.sumRow(sums, k.A[min(k.row(i), len(k.A)):])
		for j, sum := range sums {
			y := float32(float32(sum) * k.Scales[j])
			if k.Bias != nil {
				y += k.Bias[j]
			}
			if k.Residual != nil {
				y += k.Residual[i*k.ResidualStride+j]
			}
			if k.Output.Codes != nil {
				k.Output.store(i, j, k.Clamp.apply(y))
			} else {
				k.C[i*k.CStride+j] = k.Clamp.apply(y)
			}
		}
	}
}

func (k *ByteGemm) sumRow(sums []int32, a []Quad) {
	tile := ByteGemmTile()
	for n, segment := range orOneSegment(k.Segments) {
		for step := range k.K {
			addByteProducts(sums, a[int(segment)+step], k.B[tile.position(n*k.K+step, 0, k.BStride):], tile.Steps)
		}
	}
	lanes, excess := tile.Lanes, k.Excess
	for _, spot := range k.Spots {
		columns := min(len(sums), lanes)
		if spot < 0 {
			sums = sums[columns:]
			continue
		}
		addByteProducts(sums[:columns], a[spot], excess, 1)
		excess = excess[lanes:]
	}
}

// addByteProducts takes quads of b that are some distance apart.
func addByteProducts(sums []int32, x Quad, b []Quad, apart int) {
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
	for j := range sums {
		w := b[j*apart]
		sums[j] += x0*int32(int8(w[0])) + x1*int32(int8(w[1])) + x2*int32(int8(w[2])) + x3*int32(int8(w[3]))
	}
}
