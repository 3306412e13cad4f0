// Package attention holds the kernels of attention and of rotary positions.
package attention

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Dense is the kernel of [ops.Attention].
func Dense(n *graph.Node, s *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.Attention)
	if op.Causal && !(op.Scale > 0) { // hidden scores are -Inf before they are scaled
		return nil
	}
	shortcuts := s.Shortcuts
	newRunner := func() backend.Runner { return &dense{op: op, shortcuts: shortcuts} }
	return &backend.Kernel{Name: work.KernelName("tiled attention"), Reads: block.AllStrided, New: newRunner}
}

// scoreFloats is how many scores a worker holds at a time, if that leaves it
// enough queries to repay reading the keys.
const (
	scoreFloats = 4 << 10
	minQueries  = 24
)

// dense takes a few queries at a time through scores, softmax and values, so
// its memory grows only with the number of keys.
type dense struct {
	op                           ops.Attention
	shortcuts                    backend.Shortcuts
	ofScores, ofValues           gemm.Rounding
	batch                        []int
	queries, keys, depth, width  int
	q, k, v, mask, y             matrices
	maskPerRow                   bool // one number serves all keys
	block, blocks, units, parts  int
	scores, keyPanels, valPanels work.PerWorker[float32]
	scratch                      work.PerWorker[simd.Quad]
	ranges                       []keyRange // for each worker, those of the blocks
}

func (r *dense) Bind(c *ops.Call) {
	out := ops.ViewOf(c.Out[0])
	rank := len(out.Dims)
	if r.op.QueriesFirst {
		order := ops.Sequence(rank)
		slices.Reverse(order[rank-3 : rank-1])
		out = ops.View{Dims: ops.Permute(out.Dims, order), Strides: ops.Permute(out.Strides, order)}
	}
	r.measure(c.In, out)
	r.ofScores = gemm.RoundingForScores(r.shortcuts, r.queries, r.depth, r.keys)
	r.ofValues = gemm.RoundingFor(r.shortcuts, r.queries, r.keys, r.width)
	tileRows := max(r.ofScores.TileRows(), r.ofValues.TileRows())
	most := max(scoreFloats/max(r.keys, 1), minQueries)
	r.block = min(generic.RoundUp(work.Evenly(r.queries, most), tileRows), r.queries)
	r.blocks = generic.CeilDiv(r.queries, r.block)
	r.units = graph.Size(r.batch) * r.blocks
	r.parts = work.Split(c.Workspace, r.units, max(r.block, tileRows)*r.keys*(r.depth+r.width), work.MinProducts)
	if heads := graph.Size(r.batch); r.parts > 1 && heads%c.Team.Size() == 0 && heads <= 4*r.parts {
		r.parts = heads // so that no head is packed twice
	}
}

// measure takes the sizes and the strides of the inputs and the result.
func (r *dense) measure(in []*graph.Array, out ops.View) {
	rank := len(out.Dims)
	r.batch = out.Dims[:rank-2]
	r.queries = out.Dims[rank-2]
	r.width = out.Dims[rank-1]
	r.keys = in[1].Dims[len(in[1].Dims)-2]
	r.depth = block.Width(in[1])
	r.y = matrices{batch: out.Strides, stride: out.Strides[rank-2]}
	for i, m := range []*matrices{&r.q, &r.k, &r.v, &r.mask}[:len(in)] {
		m.measure(in[i], rank-2)
	}
	r.maskPerRow = len(in) > 3 && (len(in[3].Dims) == 0 || block.Width(in[3]) == 1)
}

func (r *dense) attach(in []*graph.Array) {
	for i, m := range []*matrices{&r.q, &r.k, &r.v, &r.mask}[:len(in)] {
		m.data = in[i].Floats()
	}
}

// few reports whether there are too few queries to repay packing.
func (r *dense) few() bool { return r.queries < 4 }

func (r *dense) Run(c *ops.Call) {
	r.y.data = c.Out[0].Floats()
	if r.keys == 0 {
		clear(r.y.data)
		return
	}
	r.attach(c.In)
	r.scores = work.NewPerWorker[float32](c.Workspace, r.block*generic.RoundUp(r.keys, gemm.FloatTile.Columns))
	scratchSize := max(r.ofScores.ScratchSize(r.block, r.depth), r.ofValues.ScratchSize(r.block, r.keys))
	r.scratch = work.NewPerWorker[simd.Quad](c.Workspace, scratchSize)
	if !r.few() {
		r.keyPanels = work.NewPerWorker[float32](c.Workspace, r.ofScores.PackedSize(r.depth, r.keys))
	}
	if !r.few() || r.width%simd.Lanes() != 0 {
		r.valPanels = work.NewPerWorker[float32](c.Workspace, r.ofValues.PackedSize(r.keys, r.width))
	}
	if r.skipsMasked() {
		r.ranges = append(r.ranges[:0], make([]keyRange, c.Team.Size()*r.blocks)...)
	}
	c.Team.For(r.parts, r)
}

func (r *dense) Do(worker, part int) {
	scores, scratch := r.scores.Of(worker), r.scratch.Of(worker)
	pitch := generic.RoundUp(r.keys, gemm.FloatTile.Columns)
	var keys, values gemm.Matrix
	first, end := parallel.Share(r.units, r.parts, part)
	for unit := first; unit < end; unit++ {
		head, row := unit/r.blocks, unit%r.blocks*r.block
		if unit == first || row == 0 {
			keys, values = r.packHead(worker, head)
		}
		rows := min(r.block, r.queries-row)
		q := r.q.at(r.batch, head, row)
		seen := min(generic.RoundUp(max(r.seen(row+rows-1), 1), r.ofValues.Granule()), r.keys)
		skipped := 0
		if r.skipsMasked() {
			skipped, seen = r.unmasked(worker, head, row, rows)
		}
		if r.few() {
			for i := range rows {
				k := simd.Dots{
					N: seen, K: r.depth, A: q[i*r.q.stride:], B: r.k.at(r.batch, head, 0),
					BStride: r.k.stride, C: scores[i*pitch:],
				}
				k.Run()
			}
		} else {
			// Whole vectors of scores are cheaper to store, and the panels are padded.
			p := gemm.Product{A: q, AStride: r.q.stride, B: keys, C: scores, CStride: pitch, Scratch: scratch}
			p.Run(rows, skipped, generic.RoundUp(seen, simd.Lanes()))
		}
		r.weigh(scores, pitch, head, row, rows, skipped, seen)
		p := gemm.Product{A: scores[skipped:], AStride: pitch, B: values, Scratch: scratch}
		p.C, p.CStride = r.y.at(r.batch, head, row), r.y.stride
		p.B.Data, p.B.Rows = values.Data[skipped*values.RowStride:], seen-skipped
		p.Run(rows, 0, r.width)
	}
}

func (r *dense) packHead(worker, head int) (keys, values gemm.Matrix) {
	k, v, scratch := r.k.at(r.batch, head, 0), r.v.at(r.batch, head, 0), r.scratch.Of(worker)
	if !r.few() {
		keys = r.ofScores.Pack(r.keyPanels.Of(worker), k, r.depth, r.keys, r.k.stride, true, scratch)
	} else if r.width%simd.Lanes() == 0 {
		return keys, gemm.Unpacked(v, r.keys, r.width, r.v.stride)
	}
	return keys, r.ofValues.Pack(r.valPanels.Of(worker), v, r.keys, r.width, r.v.stride, false, scratch)
}

// seen returns how many keys a query sees.
func (r *dense) seen(query int) int {
	if r.op.Causal {
		return max(query+1+r.keys-r.queries, 0)
	}
	return r.keys
}

// weigh turns the scores of some queries and a range of keys into weights. Causal attention skips none.
func (r *dense) weigh(scores []float32, pitch, head, row, rows, skipped, end int) {
	scores, keys := scores[skipped:], end-skipped
	for i := 0; i < rows && r.op.Causal; i++ {
		for key := r.seen(row + i); key < keys; key++ {
			scores[i*pitch+key] = float32(math.Inf(-1))
		}
	}
	k := simd.Softmax{
		Rows: rows, Cols: keys, X: scores, XStride: pitch, Scale: float32(r.op.Scale), Y: scores, YStride: pitch,
	}
	if r.maskPerRow {
		all := simd.Operand{Data: scores, Stride: pitch}
		block.Unary(ops.Unary{Fn: ops.Affine, Alpha: r.op.Scale}, scores, pitch, scores, pitch, rows, keys)
		mask := simd.Operand{Data: r.mask.at(r.batch, head, row), Stride: r.mask.stride, Scalar: true}
		block.Binary(simd.Add, all, all, mask, rows, keys)
		k.Scale = 1
	} else if r.mask.data != nil {
		k.Mask = r.mask.at(r.batch, head, row)[skipped:]
		k.MaskStride = r.mask.stride
	}
	k.Run()
	for i := 0; i < rows && r.op.ZeroNaN; i++ {
		if weights := scores[i*pitch:][:keys]; weights[0] != weights[0] { // if one is NaN, all are
			clear(weights)
		}
	}
}
