package layers

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// regrouping lays packed texts out in rows and back, for their attention alone. Attention over
// rows has a gradient, and the products, which cost far more, still see no padding.
type regrouping struct {
	rows Padded
	// tokens is [texts, longest]: the token at each place of a row, which for padding is the text's last.
	tokens Value
	// places has each token's, among those of all the rows.
	places Value
}

// newRegrouping adds the input columns.
func newRegrouping(m Module, b Packed) *regrouping {
	columns := m.Input("columns", tensor.Int64, graph.Named("longest"))
	following := m.Add(b.starts(m), columns)
	r := &regrouping{tokens: m.Op(ops.Min, following, m.Sub(b.ends(m), ops.Int(1)))}
	r.rows = Masked(m, m.Cast(m.Op(ops.Less, following, b.ends(m)), tensor.Int64))
	isFirst := m.Cast(m.Op(ops.Equal, b.positions, ops.Int(0)), tensor.Int64)
	texts := m.Sub(m.Op(ops.CumSum{}, isFirst, ops.Int(0)), ops.Int(1))
	r.places = m.Add(m.Mul(texts, m.Dim(columns, 0)), b.positions)
	return r
}

func (r *regrouping) inRows(m Module, x Value) Value { return m.Op(ops.Gather{}, x, r.tokens) }

func (r *regrouping) attend(m Module, a Attention, q, k, v Value) Value {
	rows := r.rows
	if a.Causal {
		rows.mask = nil // no token sees the padding that follows it
	}
	k, v = forEachQuery(m, k, headsOf(q)), forEachQuery(m, v, headsOf(q))
	y := rows.Attend(m, a, r.inRows(m, q), r.inRows(m, k), r.inRows(m, v))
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
