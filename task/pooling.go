package task

import (
	"context"
	"math"
	"slices"
)

// pooling fills dst from the states of a text's tokens, which are rows of
// len(dst). It leaves out some first ones, which may be all. dst starts as zeros.
type pooling func(dst, states []float32, skipped int)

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
func (s *settingsReader) pooling(file string, required bool) (modes []pooling, skipsPrompt bool) {
	var config map[string]any
	s.read(file, &config, required)
	if config == nil {
		return nil, false
	}
	return s.poolingModes(file, config), config["include_prompt"] == false
}

func (s *settingsReader) poolingModes(file string, config map[string]any) []pooling {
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

func poolMean(dst, states []float32, skipped int) {
	weigh(dst, states, skipped, func(_, n float64) float64 { return 1 / n })
}

func poolMeanSqrtLength(dst, states []float32, skipped int) {
	weigh(dst, states, skipped, func(_, n float64) float64 { return 1 / math.Sqrt(n) })
}

// poolWeightedMean weighs each token by its position, which the skipped ones count towards.
func poolWeightedMean(dst, states []float32, skipped int) {
	first := float64(skipped + 1)
	weigh(dst, states, skipped, func(i, n float64) float64 { return (first + i) / (n * (first + (n-1)/2)) })
}

// poolFirst takes the very first token if all are skipped, as sentence-transformers does.
func poolFirst(dst, states []float32, skipped int) {
	copy(dst, states)
	copy(dst, states[skipped*len(dst):])
}

func poolLast(dst, states []float32, skipped int) {
	copy(dst, states[max(skipped*len(dst), len(states)-len(dst)):])
}

func poolMax(dst, states []float32, skipped int) {
	states = states[skipped*len(dst):]
	copy(dst, states)
	for ; len(states) > 0; states = states[len(dst):] {
		for j, x := range states[:len(dst)] {
			dst[j] = max(dst[j], x)
		}
	}
}

// weigh sums the rows that are not skipped, with a weight for the i-th of those n.
func weigh(dst, states []float32, skipped int, weight func(i, n float64) float64) {
	states = states[skipped*len(dst):]
	n := len(states) / len(dst)
	for i := range n {
		w := float32(weight(float64(i), float64(n)))
		for j, x := range states[i*len(dst):][:len(dst)] {
			dst[j] += w * x
		}
	}
}

// pool makes a text's vector from its tokens' states, of which there may be none.
func (r *recipe) pool(states []float32, width, skipped int) []float32 {
	vector := make([]float32, width*len(r.pooling))
	for i, pool := range r.pooling {
		pool(vector[i*width:][:width], states, min(skipped, len(states)/width))
	}
	return vector
}

// finish applies all that follows the pooling.
func (r *recipe) finish(ctx context.Context, vectors [][]float32) error {
	for _, d := range r.dense {
		if err := d.project(ctx, vectors); err != nil {
			return err
		}
	}
	if r.normalize {
		normalizeAll(vectors)
	}
	for i, vector := range vectors {
		if r.kept < len(vector) {
			vectors[i] = slices.Clone(vector[:r.kept]) // so that the rest is freed
		}
	}
	if r.renormalize {
		normalizeAll(vectors)
	}
	return nil
}

func normalizeAll(vectors [][]float32) {
	for _, vector := range vectors {
		normalize(vector)
	}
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
