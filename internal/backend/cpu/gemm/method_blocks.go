package gemm

import (
	"math"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
)

// blocks is the method of bytes, with a scale for each block of channels on both sides. An outlier
// then spoils only its own block. The input's codes span the block's own range, which
// gains a bit after a ReLU, and nearly one beside an outlier.
type blocks struct{ length int }

const maxBlockLength = 64

// blocksFor returns those that make the fewest steps of some channels.
func blocksFor(channels int) blocks {
	best := blocks{maxBlockLength}
	for _, b := range []blocks{{48}, {32}} {
		steps, _ := b.quads(channels)
		if fewest, _ := best.quads(channels); steps < fewest {
			best = b
		}
	}
	return best
}

func (blocks) name() string    { return "int8 block" }
func (blocks) tile() simd.Tile { return simd.ByteGemmTile() }
func (b blocks) granule() int  { return b.length }

// steps returns how many quads one block takes.
func (b blocks) steps() int { return b.length/quad + simd.BlockExtras }

func (b blocks) quads(channels int) (left, right int) {
	left = generic.CeilDiv(channels, b.length) * b.steps()
	return left, left
}

func (b blocks) roundLeft(r runs) {
	whole := r.channels / b.length
	k := simd.RoundBlocks{
		Rows: r.count, Blocks: whole, Length: b.length,
		X: r.floats, XStride: r.floatStride, Y: r.quads, YStride: r.quadStride,
	}
	k.Run()
	if r.channels == whole*b.length {
		return
	}
	r = r.from(whole*b.length, whole*b.steps())
	var padded [maxBlockLength]float32
	for i := range r.count {
		copy(padded[:r.channels], r.floats[i*r.floatStride:])
		last := simd.RoundBlocks{Rows: 1, Blocks: 1, Length: b.length, X: padded[:], Y: r.quads[i*r.quadStride:]}
		last.Run()
	}
}

func (b blocks) roundRight(r runs) {
	limit := simd.PairLimit()
	for i := range r.count {
		quads := r.quads[i*r.quadStride:]
		for first := 0; first < r.channels; first += b.length {
			var padded [maxBlockLength]float32
			copy(padded[:b.length], r.floats[i*r.floatStride:][first:r.channels])
			roundWeights(quads[:b.steps()], padded[:b.length], limit)
			quads = quads[b.steps():]
		}
	}
}

// roundWeights fills one block with the finest codes whose pairs keep to a limit.
func roundWeights(block []simd.Quad, weights []float32, pairLimit int16) {
	var largest, largestPair uint32 // the bits of magnitudes are in their order, with NaN last
	magnitude := func(x float32) uint32 { return math.Float32bits(x) &^ (1 << 31) }
	for i := 0; i < len(weights); i += 2 {
		largest = max(largest, magnitude(weights[i]), magnitude(weights[i+1]))
		largestPair = max(largestPair, magnitude(weights[i]+weights[i+1]))
	}
	// Rounding may add 1 to a pair.
	scale := max(math.Float32frombits(largest)/math.MaxInt8, math.Float32frombits(largestPair)/float32(pairLimit-1))
	scale = max(scale, 0x1p-126)

	codes := memory.Cast[int8](block)[:len(weights)]
	k := simd.Narrow{Conversion: simd.Conversion{
		Format: simd.Int8, Rows: 1, Cols: len(weights), Floats: weights, Codes: memory.Cast[byte](codes), Scale: scale,
	}}
	k.Run()
	sum := 0
	for _, code := range codes {
		sum += int(code)
	}
	block[len(block)-2] = simd.QuadOf(scale)
	block[len(block)-1] = simd.QuadOf(scale * float32(sum))
}

func (b blocks) arrange(rows []simd.Quad) {
	width := b.tile().Columns
	for ; len(rows) > 0; rows = rows[b.steps()*width:] {
		b.tile().Interleave(rows[:b.length/quad*width])
	}
}

func (b blocks) multiply(product simd.QuadProduct, _ []simd.Quad) {
	k := simd.BlockGemm{QuadProduct: product, Block: b.length / quad}
	k.Run()
}
