package gemm

import (
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/ops"
)

// Shares cuts one large product with packed weights into parts for the team. In a
// product of groups, each has its own columns of both sides.
type Shares struct {
	M, Depth, Width, Groups int // Depth and Width are one group's

	tile               simd.Tile
	rows               int // in a block
	rowParts, colParts int
	// streams says that the weights stay in the cache, so it is the rows that
	// must be fetched ahead.
	streams bool
}

// Weights of up to cachedWeights fit the second-level cache beside two blocks of
// streamedFloats: the rows in hand, and the next.
const (
	cachedWeights  = 64 << 10
	streamedFloats = 32 << 10
)

func newShares(w *ops.Workspace, tile simd.Tile, m, depth, width, groups int) Shares {
	s := Shares{M: m, Depth: depth, Width: width, Groups: groups, tile: tile, rows: blockRows(m, depth, tile)}
	s.streams = groups == 1 && !tile.OnAMX && depth*width <= cachedWeights && m > 2*s.rows
	if s.streams {
		tilesInCache := max(streamedFloats/(depth+2*width)/tile.Rows, 2)
		s.rows = min(s.rows, tilesInCache*tile.Rows)
	}
	tiles, panels := generic.CeilDiv(m, tile.Rows), s.panels()
	parts := work.Split(w, tiles*panels, max(depth, 1)*tile.Columns*tile.Rows, work.MinProducts)
	s.rowParts = generic.CeilDiv(m, s.rows)
	s.colParts = 1
	switch workers := w.Team.Size(); {
	case parts == 1:
	case m > width*groups || s.rowParts >= parts:
		// The rows outweigh the weights, so each worker keeps to its own rows.
		wanted := max(s.rowParts, min(parts, generic.CeilDiv(tiles, 4)))
		s.rowParts = min(generic.RoundUp(wanted, workers), tiles)
		s.rows = generic.CeilDiv(tiles, s.rowParts) * tile.Rows
		s.colParts = min(generic.CeilDiv(min(parts, workers), s.rowParts), panels)
	default:
		s.colParts = min(generic.RoundUp(generic.CeilDiv(parts, s.rowParts), workers), panels)
	}
	return s
}

// panels counts those of all groups.
func (s *Shares) panels() int { return s.Groups * generic.CeilDiv(s.Width, s.tile.Columns) }

func (s *Shares) parts() int { return s.rowParts * s.colParts }

// part returns the rows and the panels of one part.
func (s *Shares) part(part int) (row, end, first, last int) {
	height := s.tile.Rows
	row, end = parallel.Share(generic.CeilDiv(s.M, height), s.rowParts, part/s.colParts)
	first, last = parallel.Share(s.panels(), s.colParts, part%s.colParts)
	return row * height, min(end*height, s.M), first, last
}
