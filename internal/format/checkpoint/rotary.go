package checkpoint

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// rotation is from "RoFormer" (Su et al., 2021). Element i of a head and element
// i of its second half are a point, which turns by its position times a frequency.
type rotation struct {
	depth int
	// cos and sin are [1, steps, 1, depth], and sin's first half is negated.
	cos, sin value
}

// maxDepth is far more than any head has, and bounds the table of frequencies.
const maxDepth = 1 << 14

func newRotation(d decoder, depth int) rotation {
	if depth%2 != 0 || depth > maxDepth {
		graph.Failf("head_dim is %d, want an even number up to %d", depth, maxDepth)
	}
	rates := ops.Filled(tensor.Float32, frequencies(d.config, depth, d.context), depth/2)
	angles := d.Mul(d.shaped(d.Cast(d.places, tensor.Float32), 1, 1), rates)
	cos, sin := d.Apply(ops.Cos, angles), d.Apply(ops.Sin, angles)
	return rotation{depth, d.Concat(3, cos, cos), d.Concat(3, d.Apply(ops.Neg, sin), sin)}
}

func (r rotation) apply(d decoder, x value, heads int) value {
	x = d.shaped(x, heads, r.depth)
	halves := d.split(x, 3, r.depth/2, r.depth/2)
	return d.Add(d.Mul(x, r.cos), d.Mul(d.Concat(3, halves[1], halves[0]), r.sin))
}

// frequencies returns θ^(-2i/depth) in radians a position, slowed as the config says.
func frequencies(c config, depth, context int) []float64 {
	key := "rope_parameters" // since transformers 5
	if len(setting[config](c, "rope_scaling", nil)) > 0 {
		key = "rope_scaling"
	}
	rope := setting[config](c, key, nil)
	if rope.has("full_attention") { // parameters for each type of layer
		c.refuse(key)
	}
	only(c, "rope_interleaved", false)
	only(c, "partial_rotary_factor", 1.0)
	only(rope, "partial_rotary_factor", 1.0)
	theta, factor := rope.number("rope_theta", c.number("rope_theta", 10000)), rope.number("factor", 1)
	if theta == 0 || factor == 0 {
		graph.Failf("rope_theta is %v and its factor %v, want more than 0", theta, factor)
	}
	rates := make([]float64, depth/2)
	for i := range rates {
		// Far positions magnify the last bit, so this rounds where transformers does.
		rate := float64(1 / float32(math.Pow(theta, float64(float32(2*i)/float32(depth)))))
		switch kind := rope.text("rope_type", rope.text("type", "default")); kind {
		case "default":
		case "linear":
			rate /= factor
		case "llama3":
			// Waves that turned few times within the first context are slowed, and those that turned many are not.
			const original = "original_max_position_embeddings"
			turns := c.number(original, rope.number(original, float64(context))) * rate / (2 * math.Pi)
			few, many := rope.number("low_freq_factor", 1), rope.number("high_freq_factor", 4)
			kept := min(max((turns-few)/(many-few), 0), 1)
			rate *= kept + (1-kept)/factor
		default:
			c.refusef("the setting %s has the rope_type %.60q, which is not default, linear or llama3", key, kind)
		}
		rates[i] = rate
	}
	return rates
}
