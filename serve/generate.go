package serve

import (
	"cmp"
	"crypto/rand"
	"iter"
	"strings"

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

// generate writes tokens as they come, or all at the end. A stream's headers wait for
// its first token, so that a bad prompt still gets its status.
func (x *exchange) generate(request *completionRequest, f form, tokens iter.Seq2[task.Token, error]) error {
	m := request.model
	var text strings.Builder
	var last task.Token
	id := f.prefix + rand.Text()
	response := func(kind string, choices ...object) object {
		for _, choice := range choices {
			choice["index"], choice["logprobs"], choice["finish_reason"] = 0, nil, nil
			if last.Finish != "" {
				choice["finish_reason"] = last.Finish
			}
		}
		return object{"id": id, "object": kind, "created": x.begun.Unix(), "model": m.name, "choices": append([]object{}, choices...), "usage": nil}
	}
	err := x.run(m, func() error {
		preparing := promptCost * request.size
		if err := x.account.Take(preparing); err != nil {
			return err
		}
		for token, err := range tokens {
			if err != nil {
				return err
			}
			if token.Usage.Generated == 1 {
				x.account.Give(preparing)
			}
			last = token
			if !request.stream {
				text.WriteString(token.Text)
				continue
			}
			x.timer.Reset(x.config.Timeout)
			if token.Text != "" || token.Finish != "" || x.status == 0 {
				if err := x.send(response(f.chunkObject, f.piece(token.Text, x.status == 0))); err != nil {
					return err
				}
			}
		}
		return nil
	})
	x.countTokens("prompt", last.Usage.Prompt)
	x.countTokens("generated", last.Usage.Generated)
	withUsage := func(body object) object {
		used := last.Usage
		body["usage"] = object{"prompt_tokens": used.Prompt, "completion_tokens": used.Generated, "total_tokens": used.Prompt + used.Generated}
		return body
	}
	switch {
	case err != nil && x.status != 0:
		_ = x.send(x.errorBody(x.statusOf(err), err)) // it fails only if the client has left
		return err
	case err != nil:
		return err
	case !request.stream:
		return x.reply(withUsage(response(f.object, f.whole(text.String()))))
	case request.streamsUsage:
		err = x.send(withUsage(response(f.chunkObject)))
	}
	return cmp.Or(err, x.sendEvent([]byte("[DONE]")))
}
