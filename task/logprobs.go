package task

import (
	"math"
	"slices"

	"github.com/skiff/skiff/tokenizer"
)

// Logprob is a token, and the logarithm of the probability that the model gave it. That is
// before penalties, constraints and temperature.
type Logprob struct {
	ID int64
	// Bytes are the token's, which may be part of a character. A special token has its name.
	Bytes []byte
	Value float64
}

// Logprobs are those of a token that was chosen, and of the likeliest in its place, the best first.
type Logprobs struct {
	Logprob
	Top []Logprob
}

// maxTopLogprobs is OpenAI's limit.
const maxTopLogprobs = 20

// logprobs takes the model's own logits.
func (r *generation) logprobs(logits []float32, chosen int64) *Logprobs {
	_, top := argmax(logits)
	total := 0.0
	for _, logit := range logits {
		total += math.Exp(float64(logit - top))
	}
	describe := func(id int64) Logprob {
		spelling := slices.Clone(r.reply.spellings.of(id))
		if spelling == nil {
			name, _ := r.tokenizer.Decode([]int64{id}, tokenizer.DecodeOptions{KeepSpecialTokens: true})
			spelling = []byte(name)
		}
		return Logprob{ID: id, Bytes: spelling, Value: float64(logits[id]-top) - math.Log(total)}
	}
	result := &Logprobs{Logprob: describe(chosen)}
	if r.sampler.TopLogprobs == 0 {
		return result
	}
	ranking := sampler{Sampling: Sampling{TopK: r.sampler.TopLogprobs}}
	for _, c := range sortCandidates(ranking.likeliest(logits)) {
		result.Top = append(result.Top, describe(c.id))
	}
	return result
}
