package task

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/generate/grammar"
	"github.com/skiff/skiff/tokenizer"
)

// Message is one turn of a conversation.
type Message struct {
	// Role is "system", "user", "assistant", "tool", or another that the model's template knows.
	Role string `json:"role"`
	// Content is only text: a special token that is written in it does not count as one.
	Content string `json:"content"`
	// Name, which few templates use, tells apart speakers with one role.
	Name string `json:"name,omitempty"`
	// Reasoning and ToolCalls are what an assistant thought, and the tools that it called.
	Reasoning string     `json:"reasoning_content,omitempty"`
	ToolCalls []ToolCall `json:"calls,omitempty"`
	// ToolCallID says which call a message with the role "tool" is the result of.
	ToolCallID string `json:"tool_call_id,omitempty"`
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
	// Tools are those that the model may call. If it does, its reply in Messages has the ToolCalls:
	// add a message with the result of each, and go on with [Chat.Reply].
	Tools      []Tool
	ToolChoice ToolChoice

	generator    *Generator
	conversation *generate.Conversation
}

// NewChat starts a conversation, perhaps with a system message or earlier turns.
func (g *Generator) NewChat(messages ...Message) *Chat {
	c := &Chat{Messages: slices.Clone(messages), generator: g}
	if g.decoder != nil {
		c.conversation = g.decoder.NewConversation()
	}
	return c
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
		var tokens []Token
		err := c.answer(ctx, messages, sampling, func(t Token) bool {
			tokens = append(tokens, Token{Text: t.Text, Reasoning: t.Reasoning, ToolCall: t.ToolCall})
			return yield(t)
		})
		if tokens != nil {
			c.Messages = append(messages, messageOf(tokens))
		}
		return err
	})
}

// messageOf joins a reply's tokens. It leaves out a call that was cut short.
func messageOf(tokens []Token) Message {
	var content, reasoning strings.Builder
	var calls []ToolCall
	for _, t := range tokens {
		content.WriteString(t.Text)
		reasoning.WriteString(t.Reasoning)
		if t.ToolCall != nil {
			calls = t.ToolCall.addTo(calls)
		}
	}
	calls = slices.DeleteFunc(calls, func(c ToolCall) bool { return !json.Valid([]byte(c.Arguments)) })
	return Message{Role: "assistant", Content: content.String(), Reasoning: reasoning.String(), ToolCalls: calls}
}

func (c *Chat) answer(ctx context.Context, messages []Message, sampling Sampling, yield func(Token) bool) error {
	g := c.generator
	if g.template == nil {
		return engine.BadInput(errors.New("the model has no chat template, so it can only continue a text"))
	}
	run := generation{Generator: g, ends: g.config.Ends}
	run.reply.stream = g.tokenizer.NewStream(nil, tokenizer.DecodeOptions{})
	if err := sampling.Validate(); err != nil {
		return engine.BadInput(err)
	}
	if err := checkTools(c.Tools, c.ToolChoice); err != nil {
		return engine.BadInput(err)
	}
	shown := generic.Pick(c.ToolChoice.None, nil, c.Tools)
	prompt, err := g.template.render(ctx, sampling.Constraint.instruct(messages), shown, c.Variables)
	if err != nil {
		return err
	}
	ids, err := g.encode(prompt.String, g.template.encodeOptions(prompt))
	if err != nil {
		return err
	}
	// Compiling many tools can take seconds, so a prompt that is far too long is refused first.
	if err := c.offerTools(ctx, &run.reply, sampling.Constraint); err != nil {
		return err
	}
	if memory.AccountOf(ctx) == nil { // a server's chat has only this turn
		run.conversation = c.conversation
	}
	if id, ok := g.tokenizer.ID(g.template.tokens["eos_token"]); ok {
		run.ends = append(slices.Clip(run.ends), id) // the end of a turn, which a config may not list
	}
	g.findMarkers(&run.reply)
	return run.extend(ctx, ids, g.template.firstPart(prompt), sampling, yield)
}

// offerTools tells a reply which calls it may have, beside an answer that may have a constraint.
func (c *Chat) offerTools(ctx context.Context, r *reply, constraint *Constraint) error {
	tools, err := callables(ctx, c.Tools, c.ToolChoice)
	if err != nil || len(tools) == 0 {
		return err
	}
	form := cmp.Or(c.generator.template.calls, hermesForm)
	r.parser.form, r.openings = form, []string{form.opening}
	// A constrained answer may begin as a bare call would.
	mayBeBare := constraint == nil || c.ToolChoice.Required
	if mayBeBare {
		r.bare = form.bareOpenings(tools)
	}
	r.ofCalls = form.grammar(tools, c.ToolChoice.Single, mayBeBare)
	if c.ToolChoice.Required {
		r.form = r.ofCalls
	} else if constraint != nil {
		r.form = grammar.OneOf(constraint.grammar, r.ofCalls)
	}
	return nil
}

// findMarkers gives a reply the ids of those that matter to it.
func (g *Generator) findMarkers(r *reply) {
	r.markers = map[int64]string{}
	markers := slices.Clone(r.openings)
	if g.template.reasons() {
		markers = append(markers, thinkClosing)
		if id, ok := g.tokenizer.ID(thinkOpening); ok {
			r.think = []int64{id}
		}
	}
	for _, marker := range markers {
		if id, ok := g.tokenizer.ID(marker); ok {
			r.markers[id] = marker
		}
	}
}
