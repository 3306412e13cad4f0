package task

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Sampling says how tokens are chosen, and when to stop. The zero value takes
// the likeliest token each time, until the model ends the text or its context is
// full. The steps apply in the order of the fields, as in transformers.
type Sampling struct {
	// RepetitionPenalty, above 1, weighs against the tokens of the prompt and
	// the text so far. 0 is the same as 1.
	RepetitionPenalty float64
	// Temperature divides the logits. At 0 the likeliest token is taken.
	Temperature float64
	// TopK keeps that many of the likeliest tokens; 0 keeps all.
	TopK int
	// TopP keeps the fewest tokens whose probabilities reach it; 0 keeps all.
	TopP float64
	// Seed makes the draws repeatable. With nil they differ each time.
	Seed *int64
	// MaxTokens limits the number of new tokens; 0 is no limit.
	MaxTokens int
	// Stop ends the text before the first of these strings that appears in it.
	Stop []string
}

// Validate reports a setting that is out of range.
func (s Sampling) Validate() error {
	within := func(x, most float64) bool { return 0 <= x && x <= most }
	switch {
	case !within(s.RepetitionPenalty, math.MaxFloat32):
		return fmt.Errorf("a repetition penalty of %v: want a positive number", s.RepetitionPenalty)
	case !within(s.Temperature, math.MaxFloat32):
		return fmt.Errorf("a temperature of %v: want 0 or more", s.Temperature)
	case s.TopK < 0:
		return fmt.Errorf("a top-k of %d: want 0 or more", s.TopK)
	case !within(s.TopP, 1):
		return fmt.Errorf("a top-p of %v: want 0 to 1", s.TopP)
	case s.MaxTokens < 0:
		return fmt.Errorf("a limit of %d tokens: want 0 or more", s.MaxTokens)
	case slices.Contains(s.Stop, ""):
		return errors.New("a stop string is empty")
	}
	return nil
}

// sampler chooses the tokens of one text.
type sampler struct {
	Sampling
	random     *rand.Rand
	seen       map[int64]bool
	candidates []candidate
}

type candidate struct {
	id     int64
	logit  float32
	weight float64 // in proportion to its probability
}

func newSampler(settings Sampling, prompt []int64) *sampler {
	seed := rand.Uint64()
	if settings.Seed != nil {
		seed = uint64(*settings.Seed)
	}
	s := &sampler{Sampling: settings, random: rand.New(rand.NewPCG(seed, 0)), seen: map[int64]bool{}}
	for _, id := range prompt {
		s.seen[id] = true
	}
	return s
}

// next chooses a token. It may change the logits.
func (s *sampler) next(logits []float32) (int64, error) {
	s.penalize(logits)
	best, top := 0, float32(math.Inf(-1))
	for id, logit := range logits {
		if !(logit <= top) {
			if best, top = id, logit; logit != logit {
				break
			}
		}
	}
	if top-top != 0 {
		return 0, fmt.Errorf("the model gave a logit of %v: its weights may be damaged", top)
	}
	id := int64(best)
	if s.Temperature > 0 {
		id = s.draw(s.nucleus(s.likeliest(logits), top))
	}
	s.seen[id] = true
	return id, nil
}

func (s *sampler) penalize(logits []float32) {
	if s.RepetitionPenalty == 0 {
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

func sortCandidates(list []candidate) []candidate {
	slices.SortFunc(list, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.logit, a.logit), cmp.Compare(a.id, b.id)) })
	return list
}

// likeliest applies TopK. It sorts only short lists, and raises the bar after each.
func (s *sampler) likeliest(logits []float32) []candidate {
	k := min(cmp.Or(s.TopK, len(logits)), len(logits))
	kept, bar := s.candidates[:0], float32(math.Inf(-1))
	for id, logit := range logits {
		if logit <= bar {
			continue
		}
		if kept = append(kept, candidate{id: int64(id), logit: logit}); len(kept) == 2*k {
			kept = sortCandidates(kept)[:k]
			bar = kept[k-1].logit
		}
	}
	if s.candidates = kept; len(kept) > k {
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
		if mass += c.weight; mass >= s.TopP*total {
			return list[:i+1], mass
		}
	}
	return list, mass
}

func (s *sampler) draw(list []candidate, mass float64) int64 {
	target, sum := s.random.Float64()*mass, 0.0
	for _, c := range list {
		if sum += c.weight; sum > target {
			return c.id
		}
	}
	return list[0].id
}
