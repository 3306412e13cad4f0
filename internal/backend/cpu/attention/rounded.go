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
	ofScores, ofValues gemm.Rounding
	keys, values       []gemm.Matrix // for each tile
	memory             []float32
	scratch            []simd.Quad
}

// choose sets the roundings for a sequence of some length.
func (g *roundedGroup) choose(w *worker, keys int) {
	g.ofScores = gemm.RoundingForScores(w.shortcuts, keys, w.depth, keys)
	g.ofValues = gemm.RoundingFor(w.shortcuts, keys, keys, w.width)
}

// prepare takes the memory for sequences of up to some number of keys.
func (g *roundedGroup) prepare(w *worker, workspace *ops.Workspace, longest int) {
	g.choose(w, longest)
	if g.ofScores.IsPlain() && g.ofValues.IsPlain() {
		return
	}
	perTile := g.ofScores.PackedSize(w.depth, tileKeys) + g.ofValues.PackedSize(tileKeys, w.width)
	g.memory = ops.Scratch[float32](workspace, generic.CeilDiv(longest, tileKeys)*perTile)
	rows := w.unitQueries * w.groupHeads
	scratchSize := max(g.ofScores.ScratchSize(rows, w.depth), g.ofValues.ScratchSize(rows, tileKeys))
	g.scratch = ops.Scratch[simd.Quad](workspace, scratchSize)
}

// begin packs the group in hand, whose sequence starts at some token.
func (g *roundedGroup) begin(w *worker, firstToken int) {
	g.choose(w, w.keys)
	g.keys, g.values = g.keys[:0], g.values[:0]
	free := g.memory
	for position := 0; position < w.keys; position += tileKeys {
		count := min(tileKeys, w.keys-position)
		if !g.ofScores.IsPlain() {
			k := w.k.of(firstToken+position, w.group)
			g.keys = append(g.keys, g.ofScores.Pack(free, k, w.depth, count, w.k.batch[0], true, g.scratch))
			free = free[g.ofScores.PackedSize(w.depth, count):]
		}
		if !g.ofValues.IsPlain() {
			v := w.v.of(firstToken+position, w.group)
			g.values = append(g.values, g.ofValues.Pack(free, v, count, w.width, w.v.batch[0], false, g.scratch))
			free = free[g.ofValues.PackedSize(count, w.width):]
		}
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
