package task

import (
	"math"
	"slices"
)

// pooling fills dst from the states of a text's tokens, which are rows of
// len(dst). There is at least one, and dst starts as zeros.
type pooling func(dst, states []float32)

// poolingMode has the two names that sentence-transformers gives a pooling.
type poolingMode struct {
	name, flag string
	pool       pooling
}

// poolingModes are in the order in which the results of several flags are joined.
var poolingModes = []poolingMode{
	{"cls", "pooling_mode_cls_token", poolFirst},
	{"max", "pooling_mode_max_tokens", poolMax},
	{"mean", "pooling_mode_mean_tokens", poolMean},
	{"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", poolMeanSqrtLength},
	{"weightedmean", "pooling_mode_weightedmean_tokens", poolWeightedMean},
	{"lasttoken", "pooling_mode_lasttoken", poolLast},
}

// pooling reads both forms of a Pooling module's file: a list of modes, or the
// older flag for each.
func (s *settingsReader) pooling(file string, prompted, required bool) []pooling {
	var config map[string]any
	s.read(file, &config, required)
	if config == nil {
		return nil
	}
	if prompted && config["include_prompt"] == false {
		s.refusef("%s: include_prompt set to false is not supported with a default prompt", file)
	}
	names, isList := config["pooling_mode"].([]any)
	if name := config["pooling_mode"]; name != nil && !isList {
		names = []any{name}
	}
	var chosen []pooling
	for _, name := range names {
		at := slices.IndexFunc(poolingModes, func(m poolingMode) bool { return name == m.name })
		if at < 0 {
			s.refusef("%s: the pooling mode %v is not supported", file, name)
			return nil
		}
		chosen = append(chosen, poolingModes[at].pool)
	}
	for _, mode := range poolingModes {
		if names == nil && config[mode.flag] == true {
			chosen = append(chosen, mode.pool)
		}
	}
	if chosen == nil {
		return []pooling{poolMean}
	}
	return chosen
}

func poolMean(dst, states []float32) {
	weigh(dst, states, func(_, n float64) float64 { return 1 / n })
}

func poolMeanSqrtLength(dst, states []float32) {
	weigh(dst, states, func(_, n float64) float64 { return 1 / math.Sqrt(n) })
}

func poolWeightedMean(dst, states []float32) {
	weigh(dst, states, func(i, n float64) float64 { return (i + 1) / (n * (n + 1) / 2) })
}

func poolFirst(dst, states []float32) { copy(dst, states) }

func poolLast(dst, states []float32) { copy(dst, states[len(states)-len(dst):]) }

func poolMax(dst, states []float32) {
	copy(dst, states)
	for ; len(states) > 0; states = states[len(dst):] {
		for j, x := range states[:len(dst)] {
			dst[j] = max(dst[j], x)
		}
	}
}

// weigh sums the rows, with a weight for row i of n.
func weigh(dst, states []float32, weight func(i, n float64) float64) {
	n := len(states) / len(dst)
	for i := range n {
		w := float32(weight(float64(i), float64(n)))
		for j, x := range states[i*len(dst):][:len(dst)] {
			dst[j] += w * x
		}
	}
}

// vector makes a text's vector from its tokens' states.
func (r *recipe) vector(states []float32, width int) []float32 {
	vector := make([]float32, width*len(r.pooling))
	for i, pool := range r.pooling {
		pool(vector[i*width:][:width], states)
	}
	if r.normalize {
		normalize(vector)
	}
	return vector[:r.kept]
}

func normalize(vector []float32) {
	var squares float64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	length := max(math.Sqrt(squares), 1e-12) // PyTorch's floor
	for j, x := range vector {
		vector[j] = float32(float64(x) / length)
	}
}
