package attention

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// worker computes units of [sequences], a tile of keys at a time, as in "FlashAttention"
// (Dao et al., 2022). A unit has a row for each head of each of its queries.
type worker struct {
	*sequences
	sequence, group int
	keys            int // in the sequence

	rowStarts    []int32 // in the queries
	scores, sums []float32
	softmax      simd.RunningSoftmax
	// keyPages and valuePages hold a group's keys and values, where they cannot be read as they lie.
	keyPages, valuePages []float32
	rounded              roundedGroup
}

// prepare takes the scratch memory for one run, whose sequences have up to some number of keys.
func (w *worker) prepare(r *sequences, workspace *ops.Workspace, longest int) {
	floats := func(dims ...int) []float32 { return ops.Scratch[float32](workspace, tensor.ShapeOf(dims...).Size()) }
	rows := r.unitQueries * r.groupHeads
	w.sequences = r
	w.rowStarts = ops.Scratch[int32](workspace, rows)
	w.scores = floats(rows, r.scorePitch)
	w.sums = floats(rows, r.sumPitch)
	w.softmax = simd.RunningSoftmax{XStride: r.scorePitch, Max: floats(rows), Sum: floats(rows), Rescale: floats(rows)}
	if r.op.Paged {
		w.valuePages = floats(ops.PageLength, r.sumPitch)
		return
	}
	positions := generic.RoundUp(longest, ops.PageLength)
	w.keyPages = floats(positions, r.depth)
	w.valuePages = floats(positions, r.sumPitch)
	w.rounded.prepare(w, workspace, longest)
}

// begin turns to a group of a sequence. Keys and values that are not in pages are copied into some.
func (w *worker) begin(sequence, group int) {
	w.sequence, w.group = sequence, group
	first, keys := w.batch.Keys(sequence)
	w.keys = keys
	w.rounded.begin(w, first)
	if w.op.Paged {
		return
	}
	for position := 0; position < keys; position += ops.PageLength {
		count := min(ops.PageLength, keys-position)
		if w.rounded.ofScores.IsPlain() {
			k := w.k.of(first+position, group)
			block.Transpose(w.keyPages[position*w.depth:], ops.PageLength, k, w.k.batch[0], count, w.depth)
		}
		if w.rounded.ofValues.IsPlain() {
			v := w.v.of(first+position, group)
			block.Copy(w.valuePages[position*w.sumPitch:], w.sumPitch, v, w.v.batch[0], count, w.width)
		}
	}
}

// of returns the data from one head of one token on.
func (m *matrices) of(token, head int) []float32 {
	return m.data[min(token*m.batch[0]+head*m.stride, len(m.data)):]
}

// pageOf returns the group's part of the page that holds a position, in a cache with some elements for each.
func (w *worker) pageOf(cache []float32, position, elements int) []float32 {
	page := int(w.batch.Pages(w.sequence)[position/ops.PageLength])
	size := w.halves.Elements(ops.PageLength * elements)
	return cache[(page*w.groups+w.group)*size:][:size]
}

// followingPage is pageOf for one that is soon needed, or nil. Pages lie anywhere, so the processor cannot foresee it.
func (w *worker) followingPage(cache []float32, position, elements int) []float32 {
	if !w.op.Paged || position >= w.keys {
		return nil
	}
	return w.pageOf(cache, position, elements)
}

// keyPage returns the keys of the page that starts at a position, as columns.
func (w *worker) keyPage(position int) gemm.Matrix {
	if w.op.Paged {
		page := w.pageOf(w.k.data, position, w.depth)
		return gemm.UnpackedHalves(page, w.halves, w.depth, ops.PageLength, ops.PageLength)
	}
	return gemm.Unpacked(w.keyPages[position*w.depth:], w.depth, ops.PageLength, ops.PageLength)
}

// valuePage returns the first few values of the page that starts at a position, as rows of whole vectors.
func (w *worker) valuePage(position, count int) gemm.Matrix {
	if !w.op.Paged {
		return gemm.Unpacked(w.valuePages[position*w.sumPitch:], count, w.width, w.sumPitch)
	}
	page := w.pageOf(w.v.data, position, w.width)
	switch {
	case w.width == w.sumPitch:
		return gemm.UnpackedHalves(page, w.halves, count, w.width, w.width)
	case w.halves == simd.NoHalves:
		block.Copy(w.valuePages, w.sumPitch, page, w.width, count, w.width)
	default:
		k := simd.Widen{Conversion: simd.Conversion{
			Format: simd.Float16, Rows: count, Cols: w.width,
			Floats: w.valuePages, FloatStride: w.sumPitch, Codes: memory.Cast[byte](page), CodeStride: 2 * w.width,
		}}
		k.Run()
	}
	return gemm.Unpacked(w.valuePages, count, w.width, w.sumPitch)
}

// attend computes the results of the sequence's queries from first up to end.
func (w *worker) attend(first, end int) {
	firstToken, queries := w.batch.Queries(w.sequence)
	u := unit{token: firstToken + first, position: w.keys - queries + first, queries: end - first}
	w.startRows(u)
	firstKey, _ := w.op.Seen(u.position, w.keys)
	_, endKey := w.op.Seen(u.position+u.queries-1, w.keys)
	endKey = min(generic.RoundUp(endKey, w.rounded.ofValues.Granule()), w.keys)
	for from := firstKey / tileKeys * tileKeys; from < endKey; from += tileKeys {
		to := min(from+tileKeys, endKey)
		w.score(u, from, to)
		w.weighScores(u, from, to)
		w.addValues(from, to)
	}
	w.finishRows(u)
}

// unit is some queries of the sequence in hand.
type unit struct {
	token    int // the first's, among those of all sequences
	position int // the first's, among the keys
	queries  int
}

func (w *worker) startRows(u unit) {
	rows := u.queries * w.groupHeads
	w.softmax.Rows = rows
	for row := range rows {
		w.rowStarts[row] = int32(row/w.groupHeads*w.q.batch[0] + row%w.groupHeads*w.q.stride)
		w.softmax.Max[row] = -math.MaxFloat32
		w.softmax.Sum[row] = 0
	}
	clear(w.sums[:rows*w.sumPitch])
}

// score multiplies the queries by the keys of one tile.
func (w *worker) score(u unit, from, to int) {
	rows := w.softmax.Rows
	p := gemm.Product{A: w.q.of(u.token, w.group*w.groupHeads), RowStarts: w.rowStarts[:rows], CStride: w.scorePitch}
	if !w.rounded.ofScores.IsPlain() {
		w.rounded.score(w, p, from, to)
		return
	}
	for position := from; position < to; position += ops.PageLength {
		p.B = w.keyPage(position)
		p.C = w.scores[position-from:]
		p.FetchAhead(w.followingPage(w.v.data, position, w.width), ops.PageLength)
		// Whole vectors are cheaper to store. What lies past the last key is never read.
		p.Run(rows, 0, generic.RoundUp(min(ops.PageLength, to-position), simd.Lanes()))
	}
}

// weighScores turns those of a tile into weights, and scales the sums so far to match them.
func (w *worker) weighScores(u unit, from, to int) {
	k := &w.softmax
	k.X = w.scores
	k.Cols = to - from
	k.Scale = float32(w.op.Scale)
	if w.op.SoftCap > 0 || w.op.Biased || !(k.Scale > 0) {
		w.adjust(u, from, to)
		k.Scale = 1
	}
	if w.op.Causal || w.op.Window > 0 {
		w.hide(u, from, to)
	}
	k.Run()
	if from > 0 { // or else there are none yet
		sums := simd.Operand{Data: w.sums, Stride: w.sumPitch}
		block.Binary(simd.Mul, sums, sums, simd.Operand{Data: k.Rescale, Stride: 1, Scalar: true}, k.Rows, w.width)
	}
}

// adjust applies the scale, the soft cap and the bias.
func (w *worker) adjust(u unit, from, to int) {
	rows := w.softmax.Rows
	apply := func(op ops.Unary) { block.Unary(op, w.scores, w.scorePitch, w.scores, w.scorePitch, rows, to-from) }
	if limit := w.op.SoftCap; limit > 0 {
		apply(ops.Unary{Fn: ops.Affine, Alpha: w.op.Scale / limit})
		apply(ops.Unary{Fn: ops.Tanh})
		apply(ops.Unary{Fn: ops.Affine, Alpha: limit})
	} else {
		apply(ops.Unary{Fn: ops.Affine, Alpha: w.op.Scale})
	}
	if !w.op.Biased {
		return
	}
	span := len(w.bias) / (w.groups * w.groupHeads)
	for row := range rows {
		head := w.group*w.groupHeads + row%w.groupHeads
		distance := from - (u.position + row/w.groupHeads)
		addBias(w.scores[row*w.scorePitch:][:to-from], w.bias[head*span:][:span], span/2+distance)
	}
}

// addBias adds the biases from some index on. Those beyond an end are as the one at that end.
func addBias(scores, biases []float32, index int) {
	add := func(scores []float32, term simd.Operand) {
		if len(scores) > 0 {
			block.Binary(simd.Add, simd.Operand{Data: scores}, simd.Operand{Data: scores}, term, 1, len(scores))
		}
	}
	last := len(biases) - 1
	within := min(max(-index, 0), len(scores))
	beyond := min(max(last-index, 0), len(scores))
	add(scores[:within], simd.Operand{Data: biases, Scalar: true})
	add(scores[within:beyond], simd.Operand{Data: biases[min(max(index, 0), last):]})
	add(scores[beyond:], simd.Operand{Data: biases[last:], Scalar: true})
}

// hide gives -Inf to the scores of the keys that a query does not see.
func (w *worker) hide(u unit, from, to int) {
	for row := range w.softmax.Rows {
		scores := w.scores[row*w.scorePitch:][:to-from]
		first, end := w.op.Seen(u.position+row/w.groupHeads, w.keys)
		copy(scores[:min(max(first-from, 0), len(scores))], hidden)
		copy(scores[min(max(end-from, 0), len(scores)):], hidden)
	}
}

var hidden = slices.Repeat([]float32{float32(math.Inf(-1))}, tileKeys)

// addValues adds those of one tile to the sums, by their weights.
func (w *worker) addValues(from, to int) {
	p := gemm.Product{AStride: w.scorePitch, C: w.sums, CStride: w.sumPitch, Accumulate: true}
	if !w.rounded.ofValues.IsPlain() {
		w.rounded.addValues(w, p, from, to)
		return
	}
	step := generic.Pick(w.op.Paged, ops.PageLength, tileKeys) // our own pages follow each other
	for position := from; position < to; position += step {
		p.A = w.scores[position-from:]
		p.B = w.valuePage(position, min(step, to-position))
		p.FetchAhead(w.followingPage(w.k.data, position+tileKeys, w.depth), w.width)
		p.Run(w.softmax.Rows, 0, w.width)
	}
}

// finishRows divides each sum by that of its weights, into the result.
func (w *worker) finishRows(u unit) {
	factors := w.softmax.Sum[:w.softmax.Rows]
	for i, total := range factors {
		if total != 0 {
			factors[i] = 1 / total
		}
	}
	for head := range w.groupHeads {
		y := simd.Operand{Data: w.y.of(u.token, w.group*w.groupHeads+head), Stride: w.y.batch[0]}
		sums := simd.Operand{Data: w.sums[head*w.sumPitch:], Stride: w.groupHeads * w.sumPitch}
		factor := simd.Operand{Data: factors[head:], Stride: w.groupHeads, Scalar: true}
		block.Binary(simd.Mul, y, sums, factor, u.queries, w.width)
	}
}
