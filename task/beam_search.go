package task

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/generate"
)

// BeamStop says when a beam search ends, once it has as many finished texts as beams.
type BeamStop int

const (
	// StopWhenUnlikely ends it when the best unfinished text, at its present length, scores below all of those.
	// It is transformers' early_stopping=False.
	StopWhenUnlikely BeamStop = iota
	// StopEarly ends it at once, as early_stopping=True does.
	StopEarly
	// StopWhenSure ends it when no text could beat one of those at any length, as early_stopping="never" does.
	StopWhenSure
)

// earlyStopping is a BeamStop as a generation config spells it.
type earlyStopping BeamStop

func (e *earlyStopping) UnmarshalJSON(data []byte) error {
	var stated any
	if err := json.Unmarshal(data, &stated); err != nil {
		return err
	}
	switch stated {
	case nil, false:
		*e = earlyStopping(StopWhenUnlikely)
	case true:
		*e = earlyStopping(StopEarly)
	case "never":
		*e = earlyStopping(StopWhenSure)
	default:
		return fmt.Errorf(`early_stopping is %.60s, want true, false or "never"`, data)
	}
	return nil
}

// maxLengthPenalty keeps any length, to that power, within a float64.
const maxLengthPenalty = 32

func (s Sampling) validateBeams() error {
	switch {
	case s.Beams < 0 || s.Beams > generate.MaxBeams:
		return fmt.Errorf("%d beams: want 0 to %d", s.Beams, generate.MaxBeams)
	case s.Beams > 1 && s.Temperature > 0:
		return fmt.Errorf("%d beams with sampling: want one beam, or a temperature of 0", s.Beams)
	case !(math.Abs(s.LengthPenalty) <= maxLengthPenalty):
		return fmt.Errorf("a length penalty of %v: want %d to %d", s.LengthPenalty, -maxLengthPenalty, maxLengthPenalty)
	case s.BeamStop < StopWhenUnlikely || s.BeamStop > StopWhenSure:
		return fmt.Errorf("the unknown beam stop %d", s.BeamStop)
	}
	return nil
}

// hypothesis is a text in a beam search.
type hypothesis struct {
	tokens []Token
	// sum is that of the tokens' log-probabilities, and score what a finished text is ranked by.
	sum     float32
	score   float64
	sampler *sampler // knows its tokens, for the penalties
}

// extension is a beam with one more token.
type extension struct {
	parent int
	id     int64
	sum    float32
}

// beamSearch keeps the likeliest texts at each length, as transformers does.
type beamSearch struct {
	*generation
	running, finished []hypothesis // the best first
	scores            []float32    // of what could follow one beam
}

func newBeamSearch(r *generation) *beamSearch {
	return &beamSearch{generation: r, running: []hypothesis{{sampler: r.sampler.clone()}}}
}

// step gives no tokens until the last, since only then is it known which text is the best.
func (b *beamSearch) step(
	predictions []generate.Prediction, p generate.Progress,
) (step generate.Step[[]Token], err error) {
	b.longest = p.Longest
	length := len(b.running[0].tokens) + 1
	extensions, err := b.likeliest(predictions, length)
	if err != nil {
		return step, err
	}
	var running []hypothesis
	for rank, e := range extensions {
		ends := slices.Contains(b.ends, e.id) || b.isFull(length)
		switch {
		case ends && rank < b.sampler.Beams:
			b.finish(b.extended(e, predictions))
		case !ends && len(running) < b.sampler.Beams:
			running = append(running, b.extended(e, predictions))
			step.Branches = append(step.Branches, generate.Branch{Parent: e.parent, IDs: []int64{e.id}})
		}
	}
	b.running = running
	if !b.isOver() {
		return step, nil
	}
	tokens, err := b.best()
	return generate.Step[[]Token]{Value: tokens}, err
}

// likeliest returns the best extensions to some length, and enough that a full set of beams goes on if some end.
func (b *beamSearch) likeliest(predictions []generate.Prediction, length int) (all []extension, err error) {
	kept := max(2, 1+len(b.ends)) * b.sampler.Beams
	ranking := sampler{Sampling: Sampling{TopK: kept}}
	for parent, h := range b.running {
		p := predictions[parent]
		if !isFinite(p.Normaliser) {
			return nil, fmt.Errorf("the model gave a logit of %v: its weights may be damaged", p.Normaliser)
		}
		b.scores = append(b.scores[:0], p.Logits...)
		for id := range b.scores {
			b.scores[id] -= p.Normaliser
		}
		h.sampler.weigh(b.scores)
		h.sampler.forbid(b.scores)
		b.config.force(b.scores, length-1, b.isFull(length))
		for _, c := range sortCandidates(ranking.likeliest(b.scores)) {
			all = append(all, extension{parent: parent, id: c.id, sum: h.sum + c.logit})
		}
	}
	slices.SortStableFunc(all, func(x, y extension) int { return cmp.Compare(y.sum, x.sum) })
	return all[:min(kept, len(all))], nil
}

func (b *beamSearch) extended(e extension, predictions []generate.Prediction) hypothesis {
	parent := b.running[e.parent]
	token := Token{ID: e.id}
	if b.sampler.Logprobs {
		token.Logprobs = b.logprobs(predictions[e.parent].Logits, e.id)
	}
	h := hypothesis{tokens: append(slices.Clip(parent.tokens), token), sum: e.sum, sampler: parent.sampler.clone()}
	h.sampler.note(e.id)
	return h
}

func (b *beamSearch) scoreAt(h hypothesis, length int) float64 {
	return float64(h.sum) / math.Pow(float64(length), b.sampler.LengthPenalty)
}

func (b *beamSearch) finish(h hypothesis) {
	h.score = b.scoreAt(h, len(h.tokens))
	b.finished = append(b.finished, h)
	slices.SortStableFunc(b.finished, func(x, y hypothesis) int { return cmp.Compare(y.score, x.score) })
	b.finished = b.finished[:min(len(b.finished), b.sampler.Beams)]
}

func (b *beamSearch) isOver() bool {
	switch {
	case len(b.running) == 0:
		return true
	case len(b.finished) < b.sampler.Beams:
		return false
	case b.sampler.BeamStop == StopEarly:
		return true
	}
	best, worst := b.running[0], b.finished[len(b.finished)-1]
	length := len(best.tokens)
	if b.sampler.BeamStop == StopWhenSure && b.sampler.LengthPenalty > 0 {
		length = b.longest - b.started // where its score would be the highest
	}
	return b.scoreAt(best, length) <= worst.score
}

// best returns the tokens of the best text, up to any stop string in it.
func (b *beamSearch) best() ([]Token, error) {
	if len(b.finished) == 0 {
		return nil, errors.New("the settings rule out every token with which the text could go on")
	}
	tokens := b.finished[0].tokens
	for i := range tokens {
		if err := b.add(&tokens[i]); err != nil || tokens[i].Finish != "" {
			return tokens[:i+1], err
		}
	}
	return tokens, nil
}

// clone returns a sampler whose text can go another way. It makes no draws.
func (s *sampler) clone() *sampler {
	return &sampler{
		Sampling: s.Sampling, text: slices.Clone(s.text), seen: maps.Clone(s.seen), prompted: s.prompted, ends: s.ends,
	}
}
