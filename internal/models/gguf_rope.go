package models

import (
	"cmp"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// These tensors hold LongRoPE's factors.
const (
	ropeShortFactors = "rope_factors_short.weight"
	ropeLongFactors  = "rope_factors_long.weight"
)

// These keys are applied by [ggufModel.ropeScaling].
var (
	ropeFactorKeys = []string{"rope.scaling.factor", "rope.scale_linear"}
	// The converter writes two settings that differ as yarn_attn_factor, so that one is refused.
	yarnKeys = map[string]string{
		"rope.scaling.yarn_beta_fast":          "beta_fast",
		"rope.scaling.yarn_beta_slow":          "beta_slow",
		"rope.scaling.original_context_length": "original_max_position_embeddings",
	}
)

// ropeScaling returns the setting of that name. A factor with no type is linear, and one of 0 is none.
func (m *ggufModel) ropeScaling() map[string]any {
	kind := m.header.Metadata[m.key("rope.scaling.type")]
	stated := slices.IndexFunc(ropeFactorKeys, m.states)
	if stated < 0 || kind == "none" {
		return nil
	}
	scaling := map[string]any{"rope_type": "linear", "factor": cmp.Or(m.number(ropeFactorKeys[stated]), 1)}
	if kind != "yarn" {
		return scaling
	}
	scaling["rope_type"] = "yarn"
	for short, setting := range yarnKeys {
		if m.states(short) {
			scaling[setting] = m.number(short)
		}
	}
	return scaling
}

// setRotaryShare is for an architecture whose heads may turn only in part.
func (m *ggufModel) setRotaryShare(s settings) {
	turning := m.turningDepth()
	if turning > m.depth() {
		graph.Failf("%s is %d, but a head has only %d", m.key("rope.dimension_count"), turning, m.depth())
	}
	// The share is multiplied out and rounded down again, which the half makes safe.
	s.set("partial_rotary_factor", min((float64(turning)+0.5)/float64(m.depth()), 1))
}

func (m *ggufModel) turningDepth() int {
	if m.states("rope.dimension_count") {
		return m.size("rope.dimension_count")
	}
	return m.depth()
}

// setLongRope gives the settings of a file that has its factors.
func (m *ggufModel) setLongRope(s settings) {
	scaling := map[string]any{
		"rope_type":        "longrope",
		"short_factor":     m.readRopeFactors(ropeShortFactors),
		"long_factor":      m.readRopeFactors(ropeLongFactors),
		"attention_factor": 1,
	}
	if m.states("rope.scaling.attn_factor") {
		scaling["attention_factor"] = m.number("rope.scaling.attn_factor")
	}
	s.set("rope_scaling", scaling)
	s.set("original_max_position_embeddings", m.size("rope.scaling.original_context_length"))
}

// readRopeFactors reads a tensor with a number for each point that turns.
func (m *ggufModel) readRopeFactors(name string) []float64 {
	t := m.use(name)
	count := m.turningDepth() / 2
	if dtype, _ := t.Type.Float(); dtype != tensor.Float32 || !slices.Equal(t.Dims, []int{count}) {
		graph.Failf("the tensor %q is %v%s, want F32[%d]", t.Name, t.Type, graph.FormatDims(t.Dims), count)
	}
	data := memory.Raw(int(t.Bytes))
	graph.Check(t.ReadAt(data, 0))
	return generic.Map(memory.Cast[float32](data), func(x float32) float64 {
		if !(x > 0 && x <= math.MaxFloat32) {
			graph.Failf("the tensor %q holds %v, want numbers above 0", t.Name, x)
		}
		return float64(x)
	})
}
