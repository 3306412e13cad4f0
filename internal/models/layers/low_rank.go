package layers

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// LowRank is what LoRA adds to the weights of a linear layer: Scale·B·A. It is from Hu et al.,
// "LoRA: Low-Rank Adaptation of Large Language Models" (2021).
type LowRank struct {
	// A is [rank, inputs], and B is [outputs, rank].
	A, B  Value
	Scale float64
	// Dropout is that of the input to A.
	Dropout float64
}

// LinearLayer describes one to an [Adapter].
type LinearLayer struct {
	Module          string
	Outputs, Inputs int
	// InputsFirst says that its weights are [inputs, outputs], as GPT-2's are.
	InputsFirst bool
}

// Adapter changes some of a network's linear layers. Its method reports faults with [graph.Failf].
type Adapter interface {
	// LowRank returns nil for a layer that stays as it is, and otherwise the same values each time.
	LowRank(layer LinearLayer) *LowRank
}

// adapt adds the adapter's part to y, which is the module's product of x. The two stay
// apart, so that the module's own weights keep their few bits.
func (m Module) adapt(x, y Value, inputsFirst bool) Value {
	if m.network.Adapter == nil {
		return y
	}
	layer := LinearLayer{Module: m.Origin, Outputs: Width(y), Inputs: Width(x), InputsFirst: inputsFirst}
	change := m.network.Adapter.LowRank(layer)
	if change == nil {
		return y
	}
	m = m.In("lora")
	byOutputs := ops.MatMul{TransposeB: true}
	narrow := m.Op(byOutputs, m.Dropout(x, change.Dropout), m.Cast(change.A, tensor.Float32))
	return m.Add(y, m.Op(byOutputs, m.Scale(narrow, change.Scale), m.Cast(change.B, tensor.Float32)))
}
