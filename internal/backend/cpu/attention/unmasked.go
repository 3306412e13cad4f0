package attention

import (
	"math"

	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
)

// keyRange is the keys that a block of a mask's rows leaves in sight. An export spells a window as a
// whole mask, and skipping what that hides at both ends spares most of the work.
type keyRange struct {
	isKnown    bool
	mask       int // where the mask's matrix starts, since heads mostly share one
	first, end int
}

// skipsMasked reports whether the products can start at any panel of keys.
func (r *dense) skipsMasked() bool {
	isPlain := r.ofScores.IsPlain() && r.ofValues.IsPlain()
	return r.mask.data != nil && !r.maskPerRow && !r.op.Causal && !r.few() && isPlain
}

// unmasked returns the range for the block of queries that starts at a row. It starts at a panel.
func (r *dense) unmasked(worker, head, row, rows int) (first, end int) {
	known := &r.ranges[worker*r.blocks+row/r.block]
	mask := block.BatchOffset(head, r.batch, r.mask.batch)
	if known.isKnown && known.mask == mask {
		return known.first, known.end
	}
	if r.mask.stride == 0 {
		rows = 1
	}
	first, end = r.keys, 0
	for i := range rows {
		from, to := withoutHiddenEnds(r.mask.at(r.batch, head, row+i)[:r.keys])
		first, end = min(first, from), max(end, to)
	}
	first -= first % gemm.FloatTile.Columns
	*known = keyRange{true, mask, first, end}
	return first, end
}

// withoutHiddenEnds returns all of a row that is hidden whole, since its weights are then not zeros.
func withoutHiddenEnds(mask []float32) (first, end int) {
	end = len(mask)
	for first < end && mask[first] <= -math.MaxFloat32 {
		first++
	}
	if first == end {
		return 0, end
	}
	for mask[end-1] <= -math.MaxFloat32 {
		end--
	}
	return first, end
}
