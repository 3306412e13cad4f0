package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/tokenizer"
)

// Token is one step of a generation.
type Token struct {
	ID int64
	// Text is what the token adds, in whole characters. It is empty for a special
	// token, and while what has come could be part of a character or a stop string.
	Text string
	// Reasoning is what it adds to the thoughts that some models write before they reply.
	Reasoning string
	// ToolCall is what it adds to a call of a tool, if anything.
	ToolCall *ToolCallDelta
	// Logprobs are set if [Sampling] asks for them.
	Logprobs *Logprobs
	// Finish is set on the last token alone.
	Finish Finish
	// Usage counts up to and including this token.
	Usage Usage
}

// Finish is why a generation ended, in the words of OpenAI's API.
type Finish string

const (
	// FinishStop says that the model ended the text, or wrote a stop string.
	FinishStop Finish = "stop"
	// FinishLength says that MaxTokens or MaxLength was reached, or the context or the memory limit holds no more.
	FinishLength Finish = "length"
	// FinishToolCalls says that the model ended its reply with calls, and waits for their results.
	FinishToolCalls Finish = "tool_calls"
)

// ErrContextLength is matched by the error of a prompt that leaves no room in the model's context.
var ErrContextLength = errors.New("the context is too short")

// Usage counts the tokens of a generation.
type Usage struct {
	Prompt int
	// Cached is how many of the prompt's were not computed again, since an earlier text began with them.
	Cached    int
	Generated int
}

// Generate continues a text, with no chat template. Tokens are computed only a
// little ahead of the loop, so leaving the loop or cancelling ctx ends the work.
//
// An encoder-decoder reads the prompt, and writes a text of its own without waiting
// for the loop. The tokens of a beam search all come at its end.
//
// An error ends the sequence. One that is the caller's fault, such as a prompt
// that is too long, comes before any token and matches [skiff.ErrBadInput].
func (g *Generator) Generate(ctx context.Context, prompt string, sampling Sampling) iter.Seq2[Token, error] {
	return tokens(func(yield func(Token) bool) error {
		ids, err := g.encode(prompt, tokenizer.EncodeOptions{})
		if err != nil {
			return err
		}
		run := generation{Generator: g, ends: g.config.Ends}
		if g.encoderDecoder != nil {
			run.reply.stream = g.tokenizer.NewStream(nil, tokenizer.DecodeOptions{})
			return run.write(ctx, ids, sampling, yield)
		}
		if len(ids) == 0 {
			ids = slices.Clone(g.config.Start)
		}
		run.reply.stream = g.tokenizer.NewStream(ids, tokenizer.DecodeOptions{})
		return run.extend(ctx, ids, answer, sampling, yield)
	})
}

// overrunShown is how many contexts long a prompt may be, and still have its tokens counted for the error.
const overrunShown = 4

// encode gives up on a prompt that is far past the context.
func (g *Generator) encode(prompt string, options tokenizer.EncodeOptions) ([]int64, error) {
	options.MaxLength = overrunShown * g.ContextLength()
	options.NoTruncation = true
	encoding, err := g.tokenizer.Encode(prompt, options)
	if errors.Is(err, tokenizer.ErrTooLong) {
		err = g.tooLong(fmt.Sprint("over ", options.MaxLength))
	}
	if err != nil {
		return nil, engine.BadInput(err)
	}
	return encoding.IDs, nil
}

func (g *Generator) tooLong(tokens any) error {
	err := fmt.Errorf("the prompt has %v tokens, but the model's context holds %d", tokens, g.ContextLength())
	if g.decoder != nil {
		err = fmt.Errorf("%w, new tokens included", err)
	}
	return engine.Classify(err, ErrContextLength)
}

// tokens makes a sequence that ends with the error of produce, if it has one.
func tokens(produce func(yield func(Token) bool) error) iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		if err := produce(func(t Token) bool { return yield(t, nil) }); err != nil {
			yield(Token{}, err)
		}
	}
}

// generation is the making of one text.
type generation struct {
	*Generator
	conversation *generate.Conversation // or nil
	reply        reply
	ends         []int64

	sampler *sampler
	usage   Usage
	started int       // the tokens that the text has before the new ones
	longest int       // the most tokens that the text may have
	raw     []float32 // the model's own logits, if their probabilities are wanted
}

// extend continues a prompt, whose reply begins in some part.
func (r *generation) extend(
	ctx context.Context, ids []int64, first part, sampling Sampling, yield func(Token) bool,
) error {
	if err := errors.Join(sampling.Validate(), r.checkPrompt(len(ids), sampling.MaxLength)); err != nil {
		return engine.BadInput(err)
	}
	if sampling.Beams > 1 {
		return engine.BadInput(fmt.Errorf("%d beams: only an encoder-decoder has beam search", sampling.Beams))
	}
	if err := r.prepare(ids, sampling); err != nil {
		return err
	}
	r.reply.begin(first)
	request := generate.Request[[]Token]{Prompt: ids, Choose: r.choose, Conversation: r.conversation}
	if r.reply.form == nil && r.reply.ofCalls == nil {
		request.Likeliest = sampling.logitsNeeded()
	}
	return relay(generate.Continue(ctx, r.decoder, request), yield)
}

// relay yields the tokens of each step. The last waits until the steps have ended, and so have given back their
// memory. Otherwise a caller's next request could be refused for what this one still holds.
func relay(steps iter.Seq2[[]Token, error], yield func(Token) bool) error {
	var last Token
	for tokens, err := range steps {
		if err != nil {
			return err
		}
		for _, token := range tokens {
			if token.Finish != "" {
				last = token
				break
			}
			if !yield(token) {
				return nil
			}
		}
	}
	if last.Finish != "" {
		yield(last)
	}
	return nil
}

func (r *generation) prepare(prompt []int64, sampling Sampling) (err error) {
	sampling.LogitBias = maps.Clone(sampling.LogitBias) // the decoder may read it after the caller has left
	for id := range sampling.LogitBias {
		if size := r.model.Vocabulary(); id >= int64(size) {
			return engine.BadInput(fmt.Errorf("a logit bias is for the token %d, but the model has %d", id, size))
		}
	}
	if r.reply.form == nil && sampling.Constraint != nil {
		r.reply.form = sampling.Constraint.grammar
	}
	if r.reply.form == nil {
		r.stopAt(slices.Clone(sampling.Stop))
	}
	if r.reply.form != nil || r.reply.ofCalls != nil || sampling.Logprobs {
		r.reply.spellings, err = r.spellings()
	}
	r.sampler = newSampler(sampling, prompt, r.ends...)
	r.usage = Usage{Prompt: len(prompt)}
	r.started = len(prompt)
	return err
}

// choose makes the next token, and those that a grammar then forces. It runs on the decoder's goroutines.
func (r *generation) choose(logits []float32, p generate.Progress) (choice generate.Choice[[]Token], err error) {
	r.usage.Cached = p.Cached
	r.longest = min(p.Longest, cmp.Or(r.sampler.MaxLength, p.Longest))
	sampled, err := r.sample(logits)
	if err != nil {
		return choice, err
	}
	if p.Shortlist != nil {
		sampled.ID = p.Shortlist[sampled.ID]
	}
	for next := []Token{sampled}; len(next) > 0 && !choice.Ends; next = next[1:] {
		token := next[0]
		if err := r.add(&token); err != nil {
			return choice, err
		}
		choice.IDs, choice.Value = append(choice.IDs, token.ID), append(choice.Value, token)
		choice.Ends = token.Finish != ""
		// A forced token has no probability, since the model is not asked.
		if guide := r.reply.guide; guide != nil && len(choice.IDs) == 1 && !r.sampler.Logprobs {
			for _, id := range guide.forced(r.tokenizer) {
				next = append(next, Token{ID: id})
			}
		}
	}
	return choice, nil
}

func (r *generation) sample(logits []float32) (t Token, err error) {
	if r.sampler.Logprobs {
		r.raw = append(r.raw[:0], logits...)
	}
	r.sampler.weigh(logits)
	if r.reply.guide == nil {
		r.sampler.forbid(logits)
	}
	if r.reply.guide == nil && r.encoderDecoder != nil {
		r.config.force(logits, r.usage.Generated, r.isFull(r.usage.Generated+1))
	}
	if err := r.reply.restrict(logits, r.ends); err != nil {
		return t, err
	}
	t.ID, err = r.sampler.choose(logits)
	if err == nil && r.sampler.Logprobs {
		t.Logprobs = r.logprobs(r.raw, t.ID)
	}
	return t, err
}

// add gives a token all but its id, and marks it if it ends the generation.
func (r *generation) add(t *Token) (err error) {
	r.sampler.note(t.ID)
	r.usage.Generated++
	t.Usage = r.usage
	stopped := slices.Contains(r.ends, t.ID)
	if !stopped {
		stopped, err = r.reply.add(t)
	}
	stopped = stopped || r.reply.isWhole()
	isFull := r.isFull(r.usage.Generated)
	if err != nil || !stopped && !isFull {
		return err
	}
	stoppedAtLast, err := r.reply.finish(t)
	switch {
	case !stoppedAtLast && (!stopped || isFull && r.isForcedEnd(t.ID)):
		t.Finish = FinishLength
	case r.reply.parser.count > 0:
		t.Finish = FinishToolCalls
	default:
		t.Finish = FinishStop
	}
	return err
}

// isFull reports whether the text may have no more than some new tokens.
func (r *generation) isFull(generated int) bool {
	return generated == r.sampler.MaxTokens || r.started+generated >= r.longest
}

func (g *Generator) checkPrompt(length, maxLength int) error {
	switch {
	case length == 0:
		return errors.New("the prompt is empty, and the model has no token to start a text with")
	case length >= g.ContextLength():
		return g.tooLong(length)
	case maxLength > 0 && length >= maxLength:
		return fmt.Errorf("the prompt has %d tokens, but max_length is %d, new tokens included: "+
			"give a number of new tokens", length, maxLength)
	}
	return nil
}

// stopAt takes a stop string that spells a special token by its id, since it never shows in the text.
func (r *generation) stopAt(stops []string) {
	r.reply.stops.stops = stops
	for _, stop := range stops {
		if id, ok := r.tokenizer.ID(stop); ok {
			if text, _ := r.tokenizer.Decode([]int64{id}, tokenizer.DecodeOptions{}); text == "" {
				r.ends = append(slices.Clip(r.ends), id)
			}
		}
	}
}
