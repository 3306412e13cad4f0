package layers

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Padded is texts as transformers takes them: [batch, sequence], with an attention_mask that
// hides the padding. The zero Padded has no tokens and hides nothing, which suits an image's patches.
type Padded struct {
	root Module
	ids  Value
	mask Value // to add to the scores: [batch, 1, 1, sequence]
}

// NewPadded adds the inputs input_ids and attention_mask.
func NewPadded(m Module) Padded {
	ids := m.Input("input_ids", tensor.Int64, graph.Named("batch"), graph.Named("sequence"))
	mask := m.optionalInput("attention_mask", 1)
	hidden := m.Op(ops.Equal, m.Unsqueeze(mask, 1, 2), ops.Like(mask, 0))
	// It is finite, so that a row that is all padding gives no NaN.
	lowest := ops.Scalar(tensor.Float32, -math.MaxFloat32)
	return Padded{root: m, ids: ids, mask: m.Where(hidden, lowest, ops.Like(lowest, 0))}
}

func (b Padded) IDs() Value { return b.ids }

func (b Padded) TypeIDs() Value { return b.root.optionalInput("token_type_ids", 0) }

func (b Padded) Positions() Value {
	return b.root.Op(ops.Range{}, ops.Ints(0), b.root.Dim(b.ids, 1), ops.Ints(1))
}

func (Padded) Wanted(_ Module, x Value) Value { return x }

func (Padded) First(m Module, x Value) Value { return m.At(x, 1, 0) }

func (Padded) RunningSums(m Module, x Value) Value { return m.Op(ops.CumSum{}, x, ops.Int(1)) }

func (b Padded) Attend(m Module, a Attention, q, k, v Value) Value {
	op := ops.Attention{Scale: a.Scale, Causal: a.Causal}
	if headsOf(k) != headsOf(q) {
		return b.attendInGroups(m, op, q, k, v)
	}
	swap := func(x Value) Value { return m.Transpose(x, 0, 2, 1, 3) }
	in := []Value{swap(q), swap(k), swap(v)}
	if b.mask != nil {
		in = append(in, b.mask)
	}
	return m.joinHeads(swap(m.Op(op, in...)))
}

// attendInGroups broadcasts each head of keys and values over its group of query heads.
func (b Padded) attendInGroups(m Module, op ops.Attention, q, k, v Value) Value {
	groups := headsOf(k)
	grouped := func(x Value) Value {
		return m.Transpose(m.reshapeLast(x, 2, groups, headsOf(x)/groups, Width(x)), 0, 2, 3, 1, 4)
	}
	in := []Value{grouped(q), grouped(k), grouped(v)}
	if b.mask != nil {
		in = append(in, m.Unsqueeze(b.mask, 1))
	}
	y := m.Transpose(m.Op(op, in...), 0, 3, 1, 2, 4)
	return m.reshapeLast(y, 3, headsOf(q)*Width(v))
}
