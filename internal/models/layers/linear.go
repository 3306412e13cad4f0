package layers

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Linear is PyTorch's Linear, with a bias.
func (m Module) Linear(x Value, outputs int) Value { return m.Project(x, outputs, true) }

// Project is PyTorch's Linear, with a bias or without.
func (m Module) Project(x Value, outputs int, biased bool) Value {
	y := m.Op(ops.MatMul{TransposeB: true}, x, m.Weight("weight", outputs, Width(x)))
	if biased {
		y = m.Add(y, m.Weight("bias", outputs))
	}
	return m.adapt(x, y, false)
}

// Conv1D is GPT-2's linear layer, whose weights are [inputs, outputs].
func (m Module) Conv1D(x Value, outputs int) Value {
	y := m.Op(ops.MatMul{}, x, m.Weight("weight", Width(x), outputs))
	return m.adapt(x, m.Add(y, m.Weight("bias", outputs)), true)
}

// Projection is the name and the number of outputs of a Linear module.
type Projection struct {
	Name    string
	Outputs int
}

// ProjectAll applies Linear modules within m to one input, as one product.
func (m Module) ProjectAll(x Value, biased bool, projections ...Projection) []Value {
	var weights, biases []Value
	var widths []int
	for _, p := range projections {
		weights = append(weights, m.In(p.Name).stored("weight", p.Outputs, Width(x)))
		widths = append(widths, p.Outputs)
		if biased {
			biases = append(biases, m.In(p.Name).Weight("bias", p.Outputs))
		}
	}
	first := m.In(projections[0].Name)
	widen := func(w Value) Value { return first.Cast(w, tensor.Float32) }
	if slices.ContainsFunc(weights, func(w Value) bool { return w.DType != weights[0].DType }) {
		weights = generic.Map(weights, widen)
	}
	y := first.Op(ops.MatMul{TransposeB: true}, x, widen(first.Concat(0, weights...)))
	if biased {
		y = first.Add(y, first.Concat(0, biases...))
	}
	results := first.Split(y, widths...)
	for i, p := range projections {
		results[i] = m.In(p.Name).adapt(x, results[i], false)
	}
	return results
}

// Split cuts the last axis into parts of the given widths.
func (m Module) Split(x Value, widths ...int) []Value {
	return m.Node(ops.Split{Axis: -1, Parts: len(widths)}, x, ops.Ints(widths...))
}
