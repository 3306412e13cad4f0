package layers

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Stretch is "dynamic NTK" scaling, which slows the rotary positions of a text that is longer than Context.
type Stretch struct {
	Factor  float64
	Context int
}

// StretchedRotation is [Module.Rotation] for heads of some points, whose frequencies are θ^(-i/points).
// For a text of n tokens, θ grows by (Factor·(n/Context - 1) + 1)^(points/(points-1)).
func (m Module) StretchedRotation(b WholeTexts, s Stretch, theta float64, points int) Rotation {
	number := func(x float64) Value { return ops.Scalar(tensor.Float64, x) }
	excess := m.Op(ops.Max, m.Sub(b.Lengths(m), ops.Int(s.Context)), ops.Int(0))
	growth := m.Add(m.Scale(m.Cast(excess, tensor.Float64), s.Factor/float64(s.Context)), number(1))
	thetas := m.Scale(m.Op(ops.Pow, growth, number(float64(points)/float64(points-1))), theta)

	// Far positions magnify the last bit, so this rounds where transformers does.
	exponents := make([]float64, points)
	for i := range exponents {
		exponents[i] = float64(float32(i) / float32(points))
	}
	periods := m.Op(ops.Pow, m.Unsqueeze(thetas, 1, 2), ops.Filled(tensor.Float64, exponents, points))
	frequencies := m.Div(ops.Scalar(tensor.Float32, 1), m.Cast(periods, tensor.Float32))
	angles := m.Mul(m.Unsqueeze(m.Cast(b.Positions(), tensor.Float32), 1, 2), frequencies)
	return Rotation{cos: m.Apply(ops.Cos, angles), sin: m.Apply(ops.Sin, angles)}
}
