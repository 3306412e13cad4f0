package layers

import (
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/ops"
)

// LayerNorm is PyTorch's LayerNorm over the last axis.
func (m Module) LayerNorm(x Value, epsilon float64) Value {
	return m.Op(ops.Norm{Axes: 1, Epsilon: epsilon}, x, m.Weight("weight", Width(x)), m.Weight("bias", Width(x)))
}

// Normalize is PyTorch's LayerNorm over the last axis, with a bias or without.
func (m Module) Normalize(x Value, epsilon float64, biased bool) Value {
	if biased {
		return m.LayerNorm(x, epsilon)
	}
	return m.Op(ops.Norm{Axes: 1, Epsilon: epsilon}, x, m.Weight("weight", Width(x)))
}

// RMSNorm is PyTorch's RMSNorm over the last axis.
func (m Module) RMSNorm(x Value, epsilon float64) Value {
	return m.Op(ops.Norm{Axes: 1, Epsilon: epsilon, RMS: true}, x, m.Weight("weight", Width(x)))
}

// CentredRMSNorm is RMSNorm with 1 added to its weights, which then start at 0.
func (m Module) CentredRMSNorm(x Value, epsilon float64) Value {
	weight := m.Weight("weight", Width(x))
	return m.Op(ops.Norm{Axes: 1, Epsilon: epsilon, RMS: true}, x, m.Add(weight, ops.Like(weight, 1)))
}

// BatchNorm is PyTorch's BatchNorm2d after training, for channels last.
func (m Module) BatchNorm(x Value, epsilon float64) Value {
	scale, shift := m.BatchNormTerms(Width(x), epsilon)
	return m.Add(m.Mul(x, scale), shift)
}

// BatchNormTerms returns what [Module.BatchNorm] multiplies each channel by, and what it then adds.
func (m Module) BatchNormTerms(width int, epsilon float64) (scale, shift Value) {
	format.MarkStatistics(m.stored("running_mean", width), m.stored("running_var", width))
	variance := m.Weight("running_var", width)
	scale = m.Div(m.Weight("weight", width), m.Apply(ops.Sqrt, m.Add(variance, ops.Like(variance, epsilon))))
	return scale, m.Sub(m.Weight("bias", width), m.Mul(m.Weight("running_mean", width), scale))
}
