package models

import (
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// detrSteps are the parts of a transformer's layer in DETR and its successors.
type detrSteps struct {
	heads, inner int
	activation   ops.Unary
	epsilon      float64
}

// selfAttention adds positions, which may be nil, to the queries and the keys but not to the values.
func (c detrSteps) selfAttention(layer module, b layers.Padded, x, positions value) value {
	m := layer.In("self_attn")
	placed := m.Plus(x, positions)
	return c.attention(m, b, placed, placed, x)
}

func (c detrSteps) attention(m module, b layers.Padded, queries, keys, values value) value {
	width := layers.Width(queries)
	heads := func(name string, x value) value { return m.SplitHeads(m.In(name).Linear(x, width), c.heads) }
	q, k, v := heads("q_proj", queries), heads("k_proj", keys), heads("v_proj", values)
	attended := b.Attend(m, layers.Bidirectional(width, c.heads), q, k, v)
	return spelled(m, hasWeight("weight"), "out_proj", "o_proj").Linear(attended, width)
}

func (c detrSteps) feedForward(layer module, x value) value {
	m := spelled(layer, hasWeight("fc1.weight"), "", "mlp")
	inner := m.Op(c.activation, m.In("fc1").Linear(x, c.inner))
	return m.In("fc2").Linear(inner, layers.Width(x))
}

func (c detrSteps) addAndNorm(norm module, x, change value) value {
	return norm.LayerNorm(norm.Add(change, x), c.epsilon)
}

// perceptron is Linear layers of some widths, with ReLU between them.
func perceptron(m module, x value, widths ...int) value {
	for i, width := range widths {
		if i > 0 {
			x = m.Op(ops.Relu, x)
		}
		x = m.In("layers", i).Linear(x, width)
	}
	return x
}

// spelled returns a module that checkpoints have under either of two paths, since transformers 5 renamed
// many. If it is under neither, the error will name the usual one.
func spelled(m module, isThere func(module) bool, usual, other string) module {
	if !isThere(m.In(usual)) && isThere(m.In(other)) {
		return m.In(other)
	}
	return m.In(usual)
}

func hasWeight(name string) func(module) bool {
	return func(m module) bool { return m.Has(name) }
}
