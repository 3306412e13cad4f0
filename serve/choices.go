package serve

import (
	"crypto/rand"

	"github.com/skiff/skiff/task"
)

// choice is one text of a completion. A stream calls only pieces, and a whole reply only the other two.
type choice interface {
	// pieces returns what a stream sends for a token. The last of them is given the token's reason to finish.
	pieces(token task.Token) []object
	gather(token task.Token)
	whole() object
}

// form is what a route calls its completions.
type form struct{ idPrefix, object, chunkObject string }

// choiceWriter is the [writer] of both routes for completions.
type choiceWriter struct {
	x        *exchange
	request  *generationRequest
	form     form
	id       string
	choices  []choice
	finishes []task.Finish
}

func (x *exchange) newChoiceWriter(request *generationRequest, f form, choices []choice) *choiceWriter {
	return &choiceWriter{
		x: x, request: request, form: f, id: f.idPrefix + rand.Text(),
		choices: choices, finishes: make([]task.Finish, len(choices)),
	}
}

func (w *choiceWriter) add(index int, token task.Token) error {
	if !w.request.stream {
		w.choices[index].gather(token)
		w.finishes[index] = token.Finish
		return w.x.keep(token)
	}
	pieces := w.choices[index].pieces(token)
	for i, piece := range pieces {
		piece["index"] = index
		piece["finish_reason"] = nil
		if i == len(pieces)-1 && token.Finish != "" {
			piece["finish_reason"] = token.Finish
		}
		if err := w.sendChunk([]object{piece}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (w *choiceWriter) finish(used usage) error {
	counts := object{
		"prompt_tokens":     used.Prompt,
		"completion_tokens": used.Generated,
		"total_tokens":      used.Prompt + used.Generated,

		"prompt_tokens_details": object{"cached_tokens": used.Cached},
	}
	if used.reasoning > 0 {
		counts["completion_tokens_details"] = object{"reasoning_tokens": used.reasoning}
	}
	if !w.request.stream {
		return w.x.replyWithList("choices", len(w.choices), w.whole, w.envelope(w.form.object, counts))
	}
	if w.request.streamsUsage {
		if err := w.sendChunk([]object{}, counts); err != nil {
			return err
		}
	}
	return w.x.sendEvent("", []byte("[DONE]"))
}

func (w *choiceWriter) fail(status int, err error) error {
	return w.x.send("", w.x.errorBody(status, err))
}

func (w *choiceWriter) whole(index int) any {
	whole := w.choices[index].whole()
	whole["index"] = index
	whole["finish_reason"] = w.finishes[index]
	return whole
}

func (w *choiceWriter) sendChunk(choices []object, counts object) error {
	chunk := w.envelope(w.form.chunkObject, counts)
	chunk["choices"] = choices
	return w.x.send("", chunk)
}

// envelope is all of a reply or a chunk but its choices.
func (w *choiceWriter) envelope(kind string, counts object) object {
	return object{
		"id":      w.id,
		"object":  kind,
		"created": w.x.begun.Unix(),
		"model":   w.request.model.name,
		"usage":   counts,
	}
}
