package task

import (
	"context"
	"math"
	"slices"
)

// pooling is a way to make one vector of the states of a text's tokens, by its name in sentence-transformers.
type pooling string

const (
	poolFirst          pooling = "cls"
	poolMax            pooling = "max"
	poolMean           pooling = "mean"
	poolMeanSqrtLength pooling = "mean_sqrt_len_tokens"
	poolWeightedMean   pooling = "weightedmean"
	poolLast           pooling = "lasttoken"
)

// poolingMode has a pooling, and the flag that older files choose it by.
type poolingMode struct {
	pool pooling
	flag string
}

// poolingModes are in the order in which the results of several flags are joined.
var poolingModes = []poolingMode{
	{poolFirst, "pooling_mode_cls_token"},
	{poolMax, "pooling_mode_max_tokens"},
	{poolMean, "pooling_mode_mean_tokens"},
	{poolMeanSqrtLength, "pooling_mode_mean_sqrt_len_tokens"},
	{poolWeightedMean, "pooling_mode_weightedmean_tokens"},
	{poolLast, "pooling_mode_lasttoken"},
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
		at := slices.IndexFunc(poolingModes, func(m poolingMode) bool { return name == string(m.pool) })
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

// apply fills dst from the states of a text's tokens, which are rows of
// len(dst). It leaves out some first ones, which may be all. dst starts as zeros.
func (p pooling) apply(dst, states []float32, skipped int) {
	switch p {
	case poolMean:
		weigh(dst, states, skipped, func(_, n float64) float64 { return 1 / n })
	case poolMeanSqrtLength:
		weigh(dst, states, skipped, func(_, n float64) float64 { return 1 / math.Sqrt(n) })
	case poolWeightedMean: // by position, which the skipped tokens count towards
		first := float64(skipped + 1)
		weigh(dst, states, skipped, func(i, n float64) float64 { return (first + i) / (n * (first + (n-1)/2)) })
	case poolFirst: // the very first token if all are skipped, as in sentence-transformers
		copy(dst, states)
		copy(dst, states[skipped*len(dst):])
	case poolLast:
		copy(dst, states[max(skipped*len(dst), len(states)-len(dst)):])
	case poolMax:
		largest(dst, states[skipped*len(dst):])
	}
}

func largest(dst, states []float32) {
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
		pool.apply(vector[i*width:][:width], states, min(skipped, len(states)/width))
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
