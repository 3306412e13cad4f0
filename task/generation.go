package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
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
)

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
// An error ends the sequence. One that is the caller's fault, such as a prompt
// that is too long, comes before any token and matches [skiff.ErrBadInput].
func (g *Generator) Generate(ctx context.Context, prompt string, sampling Sampling) iter.Seq2[Token, error] {
	return tokens(func(yield func(Token) bool) error {
		ids, err := g.encode(prompt, tokenizer.EncodeOptions{})
		if err != nil {
			return err
		}
		if len(ids) == 0 {
			ids = slices.Clone(g.config.Start)
		}
		stream := g.tokenizer.NewStream(ids, tokenizer.DecodeOptions{})
		run := generation{Generator: g, stream: stream, ends: g.config.Ends}
		return run.extend(ctx, ids, sampling, yield)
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
	return fmt.Errorf("the prompt has %v tokens, but the model's context holds %d, new tokens included",
		tokens, g.ContextLength())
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
	stream       *tokenizer.Stream
	ends         []int64
	stops        stopper

	sampler *sampler
	usage   Usage
	longest int // the most tokens that the text may have
}

func (r *generation) extend(ctx context.Context, ids []int64, sampling Sampling, yield func(Token) bool) error {
	if err := errors.Join(sampling.Validate(), r.checkPrompt(len(ids), sampling.MaxLength)); err != nil {
		return engine.BadInput(err)
	}
	r.stopAt(sampling.Stop)
	r.sampler = newSampler(sampling, ids, r.ends...)
	r.usage = Usage{Prompt: len(ids)}
	r.longest = min(r.decoder.Longest(ctx), cmp.Or(sampling.MaxLength, math.MaxInt))
	request := generate.Request[Token]{Prompt: ids, Choose: r.choose, Conversation: r.conversation}
	for token, err := range generate.Continue(ctx, r.decoder, request) {
		if err != nil || !yield(token) || token.Finish != "" {
			return err
		}
	}
	return nil
}

// choose makes the next token. It runs on the decoder's goroutines.
func (r *generation) choose(logits []float32, cached int) (choice generate.Choice[Token], err error) {
	r.usage.Cached = cached
	r.usage.Generated++
	token := Token{Usage: r.usage}
	token.ID, err = r.sampler.next(logits)
	if err != nil {
		return choice, err
	}
	if r.usage.Generated == r.sampler.MaxTokens || r.usage.Prompt+r.usage.Generated >= r.longest {
		token.Finish = FinishLength
	}
	err = r.spell(&token)
	return generate.Choice[Token]{IDs: []int64{token.ID}, Ends: token.Finish != "", Value: token}, err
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
	r.stops.stops = stops
	for _, stop := range stops {
		if id, ok := r.tokenizer.ID(stop); ok {
			if text, _ := r.tokenizer.Decode([]int64{id}, tokenizer.DecodeOptions{}); text == "" {
				r.ends = append(slices.Clip(r.ends), id)
			}
		}
	}
}

// spell gives a token its text, and marks it if it stops the generation.
func (r *generation) spell(t *Token) (err error) {
	var text string
	if slices.Contains(r.ends, t.ID) {
		t.Finish = FinishStop
	} else {
		text, err = r.stream.Add(t.ID)
	}
	if err != nil {
		return err
	}
	if t.Finish != "" {
		rest, err := r.stream.Flush()
		text += rest
		if err != nil {
			return err
		}
	}
	var stopped bool
	t.Text, stopped = r.stops.add(text)
	if stopped {
		t.Finish = FinishStop
	} else if t.Finish != "" {
		t.Text += r.stops.held
	}
	return nil
}
