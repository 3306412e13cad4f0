package serve

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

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

// generate writes tokens as they come, or all at the end. A stream's headers wait for
// its first token, so that a bad prompt still gets its status.
func (x *exchange) generate(m *served, request *completionRequest, f form, tokens iter.Seq2[task.Token, error]) error {
	var text strings.Builder
	var last task.Token
	id := f.prefix + rand.Text()
	response := func(kind string, choices ...object) object {
		for _, choice := range choices {
			if choice["index"], choice["logprobs"], choice["finish_reason"] = 0, nil, nil; last.Finish != "" {
				choice["finish_reason"] = last.Finish
			}
		}
		return object{"id": id, "object": kind, "created": x.begun.Unix(), "model": m.name, "choices": append([]object{}, choices...), "usage": nil}
	}
	err := x.run(m, func() error {
		for token, err := range tokens {
			if err != nil {
				return err
			}
			if last = token; !request.Stream {
				text.WriteString(token.Text)
			} else if token.Text != "" || token.Finish != "" || x.status == 0 {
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
	case !request.Stream:
		return x.reply(withUsage(response(f.object, f.whole(text.String()))))
	case request.StreamOptions.IncludeUsage:
		err = x.send(withUsage(response(f.chunkObject)))
	}
	return cmp.Or(err, x.sendEvent([]byte("[DONE]")))
}

func (x *exchange) send(body object) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return x.sendEvent(data)
}

// sendEvent writes one server-sent event.
func (x *exchange) sendEvent(data []byte) error {
	if x.status == 0 {
		x.w.Header().Set("Cache-Control", "no-cache")
		x.writeHeader(http.StatusOK, "text/event-stream")
	}
	_ = http.NewResponseController(x.w).SetWriteDeadline(time.Now().Add(replyTime)) // a slow reader holds up a run
	_, err := fmt.Fprintf(x.w, "data: %s\n\n", data)
	if err = cmp.Or(err, http.NewResponseController(x.w).Flush()); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return refusal(statusClientLeft, "%w", err)
	}
	return nil
}
