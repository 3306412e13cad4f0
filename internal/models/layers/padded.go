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
	// sharesRows says that a row may have several texts, and that the mask has a row for each query.
	sharesRows bool
	// lastBefore, if set, is the id that WantingLast was given.
	lastBefore *int
}

// NewPadded adds the inputs input_ids and attention_mask.
func NewPadded(m Module) Padded {
	ids := m.Input("input_ids", tensor.Int64, graph.Named("batch"), graph.Named("sequence"))
	b := Masked(m, m.optionalInput("attention_mask", 1))
	b.ids = ids
	return b
}

func (b Padded) IDs() Value { return b.ids }

func (b Padded) TypeIDs() Value { return b.root.optionalInput("token_type_ids", 0) }

func (b Padded) Positions() Value {
	return b.root.Op(ops.Range{}, ops.Ints(0), b.root.Dim(b.ids, 1), ops.Ints(1))
}

func (Padded) First(m Module, x Value) Value { return m.At(x, 1, 0) }

func (Padded) RunningSums(m Module, x Value) Value { return m.Op(ops.CumSum{}, x, ops.Int(1)) }

func (b Padded) Attend(m Module, a Attention, q, k, v Value) Value {
	if b.isLocal(a, q, k) {
		return b.attendLocally(m, a, q, k, v)
	}
	added := b.addedToScores(m, a, m.Dim(q, 1))
	if headsOf(k) != headsOf(q) {
		return attendInGroups(m, a, q, k, v, added)
	}
	swap := func(x Value) Value { return m.Transpose(x, 0, 2, 1, 3) }
	return m.JoinHeads(swap(a.dense(m, swap(q), swap(k), swap(v), added)))
}

// addedToScores returns the mask, the window and the bias as one term of rank 4, or nil if there is none of them.
func (b Padded) addedToScores(m Module, a Attention, length Value) Value {
	spellsCausal := a.Causal && a.isSpeltOut(m)
	if a.Window == 0 && a.Bias == nil && !spellsCausal {
		return b.mask
	}
	positions := m.UpTo(length)
	distances := m.Sub(positions, m.Unsqueeze(positions, 1))
	added := m.Unsqueeze(ops.Scalar(tensor.Float32, 0), 0, 1, 2, 3)
	if a.Bias != nil {
		last := Width(a.Bias) - 1
		places := m.Op(ops.Min, m.Op(ops.Max, m.Add(distances, ops.Int(last/2)), ops.Int(0)), ops.Int(last))
		added = m.Unsqueeze(m.Op(ops.Gather{Axis: 1}, a.Bias, places), 0)
	}
	added = m.Plus(added, b.mask)
	// A token always sees itself, so these leave no row without a finite score.
	hidden := ops.Scalar(tensor.Float32, math.Inf(-1))
	if a.Window > 0 {
		added = m.Where(m.Op(ops.Less, m.Apply(ops.Abs, distances), ops.Int(a.Window)), added, hidden)
	}
	if spellsCausal {
		added = m.Where(m.Op(ops.LessOrEqual, distances, ops.Int(0)), added, hidden)
	}
	return added
}

// isSpeltOut reports whether the attention has a step that [ops.Attention] lacks.
func (a Attention) isSpeltOut(m Module) bool { return a.SoftCap > 0 || m.drops(a.Dropout) }

// dense attends over the last two axes. The term that is added to the scores may be nil.
func (a Attention) dense(m Module, q, k, v, added Value) Value {
	if a.isSpeltOut(m) {
		scores := m.Op(ops.MatMul{TransposeB: true}, q, k)
		if a.SoftCap > 0 {
			scores = m.Op(ops.Unary{Fn: ops.ScaledTanh, Alpha: a.SoftCap, Beta: a.Scale / a.SoftCap}, scores)
		} else {
			scores = m.Scale(scores, a.Scale)
		}
		weights := m.Op(ops.Softmax{Axis: -1}, m.Plus(scores, added))
		return m.Op(ops.MatMul{}, m.Dropout(weights, a.Dropout), v)
	}
	in := []Value{q, k, v}
	if added != nil {
		in = append(in, added)
	}
	return m.Op(ops.Attention{Scale: a.Scale, Causal: a.Causal}, in...)
}

// attendInGroups broadcasts each head of keys and values over its group of query heads.
func attendInGroups(m Module, a Attention, q, k, v, added Value) Value {
	groups := headsOf(k)
	grouped := func(x Value) Value {
		return m.Transpose(m.reshapeLast(x, 2, groups, headsOf(x)/groups, Width(x)), 0, 2, 3, 1, 4)
	}
	if a.Bias != nil {
		added = m.ReshapeTo(added, m.Dim(added, 0), ops.Ints(groups, headsOf(q)/groups), m.Dims(added, 2, 4))
	} else if added != nil {
		added = m.Unsqueeze(added, 1)
	}
	y := m.Transpose(a.dense(m, grouped(q), grouped(k), grouped(v), added), 0, 3, 1, 2, 4)
	return m.reshapeLast(y, 3, headsOf(q)*Width(v))
}
