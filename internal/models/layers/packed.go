package layers

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Packed is texts end to end, with no padding. Its inputs are lists of int64:
//
//	input_ids, position_ids  one for each token, as is the optional token_type_ids
//	offsets                  where each text starts, and last the number of tokens
//
// A differentiable graph has those of [newRegrouping] too.
type Packed struct {
	root                    Module
	ids, positions, offsets Value
	// lastBefore, if set, is the id that WantingLast was given.
	lastBefore *int
	regrouping *regrouping // of a differentiable graph
}

// NewPacked adds those inputs.
func NewPacked(m Module) Packed {
	b := Packed{root: m}
	b.ids = m.Input("input_ids", tensor.Int64, graph.Named("tokens"))
	b.positions = m.Input("position_ids", tensor.Int64, graph.Named("tokens"))
	b.offsets = m.Input("offsets", tensor.Int64, graph.Named("offsets"))
	if m.network.Differentiable {
		b.regrouping = newRegrouping(m)
	}
	return b
}

func (b Packed) IDs() Value { return b.ids }

func (b Packed) TypeIDs() Value { return b.root.optionalInput("token_type_ids", 0) }

func (b Packed) Positions() Value { return b.positions }

func (b Packed) First(m Module, x Value) Value {
	return m.Op(ops.Gather{}, x, m.Slice(b.offsets, 0, 0, -1))
}

func (b Packed) RunningSums(m Module, x Value) Value {
	overAllTexts := m.Op(ops.CumSum{}, x, ops.Int(0))
	starts := m.Sub(m.UpTo(m.Dim(x, 0)), b.positions)
	ofEarlierTexts := m.Op(ops.Gather{}, m.Sub(overAllTexts, x), starts)
	return m.Sub(overAllTexts, ofEarlierTexts)
}

func (b Packed) Attend(m Module, a Attention, q, k, v Value) Value {
	if b.regrouping != nil {
		return b.regrouping.attend(m, a, q, k, v)
	}
	return a.amongSequences(m, false, q, k, v, b.offsets, b.offsets)
}
