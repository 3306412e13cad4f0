package simd

// PairGemm is [Gemm] for quads of two bfloat16, whose products are added up in float32.
type PairGemm struct {
	QuadProduct
	// Sums, which may be nil, are those of a [TileGemm]. They are added to the start.
	Sums []Quad
}

// PairGemmTile returns the tile of [PairGemm]. A panel of B has as many columns.
func PairGemmTile() Tile { return pairgemmFamily.tile }

// HasPairGemm reports whether [PairGemm] has assembly on this processor.
func HasPairGemm() bool { return pairgemmFamily.set != portable }

// Run computes the panel.
func (k *PairGemm) Run() {
	tile := PairGemmTile()
	if !k.check(tile) {
		return
	}
	if k.depth() > 0 {
		reach(k.B, tile.position(k.depth()-1, tile.wholeVectors(k.N)-1, k.BStride), 1)
	}
	reachTileSums(k.Sums, k.M, tile.wholeVectors(k.N))
	if !k.vector() {
		k.portable(tile)
	}
}

func (k *PairGemm) portable(tile Tile) {
	for i := range k.M {
		var room [widestTile]float32
		sums := room[:k.N]
		k.start(sums, i)
		for j := 0; j < k.N && k.Sums != nil; j++ {
			sums[j] += k.Sums[i*TileSumStride+j].float()
		}
		for n, offset := range orOneSegment(k.Segments) {
			for step, x := range k.segment(i, offset) {
				addPairProducts(sums, x, k.B[tile.position(n*k.K+step, 0, k.BStride):], tile.Steps)
			}
		}
		k.finish(sums, i)
	}
}

// addPairProducts takes quads of b that are some distance apart.
func addPairProducts(sums []float32, x Quad, b []Quad, apart int) {
	x0, x1 := x.pair()
	for j := range sums {
		w0, w1 := b[j*apart].pair()
		sums[j] += x0*w0 + x1*w1
	}
}
