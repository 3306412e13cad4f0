package layers

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// presence returns [batch, sequence, 1], with 1 for a token and 0 for padding.
func (b Padded) presence(m Module) Value {
	return m.Unsqueeze(m.Cast(b.shown(m), tensor.Float32), 2)
}

// ClearPadding makes its states zero.
func (b Padded) ClearPadding(m Module, x Value) Value { return m.Mul(x, b.presence(m)) }

func (b Padded) Mean(m Module, x Value) Value {
	counts := m.Op(ops.Max, m.Reduce(ops.Sum, b.presence(m), 1), ops.Like(x, 1))
	return m.Squeeze(m.Div(m.Reduce(ops.Sum, b.ClearPadding(m, x), 1), counts), 1)
}

// Mean is attention with one query for each text, whose scores are all zero.
func (b Packed) Mean(m Module, x Value) Value {
	if b.regrouping != nil { // whose attention has no gradient
		sums := m.Op(ops.MatMul{}, m.Cast(b.owns(m), x.DType), x)
		return m.Div(sums, m.Cast(m.Sub(b.ends(m), b.starts(m)), x.DType))
	}
	zeros := func(count Value) Value {
		return m.Op(ops.Expand{}, ops.Like(x, 0), m.Concat(0, count, ops.Ints(1, 1)))
	}
	bounds := m.Dim(b.offsets, 0)
	queries, keys := zeros(m.Sub(bounds, ops.Ints(1))), zeros(m.Dim(x, 0))
	return Attention{Scale: 1}.amongSequences(m, false, queries, keys, m.SplitHeads(x, 1), m.UpTo(bounds), b.offsets)
}

func (b Padded) Lengths(m Module) Value { return m.Dim(b.ids, 1) }

func (b Packed) Lengths(m Module) Value {
	lengths := m.Sub(b.ends(m), b.starts(m))
	return m.Squeeze(m.Reduce(ops.Maximum, m.Where(b.owns(m), lengths, ops.Int(0)), 0), 0)
}
