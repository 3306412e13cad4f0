package task

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/tokenizer"
)

// Message is one turn of a conversation.
type Message struct {
	// Role is "system", "user", "assistant", or another that the model's template knows.
	Role string `json:"role"`
	// Content is only text: a special token that is written in it does not count as one.
	Content string `json:"content"`
	// Name, which few templates use, tells apart speakers with one role.
	Name string `json:"name,omitempty"`
}

// Reply writes the assistant's next message, through the model's chat template.
// Its tokens and errors are as those of [Generator.Generate].
func (g *Generator) Reply(ctx context.Context, messages []Message, sampling Sampling) iter.Seq2[Token, error] {
	return tokens(func(yield func(Token) bool) error {
		c := &Chat{generator: g}
		return c.answer(ctx, messages, sampling, yield)
	})
}

// Chat is a conversation that keeps its cache between turns, so that a turn
// computes only what is new. When memory runs short, other texts take the caches of
// chats that are between turns, which then compute theirs again. It serves one goroutine at a time.
type Chat struct {
	// Messages are the turns so far. They may be changed between turns, which
	// costs computing again from the first change.
	Messages []Message
	// Variables are given to the chat template, as transformers' chat_template_kwargs
	// are: "enable_thinking", for one. Each is read as its JSON.
	Variables map[string]any

	generator    *Generator
	conversation *generate.Conversation
}

// NewChat starts a conversation, perhaps with a system message or earlier turns.
func (g *Generator) NewChat(messages ...Message) *Chat {
	return &Chat{Messages: slices.Clone(messages), generator: g, conversation: g.decoder.NewConversation()}
}

// Say gives the reply to the user's text. When the loop ends, both are added to
// Messages, the reply as far as it came. A turn that fails before its first
// token adds nothing.
func (c *Chat) Say(ctx context.Context, text string, sampling Sampling) iter.Seq2[Token, error] {
	return c.turn(ctx, sampling, Message{Role: "user", Content: text})
}

// Reply is [Chat.Say] for Messages as they stand.
func (c *Chat) Reply(ctx context.Context, sampling Sampling) iter.Seq2[Token, error] {
	return c.turn(ctx, sampling)
}

func (c *Chat) turn(ctx context.Context, sampling Sampling, added ...Message) iter.Seq2[Token, error] {
	return tokens(func(yield func(Token) bool) error {
		messages := slices.Concat(c.Messages, added)
		var pieces []string
		err := c.answer(ctx, messages, sampling, func(t Token) bool {
			pieces = append(pieces, t.Text)
			return yield(t)
		})
		if pieces != nil {
			c.Messages = append(messages, Message{Role: "assistant", Content: strings.Join(pieces, "")})
		}
		return err
	})
}

func (c *Chat) answer(ctx context.Context, messages []Message, sampling Sampling, yield func(Token) bool) error {
	g := c.generator
	if g.template == nil {
		return engine.BadInput(errors.New("the model has no chat template, so it can only continue a text"))
	}
	prompt, err := g.template.render(ctx, messages, c.Variables)
	if err != nil {
		return err
	}
	ids, err := g.encode(prompt.String, g.template.encodeOptions(prompt))
	if err != nil {
		return err
	}
	stream := g.tokenizer.NewStream(nil, tokenizer.DecodeOptions{})
	run := generation{Generator: g, stream: stream, ends: g.config.Ends}
	if memory.AccountOf(ctx) == nil { // a server's chat has only this turn
		run.conversation = c.conversation
	}
	if id, ok := g.tokenizer.ID(g.template.tokens["eos_token"]); ok {
		run.ends = append(slices.Clip(run.ends), id) // the end of a turn, which a config may not list
	}
	return run.extend(ctx, ids, sampling, yield)
}
