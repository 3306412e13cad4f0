package serve

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"strings"
	"time"

	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/task"
)

// form is how a route writes its completions, whole and in pieces.
type form struct {
	prefix, object, chunkObject string
	whole                       func(text string) object
	piece                       func(text string, first bool) object
}

var (
	chatForm = form{
		prefix: "chatcmpl-", object: "chat.completion", chunkObject: "chat.completion.chunk",
		whole: func(text string) object { return object{"message": object{"role": "assistant", "content": text}} },
		piece: func(text string, first bool) object {
			if first {
				return object{"delta": object{"role": "assistant", "content": text}}
			}
			return object{"delta": object{"content": text}}
		},
	}
	textForm = form{
		prefix: "cmpl-", object: "text_completion", chunkObject: "text_completion",
		whole: func(text string) object { return object{"text": text} },
		piece: func(text string, _ bool) object { return object{"text": text} },
	}
)

// promptCost is the bytes that a byte of a request may take, until its prompt is written and tokenized.
const promptCost = 16 + tokenizingCost

type tokens = iter.Seq2[task.Token, error]

// generation is the reply to one request for a completion.
type generation struct {
	x       *exchange
	request *completionRequest
	form    form
	id      string

	text strings.Builder // unless it is streamed
	last task.Token
}

// generate writes tokens as they come, or all at the end. A stream's headers wait for
// its first token, so that a bad prompt still gets its status.
func (x *exchange) generate(request *completionRequest, f form, begin func(context.Context) tokens) error {
	g := &generation{x: x, request: request, form: f, id: f.prefix + rand.Text()}
	// The generator gives turns itself, so that its texts share their passes.
	ctx := generate.WithSettings(x.ctx, generate.Settings{StartBy: time.Now().Add(x.patience())})
	err := g.consume(begin(ctx))
	x.countTokens("prompt", g.last.Usage.Prompt)
	x.countTokens("generated", g.last.Usage.Generated)
	switch {
	case err != nil && x.status != 0:
		body := x.errorBody(x.statusOf(err), err)
		_ = x.send(body) // it fails only if the client has left
		return err
	case err != nil:
		return err
	case !request.stream:
		body := g.response(f.object, f.whole(g.text.String()))
		return x.reply(g.withUsage(body))
	case request.streamsUsage:
		body := g.response(f.chunkObject)
		err = x.send(g.withUsage(body))
	}
	return cmp.Or(err, x.sendEvent([]byte("[DONE]")))
}

func (g *generation) consume(tokens tokens) error {
	preparing := promptCost * g.request.size
	if err := g.x.account.Take(preparing); err != nil {
		return err
	}
	for token, err := range tokens {
		if err != nil {
			return err
		}
		if token.Usage.Generated == 1 {
			g.x.account.Give(preparing)
		}
		g.last = token
		if !g.request.stream {
			g.text.WriteString(token.Text)
			continue
		}
		if err := g.stream(token); err != nil {
			return err
		}
	}
	return nil
}

func (g *generation) stream(token task.Token) error {
	g.x.timer.Reset(g.x.config.Timeout)
	first := g.x.status == 0
	if !first && token.Text == "" && token.Finish == "" {
		return nil
	}
	piece := g.form.piece(token.Text, first)
	return g.x.send(g.response(g.form.chunkObject, piece))
}

func (g *generation) response(kind string, choices ...object) object {
	for _, choice := range choices {
		choice["index"] = 0
		choice["logprobs"] = nil
		choice["finish_reason"] = nil
		if g.last.Finish != "" {
			choice["finish_reason"] = g.last.Finish
		}
	}
	return object{
		"id":      g.id,
		"object":  kind,
		"created": g.x.begun.Unix(),
		"model":   g.request.model.name,
		"choices": append([]object{}, choices...),
		"usage":   nil,
	}
}

func (g *generation) withUsage(body object) object {
	used := g.last.Usage
	body["usage"] = object{
		"prompt_tokens":     used.Prompt,
		"completion_tokens": used.Generated,
		"total_tokens":      used.Prompt + used.Generated,

		"prompt_tokens_details": object{"cached_tokens": used.Cached},
	}
	return body
}
