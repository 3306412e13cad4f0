package attention

import (
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
)

// roundedGroup holds a worker's keys and values in fewer bits, where that is allowed and pays.
// A sequence's own length decides that, so its result does not depend on the others.
type roundedGroup struct {
	gemm.Rounding
	keys, values []gemm.Matrix // for each tile
	memory       []float32
	scratch      []simd.Quad
}

func (w *worker) roundingFor(keys int) gemm.Rounding {
	return gemm.RoundingFor(w.shortcuts, keys, w.depth, w.width)
}

// prepare takes the memory for sequences of up to some number of keys.
func (g *roundedGroup) prepare(w *worker, workspace *ops.Workspace, longest int) {
	r := w.roundingFor(longest)
	if r.IsPlain() {
		return
	}
	perTile := r.PackedSize(w.depth, tileKeys) + r.PackedSize(tileKeys, w.width)
	g.memory = ops.Scratch[float32](workspace, generic.CeilDiv(longest, tileKeys)*perTile)
	g.scratch = ops.Scratch[simd.Quad](workspace, r.ScratchSize(w.unitQueries*w.groupHeads, max(w.depth, tileKeys)))
}

// begin packs the group in hand, whose sequence starts at some token.
func (g *roundedGroup) begin(w *worker, firstToken int) {
	g.Rounding = w.roundingFor(w.keys)
	g.keys, g.values = g.keys[:0], g.values[:0]
	free := g.memory
	for position := 0; position < w.keys && !g.IsPlain(); position += tileKeys {
		count := min(tileKeys, w.keys-position)
		k := w.k.of(firstToken+position, w.group)
		v := w.v.of(firstToken+position, w.group)
		g.keys = append(g.keys, g.Pack(free, k, w.depth, count, w.k.batch[0], true, g.scratch))
		free = free[g.PackedSize(w.depth, count):]
		g.values = append(g.values, g.Pack(free, v, count, w.width, w.v.batch[0], false, g.scratch))
		free = free[g.PackedSize(count, w.width):]
	}
}

// score finishes a product of the queries with the keys of one tile.
func (g *roundedGroup) score(w *worker, p gemm.Product, from, to int) {
	if w.groupHeads == 1 { // evenly spaced rows are rounded together
		p.RowStarts, p.AStride = nil, w.q.batch[0]
	}
	p.B, p.C, p.Scratch = g.keys[from/tileKeys], w.scores, g.scratch
	p.Run(w.softmax.Rows, 0, generic.RoundUp(to-from, simd.Lanes()))
}

// addValues finishes a product of the weights with the values of one tile.
func (g *roundedGroup) addValues(w *worker, p gemm.Product, from, to int) {
	p.A, p.B, p.Scratch = w.scores, g.values[from/tileKeys], g.scratch
	p.B.Rows = to - from
	p.Run(w.softmax.Rows, 0, w.width)
}
