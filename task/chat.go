package task

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/tokenizer"
)

// Message is one turn of a conversation.
type Message struct {
	// Role is "system", "user", "assistant", or another that the model's template knows.
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Reply writes the assistant's next message, through the model's chat template.
// Its tokens and errors are as those of [Generator.Generate].
func (g *Generator) Reply(ctx context.Context, messages []Message, sampling Sampling) iter.Seq2[Token, error] {
	return tokens(func(yield func(Token) bool) error {
		return g.reply(ctx, g.decoder.NewCache(), messages, sampling, yield)
	})
}

func (g *Generator) reply(ctx context.Context, cache *engine.Cache, messages []Message, sampling Sampling, yield func(Token) bool) error {
	if g.template == nil {
		return engine.BadInput(errors.New("the model has no chat template, so it can only continue a text"))
	}
	prompt, err := g.template.render(messages)
	if err != nil {
		return err
	}
	encoding, err := g.tokenizer.Encode(prompt, tokenizer.EncodeOptions{NoSpecialTokens: true}) // the template writes them
	if err != nil {
		return engine.BadInput(err)
	}
	run := generation{Generator: g, cache: cache, stream: g.tokenizer.NewStream(nil, tokenizer.DecodeOptions{}), ends: g.config.Ends}
	if id, ok := g.tokenizer.ID(g.template.tokens["eos_token"]); ok {
		run.ends = append(slices.Clip(run.ends), id) // the end of a turn, which a config may not list
	}
	return run.extend(ctx, encoding.IDs, sampling, yield)
}

// Chat is a conversation that keeps its cache between turns, so that a turn
// computes only what is new. It serves one goroutine at a time.
type Chat struct {
	// Messages are the turns so far. They may be changed between turns, which
	// costs computing again from the first change.
	Messages []Message

	generator *Generator
	cache     *engine.Cache
}

// NewChat starts a conversation, perhaps with a system message or earlier turns.
func (g *Generator) NewChat(messages ...Message) *Chat {
	return &Chat{Messages: slices.Clone(messages), generator: g, cache: g.decoder.NewCache()}
}

// Say gives the reply to the user's text. When the loop ends, both are added to
// Messages, the reply as far as it came. A turn that fails before its first
// token adds nothing.
func (c *Chat) Say(ctx context.Context, text string, sampling Sampling) iter.Seq2[Token, error] {
	return tokens(func(yield func(Token) bool) error {
		messages := append(slices.Clip(c.Messages), Message{"user", text})
		var pieces []string
		err := c.generator.reply(ctx, c.cache, messages, sampling, func(t Token) bool {
			pieces = append(pieces, t.Text)
			return yield(t)
		})
		if pieces != nil {
			c.Messages = append(messages, Message{"assistant", strings.Join(pieces, "")})
		}
		return err
	})
}
