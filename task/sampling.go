package task

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// Sampling says how tokens are chosen, and when to stop. The zero value takes
// the likeliest token each time, until the model ends the text or its context is
// full; [Generator.Sampling] gives the model's own settings. The steps apply in
// the order of the fields, as in transformers.
type Sampling struct {
	// Constraint, if set, is the form that the answer must have. While a text is held to that, or to the form
	// of a call, NoRepeatNgram, Banned and MinTokens do not apply. Nor does Stop.
	Constraint *Constraint
	// LogitBias is added to the logits of the tokens that it has by their ids, and is from -100 to 100.
	LogitBias map[int64]float64
	// RepetitionPenalty, above 1, weighs against the tokens of the prompt and
	// the text so far. 0 is the same as 1.
	RepetitionPenalty float64
	// FrequencyPenalty is taken from a token's logit for each time that it has been
	// generated, and PresencePenalty once if it has. They are from -2 to 2, as in OpenAI's API.
	FrequencyPenalty, PresencePenalty float64
	// NoRepeatNgram keeps any run of that many tokens from coming twice; 0 allows all.
	NoRepeatNgram int
	// Banned lists runs of token ids that the text may not complete.
	Banned [][]int64
	// MinTokens keeps the model from ending the text before it has that many new tokens.
	MinTokens int
	// Temperature divides the logits. At 0 the likeliest token is taken.
	Temperature float64
	// TopK keeps that many of the likeliest tokens; 0 keeps all.
	TopK int
	// TopP keeps the fewest tokens whose probabilities reach it; 0 keeps all.
	TopP float64
	// MinP keeps the tokens that have at least that share of the likeliest one's probability.
	MinP float64
	// Seed makes the draws repeatable. With nil they differ each time.
	Seed *int64
	// MaxTokens limits the number of new tokens; 0 is no limit.
	MaxTokens int
	// MaxLength limits the prompt and the new tokens together; 0 is the model's context.
	// For an encoder-decoder, it counts the decoder's start token in place of the prompt.
	MaxLength int
	// Stop ends the text before the first of these strings that appears in it.
	Stop []string
	// Logprobs gives each token its probability, and those of the TopLogprobs likeliest, which are up to 20.
	Logprobs    bool
	TopLogprobs int
	// Beams, above 1, has an encoder-decoder search for the likeliest text with that many beams, up to 64. It
	// needs a Temperature of 0. A text with a Constraint has one beam, and Stop cuts the text that the search finds.
	Beams int
	// LengthPenalty ranks a search's finished texts: each one's log-probability is divided by its length to this power.
	LengthPenalty float64
	// BeamStop says when a search ends.
	BeamStop BeamStop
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
	case !within(s.MinP, 1):
		return fmt.Errorf("a min-p of %v: want 0 to 1", s.MinP)
	case min(s.MaxTokens, s.MinTokens, s.MaxLength) < 0:
		return fmt.Errorf("a limit of %d tokens: want 0 or more", min(s.MaxTokens, s.MinTokens, s.MaxLength))
	case s.NoRepeatNgram < 0:
		return fmt.Errorf("n-grams of %d tokens: want 0 or more", s.NoRepeatNgram)
	case slices.ContainsFunc(s.Banned, func(ids []int64) bool { return len(ids) == 0 || slices.Min(ids) < 0 }):
		return fmt.Errorf("the banned tokens %.80s: want lists of ids that are not empty or negative",
			fmt.Sprint(s.Banned))
	case slices.Contains(s.Stop, ""):
		return errors.New("a stop string is empty")
	case !within(math.Abs(s.FrequencyPenalty), 2):
		return fmt.Errorf("a frequency penalty of %v: want -2 to 2", s.FrequencyPenalty)
	case !within(math.Abs(s.PresencePenalty), 2):
		return fmt.Errorf("a presence penalty of %v: want -2 to 2", s.PresencePenalty)
	case s.TopLogprobs < 0 || s.TopLogprobs > maxTopLogprobs || s.TopLogprobs > 0 && !s.Logprobs:
		return fmt.Errorf("%d top logprobs: want 0 to %d, and with logprobs on", s.TopLogprobs, maxTopLogprobs)
	case s.Constraint != nil && s.Constraint.grammar == nil:
		return errors.New("the constraint is empty: make it with NewSchema, NewPattern or NewChoices")
	}
	for id, bias := range s.LogitBias {
		if id < 0 || !within(math.Abs(bias), 100) {
			return fmt.Errorf("a logit bias of %v for the token %d: want -100 to 100, and an id from 0", bias, id)
		}
	}
	return s.validateBeams()
}

// logitsNeeded returns how many of the greatest decide a choice, or 0 if any of them might.
func (s Sampling) logitsNeeded() int {
	isPenalised := cmp.Or(s.RepetitionPenalty, 1) != 1 || s.FrequencyPenalty != 0 || s.PresencePenalty != 0
	isRestricted := s.NoRepeatNgram > 0 || len(s.Banned) > 0 || s.MinTokens > 0
	switch {
	case isPenalised || isRestricted || len(s.LogitBias) > 0 || s.Logprobs:
		return 0
	case s.Temperature == 0:
		return 1
	}
	return s.TopK
}
