package layers

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// regrouping lays packed texts out in rows and back, for their attention alone. Attention over rows has a
// gradient, and the products, which cost far more, still see no padding. Short texts share a row, and a mask
// keeps them apart, so that one long text does not make all the others as costly.
type regrouping struct {
	rows           Padded
	tokens, places Value
}

// newRegrouping adds three inputs of int64:
//
//	row_tokens  [rows, longest]: the token at each place of a row, where each text lies in order and in one piece
//	row_texts   [rows, longest]: the text that it is of, or -1 for padding
//	places      [tokens]: where each token is, among the places of all the rows
func newRegrouping(m Module) *regrouping {
	count, longest := graph.Named("shared_rows"), graph.Named("longest")
	r := &regrouping{tokens: m.Input("row_tokens", tensor.Int64, count, longest)}
	texts := m.Input("row_texts", tensor.Int64, count, longest)
	r.places = m.Input("places", tensor.Int64, graph.Named("tokens"))
	isOwn := m.Op(ops.Equal, m.Unsqueeze(texts, 1, 3), m.Unsqueeze(texts, 1, 2))
	lowest := ops.Scalar(tensor.Float32, -math.MaxFloat32)
	r.rows = Padded{root: m, mask: m.Where(isOwn, ops.Like(lowest, 0), lowest), sharesRows: true}
	return r
}

func (r *regrouping) inRows(m Module, x Value) Value { return m.Op(ops.Gather{}, x, r.tokens) }

func (r *regrouping) attend(m Module, a Attention, q, k, v Value) Value {
	k, v = forEachQuery(m, k, headsOf(q)), forEachQuery(m, v, headsOf(q))
	y := r.rows.Attend(m, a, r.inRows(m, q), r.inRows(m, k), r.inRows(m, v))
	return m.Op(ops.Gather{}, m.Op(ops.Flatten{Axis: 2}, y), r.places)
}

// forEachQuery repeats the heads that groups of queries share, since the fused gradient takes no groups.
func forEachQuery(m Module, x Value, heads int) Value {
	if headsOf(x) == heads {
		return x
	}
	repeated := m.Op(ops.Expand{}, m.Unsqueeze(x, 2), ops.Ints(1, 1, heads/headsOf(x), 1))
	return m.reshapeLast(repeated, 3, heads, Width(x))
}

// Answers are whole texts of which only some tokens' logits are wanted. Its inputs are those of [Packed], and then
//
//	wanted  int64 [rows]: those tokens
type Answers struct {
	Packed
	wanted Value
}

// NewAnswers adds those inputs.
func NewAnswers(m Module) Answers {
	b := Answers{Packed: NewPacked(m)}
	b.wanted = m.Input("wanted", tensor.Int64, graph.Named("rows"))
	return b
}

func (b Answers) Wanted(m Module, x Value) Value { return m.Op(ops.Gather{}, x, b.wanted) }
