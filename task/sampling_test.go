package task

import (
	"math"
	"slices"
	"testing"
)

func TestSamplerFrequencies(t *testing.T) {
	const draws = 20000
	// Token 0 is in the prompt. The probabilities are in proportion to these.
	weights := []float64{16, 1, 4, 0, 9, 2}
	for name, test := range map[string]struct {
		sampling Sampling
		want     []float64
	}{
		"greedy":                {Sampling{TopK: 3}, []float64{1, 0, 0, 0, 0, 0}},
		"as they are":           {Sampling{Temperature: 1, TopK: math.MaxInt, TopP: 1}, weights},
		"hot":                   {Sampling{Temperature: 2}, []float64{4, 1, 2, 0, 3, math.Sqrt2}},
		"nearly frozen":         {Sampling{Temperature: 1e-300}, []float64{1, 0, 0, 0, 0, 0}},
		"top-k":                 {Sampling{Temperature: 1, TopK: 2}, []float64{16, 0, 0, 0, 9, 0}},
		"top-p":                 {Sampling{Temperature: 1, TopP: 0.8}, []float64{16, 0, 4, 0, 9, 0}},
		"top-p of what k keeps": {Sampling{Temperature: 1, TopK: 3, TopP: 0.8}, []float64{16, 0, 0, 0, 9, 0}},
		"the least top-p":       {Sampling{Temperature: 1, TopP: 1e-300}, []float64{1, 0, 0, 0, 0, 0}},
		"min-p":                 {Sampling{Temperature: 1, MinP: 0.2}, []float64{16, 0, 4, 0, 9, 0}},
		"min-p when hot":        {Sampling{Temperature: 2, MinP: 0.3}, []float64{4, 0, 2, 0, 3, math.Sqrt2}},
		"banned": {Sampling{Temperature: 1, Banned: [][]int64{{4}, {0, 2}, {1, 5}}},
			[]float64{16, 1, 0, 0, 0, 2}},
		"no pair twice": {Sampling{Temperature: 1, NoRepeatNgram: 2}, []float64{0, 1, 4, 0, 9, 2}},
		"penalised":     {Sampling{Temperature: 1, RepetitionPenalty: 2}, []float64{4, 1, 4, 0, 9, 2}},
	} {
		counts, total := make([]float64, len(weights)), 0.0
		for seed := range int64(draws) {
			logits := make([]float32, len(weights))
			for i, w := range weights {
				logits[i] = float32(math.Log(w))
			}
			test.sampling.Seed = &seed
			id, err := newSampler(test.sampling, []int64{0, 0}).next(logits)
			if err != nil {
				t.Fatal(err)
			}
			counts[id]++
		}
		for _, w := range test.want {
			total += w
		}
		for id, w := range test.want {
			if p := w / total; math.Abs(counts[id]-p*draws) > 4*math.Sqrt(draws*p*(1-p)) {
				t.Errorf("%s: token %d came %v times, want about %.0f", name, id, counts[id], p*draws)
			}
		}
	}
}

func TestPenaltyCountsNewTokensAndNegativeLogits(t *testing.T) {
	s := newSampler(Sampling{RepetitionPenalty: 3}, nil)
	var got []int64
	for range 3 {
		id, _ := s.next([]float32{-1, -2, -4})
		got = append(got, id)
	}
	if !slices.Equal(got, []int64{0, 1, 0}) {
		t.Errorf("got %v", got)
	}
}

func TestSamplerRefusesDamagedLogits(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for _, logits := range [][]float32{{1, nan, 2}, {inf, 0}, {-inf, -inf}} {
		if id, err := newSampler(Sampling{Temperature: 1}, nil).next(logits); err == nil {
			t.Errorf("%v gives %d", logits, id)
		}
	}
}

// next is what a generation does with no constraint.
func (s *sampler) next(logits []float32) (int64, error) {
	s.weigh(logits)
	s.forbid(logits)
	id, err := s.choose(logits)
	s.note(id)
	return id, err
}

func TestBiasesAndPenaltiesAreOpenAIs(t *testing.T) {
	sampling := Sampling{FrequencyPenalty: 0.5, PresencePenalty: 0.25, LogitBias: map[int64]float64{3: -4}}
	s := newSampler(sampling, []int64{0})
	for _, id := range []int64{1, 2, 2, 2} {
		s.note(id)
	}
	logits := []float32{1, 1, 1, 1}
	s.weigh(logits)
	if want := []float32{1, 1 - 0.5 - 0.25, 1 - 3*0.5 - 0.25, 1 - 4}; !slices.Equal(logits, want) {
		t.Errorf("got %v, want %v", logits, want)
	}
}
