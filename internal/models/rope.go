package models

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
)

// rope is the frequencies of rotary positions, and how they are slowed for a longer context.
type rope struct {
	Type   string  `setting:"rope_type|type"`
	Theta  float64 `setting:"rope_theta"`
	Factor float64 `setting:"factor"`
	// For llama3: waves that turned at most FewTurns within the first context are
	// slowed, and those that turned at least ManyTurns are not.
	FirstContext float64 `setting:"original_max_position_embeddings"`
	FewTurns     float64 `setting:"low_freq_factor"`
	ManyTurns    float64 `setting:"high_freq_factor"`
	Share        float64 `setting:"partial_rotary_factor,fixed"`

	// divisors, if there are any, slow each frequency further.
	divisors []float64
}

// ropeDivisors names the tensor in which a GGUF file has Llama 3's scaling worked out, and the setting made of it.
const ropeDivisors = "rope_freqs.weight"

// readRope takes the theta and the context that the settings around those of the rope give.
func readRope(s settings, theta float64, context int) rope {
	key := "rope_parameters" // since transformers 5
	if len(lookUp[settings](s, "rope_scaling", nil)) > 0 {
		key = "rope_scaling"
	}
	parameters := lookUp[settings](s, key, nil)
	if parameters.has("full_attention") { // they differ for each type of layer
		s.refuse(key)
	}
	r := rope{Type: "default", Factor: 1, FewTurns: 1, ManyTurns: 4, Share: 1}
	r.Theta = theta
	r.FirstContext = float64(context)
	parameters.read(&r)

	outer := struct {
		FirstContext float64 `setting:"original_max_position_embeddings"`
		Share        float64 `setting:"partial_rotary_factor,fixed"`
		Interleaved  bool    `setting:"rope_interleaved,fixed"`
	}{FirstContext: r.FirstContext, Share: 1}
	s.read(&outer)
	r.FirstContext = outer.FirstContext
	r.divisors = lookUp[[]float64](s, ropeDivisors, nil)

	if r.Theta == 0 || r.Factor == 0 {
		graph.Failf("rope_theta is %v and its factor %v, want more than 0", r.Theta, r.Factor)
	}
	if !slices.Contains([]string{"default", "linear", "llama3"}, r.Type) {
		s.refusef("the setting %s has the rope_type %.60q, which is not default, linear or llama3", key, r.Type)
	}
	return r
}

// maxDepth is far more than any head has, and bounds the table of frequencies.
const maxDepth = 1 << 14

// frequencies returns θ^(-2i/depth) for each point of a head, in radians a position, and slowed.
func (r rope) frequencies(depth int) []float64 {
	if depth == 0 || depth%2 != 0 || depth > maxDepth {
		graph.Failf("head_dim is %d, want an even number up to %d", depth, maxDepth)
	}
	rates := make([]float64, depth/2)
	for i := range rates {
		// Far positions magnify the last bit, so this rounds where transformers does.
		exponent := float32(2*i) / float32(depth)
		rates[i] = r.slowed(float64(1 / float32(math.Pow(r.Theta, float64(exponent)))))
		if i < len(r.divisors) {
			rates[i] /= r.divisors[i]
		}
	}
	return rates
}

func (r rope) slowed(rate float64) float64 {
	switch r.Type {
	case "linear":
		return rate / r.Factor
	case "llama3":
		turns := r.FirstContext * rate / (2 * math.Pi)
		kept := min(max((turns-r.FewTurns)/(r.ManyTurns-r.FewTurns), 0), 1)
		return rate * (kept + (1-kept)/r.Factor)
	}
	return rate
}
