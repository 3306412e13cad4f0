package layers

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Rotation gives rotary positions to the heads of some tokens.
type Rotation struct{ cos, sin Value }

// Rotation returns that of tokens at some positions. Each point of a head has a frequency, in radians a position.
// With fewer frequencies than a head has points, only the first part of the head turns.
func (m Module) Rotation(positions Value, frequencies []float64) Rotation {
	forEachHead := m.Unsqueeze(m.Cast(positions, tensor.Float32), 1, 2)
	angles := m.Mul(forEachHead, ops.Filled(tensor.Float32, frequencies, len(frequencies)))
	return Rotation{cos: m.Apply(ops.Cos, angles), sin: m.Apply(ops.Sin, angles)}
}

// Rotate turns heads, as [Module.SplitHeads] gives them.
func (m Module) Rotate(heads Value, r Rotation) Value {
	turning := 2 * Width(r.cos)
	if turning >= Width(heads) {
		return m.Op(ops.Rotary{}, heads, r.cos, r.sin)
	}
	parts := m.Split(heads, turning, Width(heads)-turning)
	return m.Concat(-1, m.Op(ops.Rotary{}, parts[0], r.cos, r.sin), parts[1])
}

// Amplified returns the rotation that also multiplies what it turns.
func (r Rotation) Amplified(m Module, by float64) Rotation {
	if by == 1 {
		return r
	}
	return Rotation{cos: m.Scale(r.cos, by), sin: m.Scale(r.sin, by)}
}

// ChooseRotation gives one rotation to the tokens of which a condition holds, and another to the rest.
func (m Module) ChooseRotation(condition Value, yes, no Rotation) Rotation {
	forEachPoint := m.Unsqueeze(condition, condition.Rank(), condition.Rank()+1)
	return Rotation{cos: m.Where(forEachPoint, yes.cos, no.cos), sin: m.Where(forEachPoint, yes.sin, no.sin)}
}
