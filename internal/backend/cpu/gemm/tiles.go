package gemm

import "github.com/skiff/skiff/internal/backend/cpu/simd"

const (
	// tileRows are those of the two by two tiles that AMX adds up at a time.
	tileRows = 2 * simd.TileSide
	// Tiles go through weights so fast that each must serve more rows. Those processors have
	// 2 MiB of second-level cache, of which the rows may take tileBlockQuads.
	maxTileBlockRows = 256
	tileBlockQuads   = 160 << 10
)

// onAMX returns the tile of a product whose sums AMX computes, and a vector kernel finishes.
func onAMX(vector simd.Tile) simd.Tile {
	vector.Rows = tileRows
	vector.OnAMX = true
	return vector
}

// tileStride returns a stride for rows of whole tiles that spreads them over the cache's sets.
func tileStride(length int) int { return length | simd.TileSide }

// quadRows is the left side of a product, with the meanings of [simd.Gemm].
type quadRows struct {
	quads            []simd.Quad
	count            int
	stride, length   int // length is one segment's
	starts, segments []int32
}

// gathered copies the rows to where they are evenly spaced and whole tiles long, as AMX needs.
func (r quadRows) gathered(dst []simd.Quad, length int) quadRows {
	stride := tileStride(length)
	for i := range r.count {
		src, row := r.quads, dst[i*stride:][:length]
		if r.starts != nil {
			src = src[r.starts[i]:]
		} else {
			src = src[i*r.stride:]
		}
		if r.segments == nil {
			row = row[copy(row, src[:r.length]):]
		}
		for _, offset := range r.segments {
			row = row[copy(row, src[offset:][:r.length]):]
		}
		clear(row)
	}
	return quadRows{quads: dst, count: r.count, stride: stride, length: length}
}
