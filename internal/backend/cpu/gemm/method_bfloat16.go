package gemm

import (
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
)

// pairs is the method of bfloat16, with two in a quad. Channels go in groups of 32, each of which
// pairs its first half with its second, so that rounding moves nothing between lanes.
// A split row or column has each group's leading parts, and then its rests:
//
//	| 16 quads, leading parts of 0–31 | 16 quads, rests of 0–31 | 16 quads, leading parts of 32–63 | …
type pairs struct {
	onAMX      bool
	arithmetic simd.TileArithmetic
}

var (
	vectorPairs = pairs{false, simd.Pairs}
	tilePairs   = pairs{true, simd.Pairs}
	// splitPairs holds each float as the sum of two bfloat16, and adds up three products.
	splitPairs = pairs{true, simd.SplitPairs}
	// splitByPairs is for weights that are bfloat16 already, and adds up two.
	splitByPairs = pairs{true, simd.SplitByPairs}
)

const groupChannels = 2 * simd.GroupPairs

func (p *pairs) splitsLeft() bool  { return p.arithmetic != simd.Pairs }
func (p *pairs) splitsRight() bool { return p.arithmetic == simd.SplitPairs }
func (*pairs) granule() int        { return groupChannels }

func (p *pairs) name() string {
	return generic.Pick(p.splitsLeft(), "split float32", "bfloat16×bfloat16")
}

func (p *pairs) tile() simd.Tile {
	if p.onAMX {
		return onAMX(simd.PairGemmTile())
	}
	return simd.PairGemmTile()
}

func (p *pairs) quads(channels int) (left, right int) {
	if !p.splitsLeft() {
		left = generic.RoundUp(generic.CeilDiv(channels, 2), p.tile().Steps)
		return left, left
	}
	leading := generic.CeilDiv(channels, groupChannels) * simd.GroupPairs
	return 2 * leading, generic.Pick(p.splitsRight(), 2*leading, leading)
}

func (p *pairs) roundLeft(r runs) {
	quads, _ := p.quads(r.channels)
	roundToPairs(r, quads, p.splitsLeft())
}

func (p *pairs) roundRight(r runs) {
	_, quads := p.quads(r.channels)
	roundToPairs(r, quads, p.splitsRight())
}

// roundToPairs fills some quads for each run.
func roundToPairs(r runs, quads int, split bool) {
	groups := r.channels / groupChannels
	whole := simd.RoundGroups{
		Rows: r.count, Groups: groups, X: r.floats, XStride: r.floatStride,
		Y: r.quads, YStride: r.quadStride, Split: split,
	}
	whole.Run()
	filled := groups * generic.Pick(split, 2*simd.GroupPairs, simd.GroupPairs)
	if filled == quads {
		return
	}
	r = r.from(groups*groupChannels, filled)
	half := generic.CeilDiv(r.channels, 2)
	r.clearQuads(half, quads-filled)
	part := func(first, count int, second []float32) {
		k := simd.RoundPairs{
			Rows: r.count, Cols: count, First: r.floats[first:], Second: second, XStride: r.floatStride,
			Y: r.quads[first:], YStride: r.quadStride, Split: split,
		}
		if split {
			k.Rest = r.quads[simd.GroupPairs+first:]
		}
		k.Run()
	}
	part(0, r.channels/2, r.floats[half:])
	part(r.channels/2, r.channels%2, nil)
}

// packRows is packColumns for a matrix that lies by rows. It leaves the panel's spare rows and columns alone.
func (p *pairs) packRows(panel []simd.Quad, src []float32, stride, rows, cols int) {
	width := p.tile().Columns
	_, groupRows := p.quads(groupChannels)
	for row := 0; row < rows; row += groupChannels {
		count := min(groupChannels, rows-row)
		x, y := src[row*stride:], panel[row/groupChannels*groupRows*width:]
		part := func(first, count int, second []float32) {
			k := simd.RoundPairs{
				Rows: count, Cols: cols, First: x[first*stride:], Second: second, XStride: stride,
				Y: y[first*width:], YStride: width, Split: p.splitsRight(),
			}
			if k.Split {
				k.Rest = y[(simd.GroupPairs+first)*width:]
			}
			k.Run()
		}
		if count > 1 {
			part(0, count/2, x[generic.CeilDiv(count, 2)*stride:])
		}
		if count%2 == 1 {
			part(count/2, 1, nil)
		}
	}
}

func (p *pairs) arrange(rows []simd.Quad) { p.tile().Interleave(rows) }

func (p *pairs) multiply(product simd.QuadProduct, sums []simd.Quad) {
	k := simd.PairGemm{QuadProduct: product}
	if p.onAMX {
		tiles := simd.TileGemm{
			Arithmetic: p.arithmetic, M: k.M, N: k.N, Steps: k.K / simd.TileSide / generic.Pick(p.splitsLeft(), 2, 1),
			A: k.A, AStride: k.AStride, B: k.B, BStride: k.BStride, Sums: sums, Prefetch: k.Prefetch,
		}
		tiles.Run()
		k.K, k.Sums, k.Prefetch = 0, sums, nil
	}
	k.Run()
}
