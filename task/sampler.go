package task

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// sampler chooses the tokens of one text.
type sampler struct {
	Sampling
	random     *rand.Rand
	text       []int64       // the prompt, and the tokens chosen so far
	seen       map[int64]int // how often each has been generated; 0 for the prompt's
	prompted   int           // the prompt's length
	ends       []int64       // the tokens that MinTokens holds back
	candidates []candidate
}

type candidate struct {
	id     int64
	logit  float32
	weight float64 // in proportion to its probability
}

func newSampler(settings Sampling, prompt []int64, ends ...int64) *sampler {
	seed := rand.Uint64()
	if settings.Seed != nil {
		seed = uint64(*settings.Seed)
	}
	s := &sampler{Sampling: settings, random: rand.New(rand.NewPCG(seed, 0)), seen: map[int64]int{}}
	s.text = slices.Clone(prompt)
	s.prompted = len(prompt)
	s.ends = ends
	for _, id := range prompt {
		s.seen[id] = 0
	}
	return s
}

// weigh applies the biases and the penalties.
func (s *sampler) weigh(logits []float32) {
	for id, bias := range s.LogitBias {
		logits[id] += float32(bias)
	}
	s.penalize(logits)
	if s.FrequencyPenalty == 0 && s.PresencePenalty == 0 {
		return
	}
	for id, count := range s.seen {
		logits[id] -= float32(float64(count)*s.FrequencyPenalty + float64(min(count, 1))*s.PresencePenalty)
	}
}

// choose takes a token by logits that have been weighed.
func (s *sampler) choose(logits []float32) (int64, error) {
	best, top := argmax(logits)
	if !isFinite(top) {
		return 0, fmt.Errorf("the model gave a logit of %v: its weights may be damaged", top)
	}
	id := int64(best)
	if s.Temperature > 0 {
		list := s.likeliest(logits)
		list, mass := s.nucleus(list, top)
		list, mass = s.heavyEnough(list, mass)
		id = s.draw(list, mass)
	}
	return id, nil
}

// note adds a token to the text.
func (s *sampler) note(id int64) {
	s.seen[id]++
	s.text = append(s.text, id)
}

// argmax returns the first of the largest logits, or the first NaN.
func argmax(logits []float32) (best int, top float32) {
	top = float32(math.Inf(-1))
	for id, logit := range logits {
		if !(logit <= top) {
			best, top = id, logit
			if logit != logit {
				break
			}
		}
	}
	return best, top
}

func (s *sampler) penalize(logits []float32) {
	if s.RepetitionPenalty == 0 || s.RepetitionPenalty == 1 {
		return
	}
	for id := range s.seen {
		logit := float64(logits[id])
		if logit < 0 {
			logit *= s.RepetitionPenalty
		} else {
			logit /= s.RepetitionPenalty
		}
		logits[id] = float32(max(min(logit, math.MaxFloat32), -math.MaxFloat32))
	}
}

// forbid rules out the tokens that NoRepeatNgram, Banned and MinTokens do not allow next.
func (s *sampler) forbid(logits []float32) {
	ruleOutEnd := func(run []int64) {
		last := len(run) - 1
		if last <= len(s.text) && slices.Equal(run[:last], s.text[len(s.text)-last:]) {
			ruleOut(logits, run[last])
		}
	}
	for end := s.NoRepeatNgram; s.NoRepeatNgram > 0 && end <= len(s.text); end++ {
		ruleOutEnd(s.text[end-s.NoRepeatNgram : end])
	}
	for _, run := range s.Banned {
		ruleOutEnd(run)
	}
	if len(s.text)-s.prompted < s.MinTokens {
		ruleOut(logits, s.ends...)
	}
}

func ruleOut(logits []float32, ids ...int64) {
	for _, id := range ids {
		if 0 <= id && id < int64(len(logits)) {
			logits[id] = ruledOut
		}
	}
}

func sortCandidates(list []candidate) []candidate {
	slices.SortFunc(list, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.logit, a.logit), cmp.Compare(a.id, b.id))
	})
	return list
}

// likeliest applies TopK. It sorts only short lists, and raises the bar after each.
func (s *sampler) likeliest(logits []float32) []candidate {
	k := min(cmp.Or(s.TopK, len(logits)), len(logits))
	kept := s.candidates[:0]
	bar := float32(math.Inf(-1))
	for id, logit := range logits {
		if logit <= bar {
			continue
		}
		kept = append(kept, candidate{id: int64(id), logit: logit})
		if len(kept) == 2*k {
			kept = sortCandidates(kept)[:k]
			bar = kept[k-1].logit
		}
	}
	s.candidates = kept
	if len(kept) > k {
		return sortCandidates(kept)[:k]
	}
	return kept
}

// nucleus weighs the candidates, and applies TopP.
func (s *sampler) nucleus(list []candidate, top float32) (kept []candidate, mass float64) {
	var total float64
	for i, c := range list {
		list[i].weight = math.Exp((float64(c.logit) - float64(top)) / s.Temperature)
		total += list[i].weight
	}
	if s.TopP == 0 || s.TopP == 1 {
		return list, total
	}
	// All that are this light weigh less together than what is cut, so need no sorting.
	light := min((1-s.TopP)*total/float64(len(list)), 1)
	list = sortCandidates(slices.DeleteFunc(list, func(c candidate) bool { return c.weight < light }))
	for i, c := range list {
		mass += c.weight
		if mass >= s.TopP*total {
			return list[:i+1], mass
		}
	}
	return list, mass
}

// heavyEnough applies MinP. The likeliest token weighs 1.
func (s *sampler) heavyEnough(list []candidate, mass float64) ([]candidate, float64) {
	if s.MinP == 0 {
		return list, mass
	}
	list = slices.DeleteFunc(list, func(c candidate) bool { return c.weight < s.MinP })
	mass = 0
	for _, c := range list {
		mass += c.weight
	}
	return list, mass
}

func (s *sampler) draw(list []candidate, mass float64) int64 {
	target := s.random.Float64() * mass
	sum := 0.0
	for _, c := range list {
		sum += c.weight
		if sum > target {
			return c.id
		}
	}
	return list[0].id
}
