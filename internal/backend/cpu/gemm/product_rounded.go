package gemm

import (
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
)

// scratchSize returns the room for some rounded rows, and then for their sums.
func scratchSize(m method, rows, taps, channels int) int {
	_, stride := leftLayout(m, taps, channels)
	return rows * (stride + simd.TileSumStride)
}

// round writes m rows of A to dst, as B's method wants them.
func (p *Product) round(dst []simd.Quad, m int) quadRows {
	method := p.B.method
	length, stride := leftLayout(method, 1, p.B.Rows)
	all := runs{count: m, channels: p.B.Rows, floats: p.A, floatStride: p.AStride, quads: dst, quadStride: stride}
	if p.RowStarts == nil {
		method.roundLeft(all)
	}
	for i, start := range p.RowStarts {
		method.roundLeft(runs{count: 1, channels: all.channels, floats: p.A[start:], quads: dst[i*stride:]})
	}
	filled, _ := method.quads(all.channels)
	all.clearQuads(filled, length)
	return quadRows{quads: dst, count: m, stride: stride, length: length}
}

// runRounded is Run for rows that have been rounded. Their sums go in Scratch, after the room for the rows.
func (p *Product) runRounded(a quadRows, first, end int) {
	b := &p.B
	sums := p.Scratch[a.count*a.stride:][:a.count*simd.TileSumStride]
	k := simd.QuadProduct{
		M: a.count, K: a.length, A: a.quads, AStride: a.stride, ARows: a.starts, Segments: a.segments,
		BStride: b.RowStride, CStride: p.CStride, Accumulate: p.Accumulate,
		ResidualStride: p.Epilogue.ResidualPitch, Clamp: p.Epilogue.Clamp,
	}
	for col := first; col < end; col += b.RowStride {
		k.N = min(b.RowStride, end-col)
		k.B = b.panel(col)
		k.Prefetch = nil
		if next := col + b.RowStride; next < b.Cols {
			k.Prefetch = b.panel(next)
		}
		k.C = p.C[col:]
		k.Bias = block.From(p.Epilogue.Bias, col)
		k.Residual = block.From(p.Epilogue.Residual, col)
		b.method.multiply(k, sums)
		p.Epilogue.Activate(k.C, p.CStride, k.M, k.N)
	}
}
