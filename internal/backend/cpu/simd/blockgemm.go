package simd

import "math"

// BlockExtras is how many steps follow the codes of a block.
const BlockExtras = 2

// BlockGemm is [Gemm] for bytes that have scales by block. Each segment is whole blocks.
//
// A block of A is as [RoundBlocks] writes it: codes, a scale and an offset. A block of B has as
// many rows: int8 codes that keep to [PairLimit], their scales, and the sums of the weights
// that they stand for. Only the codes are interleaved. The tile is that of [ByteGemm].
type BlockGemm struct {
	QuadProduct
	Block int // the quads of codes in a block: a multiple of 4
}

// Run computes the panel.
func (k *BlockGemm) Run() {
	tile := ByteGemmTile()
	if !k.check(tile) {
		return
	}
	if k.Block <= 0 || k.Block%4 != 0 || k.K%(k.Block+BlockExtras) != 0 {
		panic("simd: no BlockGemm kernel of this shape")
	}
	if k.depth() > 0 {
		reach(k.B, (k.depth()-1)*k.BStride, tile.wholeVectors(k.N))
	}
	if !k.vector() {
		k.portable(tile)
	}
}

func (k *BlockGemm) portable(tile Tile) {
	steps := k.Block + BlockExtras
	for i := range k.M {
		var room [widestTile]float32
		totals := room[:k.N]
		k.start(totals, i)
		for n, offset := range orOneSegment(k.Segments) {
			a := k.segment(i, offset)
			for first := 0; first < k.K; first += steps {
				k.addBlock(totals, a[first:][:steps], k.B[(n*k.K+first)*k.BStride:], tile)
			}
		}
		k.finish(totals, i)
	}
}

func (k *BlockGemm) addBlock(totals []float32, a, b []Quad, tile Tile) {
	var sums [widestTile]int32
	for step, x := range a[:k.Block] {
		addByteProducts(sums[:k.N], x, b[tile.position(step, 0, k.BStride):], tile.Steps)
	}
	scale, offset := a[k.Block].float(), a[k.Block+1].float()
	scales, weightSums := b[k.Block*k.BStride:], b[(k.Block+1)*k.BStride:]
	for j := range totals {
		totals[j] += float32(sums[j]) * scales[j].float() * scale
		totals[j] += offset * weightSums[j].float()
	}
}

// RoundBlocks writes each block of X as bytes in the format of [ByteGemmInput], which span its range,
// and then a scale and an offset: x is nearly code·scale + offset. If a block has a NaN or an
// infinity, its scale is not finite.
type RoundBlocks struct {
	Rows, Blocks int
	Length       int // of a block: 32, 48 or 64
	X            []float32
	XStride      int
	Y            []Quad
	YStride      int
}

// Run rounds the rows.
func (k *RoundBlocks) Run() {
	if k.Rows <= 0 || k.Blocks <= 0 {
		return
	}
	quads := k.Length/4 + BlockExtras
	reach(k.X, (k.Rows-1)*k.XStride, k.Blocks*k.Length)
	reach(k.Y, (k.Rows-1)*k.YStride, k.Blocks*quads)
	if k.vector() {
		return
	}
	for row := range k.Rows {
		for block := range k.Blocks {
			roundBlock(k.Y[row*k.YStride+block*quads:], k.X[row*k.XStride+block*k.Length:][:k.Length])
		}
	}
}

func roundBlock(y []Quad, x []float32) {
	low, high := x[0], x[0]
	for _, v := range x {
		low = min(low, v)
		high = max(high, v)
	}
	scale := float32((high - low) * (1.0 / 255))
	inverse := 255 / max(high-low, 1e-30)
	least := 0
	if ByteGemmInput() == Int8 {
		least = math.MinInt8
	}
	for i, v := range x {
		y[i/4][i%4] = byte(int(math.RoundToEven(float64((v-low)*inverse))) + least)
	}
	y[len(x)/4] = QuadOf(scale)
	y[len(x)/4+1] = QuadOf(low - float32(scale*float32(least)))
}
