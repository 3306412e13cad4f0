package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/generate"
)

// framing is the tokens with which an encoder-decoder's generation config has every text begin and end.
type framing struct {
	DecoderStart *int64           `json:"decoder_start_token_id"`
	ForcedFirst  *int64           `json:"forced_bos_token_id"`
	ForcedLast   oneOrMore[int64] `json:"forced_eos_token_id"`
}

func (g *Generator) loadEncoderDecoder(source *engine.Source, config exec.Config) (err error) {
	g.encoderDecoder, err = generate.LoadEncoderDecoder(source, config)
	if err != nil {
		return err
	}
	g.model = g.encoderDecoder
	g.template = nil // its reply would not go on from the prompt, as a template takes for granted
	if err := g.config.settleFraming(g.model.Vocabulary()); err != nil {
		g.model.Close()
		return err
	}
	return nil
}

// applyToEncoderDecoder adds the settings that only those have. Their lengths count the start token, not the prompt.
func (c *generationConfig) applyToEncoderDecoder(s *Sampling, given Overrides) {
	if given.MinTokens == nil && c.MinTokens == nil {
		s.MinTokens = max(c.MinLength-1, 0)
	}
	if s.MaxLength > 1 {
		s.MaxTokens, s.MaxLength = s.MaxLength-1, 0
	}
	s.LengthPenalty = first(c.LengthPenalty, new(1.0))
	s.BeamStop = BeamStop(c.EarlyStopping)
	if given.Beams == nil && s.Temperature == 0 { // a user who asks for sampling gets one beam
		s.Beams = c.Beams
	}
}

// adjustForEncoderDecoder changes a list of the settings that are not applied.
func (c *generationConfig) adjustForEncoderDecoder(unapplied map[string]any, s Sampling, given Overrides) {
	delete(unapplied, "min_length")
	delete(unapplied, "forced_bos_token_id")
	delete(unapplied, "forced_eos_token_id")
	if samplesBeams := c.Samples && s.Temperature > 0 && given.Beams == nil; !samplesBeams {
		delete(unapplied, "num_beams")
	}
	if s.Beams > 1 {
		unapplied["num_beam_groups"] = 1.0
		unapplied["renormalize_logits"] = false
	}
}

// settleFraming finds the token that starts the decoder, and checks all those that the model will be made to write.
func (c *generationConfig) settleFraming(vocabulary int) error {
	if c.DecoderStart == nil && len(c.Start) > 0 {
		c.DecoderStart = &c.Start[0]
	}
	if c.DecoderStart == nil {
		return fmt.Errorf("%s has no decoder_start_token_id, which an encoder-decoder needs", c.file)
	}
	for _, id := range append([]int64{*c.DecoderStart, first(c.ForcedFirst)}, c.ForcedLast...) {
		if id < 0 || id >= int64(vocabulary) {
			return fmt.Errorf("%s starts or ends texts with the token %d, but the model has %d", c.file, id, vocabulary)
		}
	}
	return nil
}

// force rules out all but the token that must be a text's first or last, given how many it has generated.
func (f framing) force(logits []float32, generated int, isLast bool) {
	var forced []int64
	switch {
	case isLast && len(f.ForcedLast) > 0:
		forced = f.ForcedLast
	case generated == 0 && f.ForcedFirst != nil:
		forced = []int64{*f.ForcedFirst}
	default:
		return
	}
	applyMask(logits, nil)
	for _, id := range forced {
		logits[id] = 0
	}
}

// write has an encoder-decoder answer a source. Its text does not go on from the source, but from a start token.
func (r *generation) write(ctx context.Context, source []int64, sampling Sampling, yield func(Token) bool) error {
	if err := errors.Join(sampling.Validate(), r.checkSource(len(source))); err != nil {
		return engine.BadInput(err)
	}
	task := generate.Task{Source: source, Start: []int64{*r.config.DecoderStart}, Beams: max(sampling.Beams, 1)}
	task.Longest = cmp.Or(sampling.MaxLength, r.ContextLength())
	if err := r.prepare(task.Start, sampling); err != nil {
		return err
	}
	r.usage.Prompt = len(source)
	if r.reply.form != nil {
		task.Beams = 1 // a grammar follows one text
		if forced := r.config.ForcedFirst; forced != nil {
			task.Start = append(task.Start, *forced) // the grammar would not allow it
		}
	}
	if sampling.MaxTokens > 0 {
		task.Longest = min(task.Longest, len(task.Start)+min(sampling.MaxTokens, r.ContextLength()))
	}
	r.started = len(task.Start)
	r.reply.begin(answer)
	choose := r.chooseAlone
	if task.Beams > 1 {
		choose = newBeamSearch(r).step
	}
	return relay(generate.Search(ctx, r.encoderDecoder, task, choose), yield)
}

func (g *Generator) checkSource(length int) error {
	switch {
	case length == 0:
		return errors.New("the prompt is empty")
	case length > g.ContextLength():
		return g.tooLong(length)
	}
	return nil
}

// chooseAlone is the step of a search with one beam.
func (r *generation) chooseAlone(
	predictions []generate.Prediction, p generate.Progress,
) (generate.Step[[]Token], error) {
	choice, err := r.choose(predictions[0].Logits, p)
	step := generate.Step[[]Token]{Value: choice.Value}
	if !choice.Ends {
		step.Branches = []generate.Branch{{IDs: choice.IDs}}
	}
	return step, err
}

// isForcedEnd reports whether a text's last token ends it only because it had to.
func (r *generation) isForcedEnd(id int64) bool {
	return r.encoderDecoder != nil && r.reply.guide == nil && slices.Contains(r.config.ForcedLast, id)
}
