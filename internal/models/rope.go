package models

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
)

// rope is the frequencies of rotary positions, and how they are slowed for a longer context.
type rope struct {
	Type   string  `setting:"rope_type|type"`
	Theta  float64 `setting:"rope_theta"`
	Factor float64 `setting:"factor"`
	// Share is how much of each head turns.
	Share        float64 `setting:"partial_rotary_factor"`
	FirstContext float64 `setting:"original_max_position_embeddings"`
	// For llama3 and YaRN: waves that turned at most FewTurns within the first context are
	// slowed, and those that turned at least ManyTurns are not.
	FewTurns  float64 `setting:"low_freq_factor|beta_slow"`
	ManyTurns float64 `setting:"high_freq_factor|beta_fast"`
	// Rounds has YaRN's ramp between those begin and end at whole points.
	Rounds bool `setting:"truncate"`
	// For LongRoPE: what divides each frequency, in a text that fits the first context and in one that does not.
	ShortFactors []float64 `setting:"short_factor"`
	LongFactors  []float64 `setting:"long_factor"`

	// amplitude multiplies the cosines and the sines, to keep attention sharp over more keys.
	amplitude float64
	// divisors, if there are any, slow each frequency further.
	divisors []float64
}

var ropeTypes = []string{"default", "linear", "llama3", "yarn", "longrope"}

// ropeDivisors names the tensor in which a GGUF file has Llama 3's scaling worked out, and the setting made of it.
const ropeDivisors = "rope_freqs.weight"

// ropeKey returns the name of the setting that holds the rope's own.
func (s settings) ropeKey() string {
	if len(lookUp[settings](s, "rope_scaling", nil)) > 0 {
		return "rope_scaling"
	}
	return "rope_parameters" // since transformers 5
}

// readRope is [readPartialRope] for an architecture that turns all of each head.
func readRope(s settings, theta float64, context int) rope {
	r := readPartialRope(s, theta, context, 1)
	if r.Share != 1 {
		s.refusef("the setting partial_rotary_factor = %v is not supported", r.Share)
	}
	return r
}

// readPartialRope takes the theta, the context and the share that the settings around those of the rope give.
func readPartialRope(s settings, theta float64, context int, share float64) rope {
	parameters := lookUp[settings](s, s.ropeKey(), nil)
	if parameters.has(fullAttention) || parameters.has(slidingAttention) { // they differ for each type of layer
		s.refuse(s.ropeKey())
	}
	if lookUp(s, "rope_interleaved", false) {
		s.refuse("rope_interleaved")
	}
	r := rope{Type: "default", Factor: 1, FewTurns: 1, ManyTurns: 4, Rounds: true, amplitude: 1}
	r.Theta = theta
	r.Share = lookUp(s, "partial_rotary_factor", share)
	r.FirstContext = float64(context)
	parameters.read(&r)
	r.FirstContext = lookUp(s, "original_max_position_embeddings", r.FirstContext)
	r.divisors = lookUp[[]float64](s, ropeDivisors, nil)

	switch {
	case !slices.Contains(ropeTypes, r.Type):
		s.refusef("the setting %s has the rope_type %.60q, which is not one of %s",
			s.ropeKey(), r.Type, strings.Join(ropeTypes, ", "))
	case r.Theta == 0 || r.Factor == 0:
		graph.Failf("rope_theta is %v and its factor %v, want more than 0", r.Theta, r.Factor)
	case r.Share <= 0 || r.Share > 1:
		graph.Failf("partial_rotary_factor is %v, want more than 0 and at most 1", r.Share)
	case r.Type == "yarn" || r.Type == "longrope":
		r.readStretch(parameters, context)
	}
	return r
}

// readStretch reads what YaRN (Peng et al., 2023) and LongRoPE (Ding et al., 2024) have beyond the other types.
func (r *rope) readStretch(parameters settings, context int) {
	if r.FirstContext < 2 || r.FirstContext > maxSize {
		graph.Failf("original_max_position_embeddings is %v, want 2 to %d", r.FirstContext, maxSize)
	}
	r.Factor = lookUp(parameters, "factor", float64(context)/r.FirstContext)
	r.FewTurns = cmp.Or(lookUp(parameters, "beta_slow", 0.0), 1)
	r.ManyTurns = cmp.Or(lookUp(parameters, "beta_fast", 0.0), 32)
	if r.Type == "yarn" && (r.Theta == 1 || min(r.FewTurns, r.ManyTurns) < 0) {
		graph.Failf("YaRN needs a rope_theta other than 1, and a beta_slow and a beta_fast above 0")
	}

	stretch := math.Log(max(r.Factor, 1))
	weight, divisorWeight := lookUp(parameters, "mscale", 0.0), lookUp(parameters, "mscale_all_dim", 0.0)
	switch {
	case r.Type == "longrope":
		r.amplitude = math.Sqrt(1 + stretch/math.Log(r.FirstContext))
	case weight > 0 && divisorWeight > 0:
		r.amplitude = (1 + 0.1*weight*stretch) / (1 + 0.1*divisorWeight*stretch)
	default:
		r.amplitude = 1 + 0.1*stretch
	}
	r.amplitude = lookUp(parameters, "attention_factor", r.amplitude)
}

// shortContext returns the most tokens of a text that LongRoPE's short factors serve, or 0 for another type.
func (r rope) shortContext() int {
	if r.Type != "longrope" {
		return 0
	}
	return int(r.FirstContext)
}

// rotation returns that of a batch's tokens, for heads of some depth.
func (r rope) rotation(m module, b layers.Batch, depth int) layers.Rotation {
	rates := r.frequencies(depth)
	if r.Type != "longrope" {
		return m.Rotation(b.Positions(), rates).Amplified(m, r.amplitude)
	}
	short := m.Rotation(b.Positions(), divideEach(rates, r.ShortFactors, "short_factor"))
	long := m.Rotation(b.Positions(), divideEach(rates, r.LongFactors, "long_factor"))
	return m.ChooseRotation(b.InLongerText(m, r.shortContext()), long, short).Amplified(m, r.amplitude)
}

func divideEach(rates, factors []float64, key string) []float64 {
	if len(factors) != len(rates) || slices.Min(factors) <= 0 {
		graph.Failf("%s has %d numbers, want %d that are above 0", key, len(factors), len(rates))
	}
	divided := make([]float64, len(rates))
	for i, rate := range rates {
		divided[i] = rate / factors[i]
	}
	return divided
}

// maxDepth is far more than any head has, and bounds the table of frequencies.
const maxDepth = 1 << 14

// frequencies returns θ^(-2i/depth) for each point of the part of a head that turns, in radians a position, and
// slowed. YaRN and LongRoPE need more than these, which [rope.rotation] adds.
func (r rope) frequencies(headDepth int) []float64 {
	depth := int(float64(headDepth) * r.Share)
	if depth == 0 || depth%2 != 0 || headDepth > maxDepth {
		graph.Failf("head_dim is %d, of which %d turn: want an even number up to %d", headDepth, depth, maxDepth)
	}
	rates := make([]float64, depth/2)
	for i := range rates {
		// Far positions magnify the last bit, so this rounds where transformers does.
		exponent := float32(2*i) / float32(depth)
		rate := float64(1 / float32(math.Pow(r.Theta, float64(exponent))))
		kept := r.kept(rate, i, depth)
		rates[i] = rate * (kept + (1-kept)/r.Factor)
		if i < len(r.divisors) {
			rates[i] /= r.divisors[i]
		}
	}
	return rates
}

// kept returns how far a point keeps its rate, from 0 for one that the whole factor slows to 1.
func (r rope) kept(rate float64, point, depth int) float64 {
	switch r.Type {
	case "linear":
		return 0
	case "llama3":
		turns := r.FirstContext * rate / (2 * math.Pi)
		return ramp(turns, r.FewTurns, r.ManyTurns)
	case "yarn":
		first, last := r.pointWithTurns(r.ManyTurns, depth), r.pointWithTurns(r.FewTurns, depth)
		if r.Rounds {
			first, last = math.Floor(first), math.Ceil(last)
		}
		return 1 - ramp(float64(point), max(first, 0), min(last, float64(depth-1)))
	}
	return 1
}

// pointWithTurns returns where in a head a wave turns so many times within the first context.
func (r rope) pointWithTurns(turns float64, depth int) float64 {
	return float64(depth) / 2 * math.Log(r.FirstContext/(2*math.Pi*turns)) / math.Log(r.Theta)
}

// ramp goes from 0 to 1 as x goes from start to end. Where those are equal, it is a step just past them.
func ramp(x, start, end float64) float64 {
	return min(max((x-start)/cmp.Or(end-start, 0.001), 0), 1)
}
