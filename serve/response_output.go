package serve

import (
	"crypto/rand"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/task"
)

// itemKind is a type of a response's output.
type itemKind struct {
	name, idPrefix string
	// events is what the events for its text are called, before ".delta" and ".done".
	events string
}

var (
	reasoningItem = itemKind{"reasoning", "rs_", "response.reasoning_text"}
	messageItem   = itemKind{"message", "msg_", "response.output_text"}
	callItem      = itemKind{"function_call", "fc_", "response.function_call_arguments"}
)

// outputItem is a piece of reasoning, a message or a call.
type outputItem struct {
	kind       itemKind
	id, status string
	// text is a call's arguments.
	text             strings.Builder
	logprobs         []*task.Logprobs
	callID, function string
}

// part is the one that reasoning or a message has.
func (item *outputItem) part() object {
	if item.kind == reasoningItem {
		return object{"type": "reasoning_text", "text": item.text.String()}
	}
	return object{
		"type": "output_text", "text": item.text.String(),
		"annotations": []object{}, "logprobs": describeLogprobs(item.logprobs, withBytes),
	}
}

func (item *outputItem) describe() object {
	described := object{"type": item.kind.name, "id": item.id, "status": item.status}
	if item.kind == callItem {
		described["call_id"] = item.callID
		described["name"] = item.function
		described["arguments"] = item.text.String()
		return described
	}
	described["content"] = []object{}
	if item.status != "in_progress" { // until then, other events tell of the part
		described["content"] = []object{item.part()}
	}
	if item.kind == reasoningItem {
		described["summary"] = []object{}
	} else {
		described["role"] = "assistant"
	}
	return described
}

// responseWriter is the [writer] of /v1/responses. A whole response is built as
// a streamed one is, whose last event has all of it, and its events are dropped.
type responseWriter struct {
	x        *exchange
	stream   bool
	id       string
	settings object

	items []*outputItem
	// open is the last of them, unless that is done.
	open *outputItem
	// unwritten are the tokens whose text is held back.
	unwritten       []*task.Logprobs
	hasBegun, isCut bool

	events int
	// err is that of the first event that could not be sent. None is tried after it.
	err error
}

func (x *exchange) newResponseWriter(stream bool, settings object) *responseWriter {
	return &responseWriter{x: x, stream: stream, id: "resp_" + rand.Text(), settings: settings}
}

func (w *responseWriter) add(_ int, token task.Token) error {
	if err := w.x.keep(token); err != nil {
		return err
	}
	if !w.hasBegun {
		w.hasBegun = true
		w.emit("response.created", object{"response": w.describe("in_progress")})
		w.emit("response.in_progress", object{"response": w.describe("in_progress")})
	}
	if token.Logprobs != nil {
		w.unwritten = append(w.unwritten, token.Logprobs)
	}
	if token.Reasoning != "" {
		w.write(reasoningItem, token.Reasoning)
	}
	if token.Text != "" {
		w.write(messageItem, token.Text)
	}
	if piece := token.ToolCall; piece != nil && piece.Name != "" {
		w.begin(&outputItem{kind: callItem, callID: piece.ID, function: piece.Name})
	}
	if piece := token.ToolCall; piece != nil && piece.Arguments != "" {
		w.write(callItem, piece.Arguments)
	}
	w.isCut = token.Finish == task.FinishLength
	return w.err
}

func (w *responseWriter) finish(used usage) error {
	status := generic.Pick(w.isCut, "incomplete", "completed")
	hasAnswered := w.open != nil && w.open.kind != reasoningItem
	if !hasAnswered && !w.isCut { // clients look for a message, even an empty one
		w.begin(&outputItem{kind: messageItem})
	}
	w.end(status)
	response := w.describe(status)
	if w.isCut {
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
	} else {
		response["completed_at"] = time.Now().Unix()
	}
	response["usage"] = object{
		"input_tokens":  used.Prompt,
		"output_tokens": used.Generated,
		"total_tokens":  used.Prompt + used.Generated,

		// OpenAI counts the writes to its cache in order to charge for them.
		"input_tokens_details":  object{"cached_tokens": used.Cached, "cache_write_tokens": 0},
		"output_tokens_details": object{"reasoning_tokens": used.reasoning},
	}
	if !w.stream {
		return w.x.reply(response)
	}
	w.emit("response."+status, object{"response": response})
	return w.err
}

func (w *responseWriter) fail(status int, err error) error {
	if w.open != nil {
		w.open.status = "incomplete"
	}
	code := generic.Pick(status == http.StatusTooManyRequests, "rate_limit_exceeded", "server_error")
	response := w.describe("failed")
	response["error"] = object{"code": code, "message": w.x.errorMessage(status, err)}
	w.emit("response.failed", object{"response": response})
	return w.err
}

// begin ends the open item, and opens another.
func (w *responseWriter) begin(item *outputItem) {
	w.end("completed")
	item.id = item.kind.idPrefix + rand.Text()
	item.status = "in_progress"
	w.items = append(w.items, item)
	w.open = item
	w.emit("response.output_item.added", object{"output_index": len(w.items) - 1, "item": item.describe()})
	if item.kind != callItem {
		w.emitWithin("response.content_part.added", object{"part": item.part()})
	}
}

// write adds to the open item, or to a new one if that is of another kind.
func (w *responseWriter) write(kind itemKind, text string) {
	if w.open == nil || w.open.kind != kind {
		w.begin(&outputItem{kind: kind})
	}
	w.open.text.WriteString(text)
	event := object{"delta": text}
	if kind == messageItem {
		w.open.logprobs = append(w.open.logprobs, w.unwritten...)
		event["logprobs"] = describeLogprobs(w.unwritten, withoutBytes)
	}
	w.unwritten = nil
	w.emitWithin(kind.events+".delta", event)
}

// end closes the open item, if there is one.
func (w *responseWriter) end(status string) {
	item := w.open
	if item == nil {
		return
	}
	item.status = status
	event := object{"text": item.text.String()}
	switch item.kind {
	case callItem:
		event = object{"name": item.function, "arguments": item.text.String()}
	case messageItem:
		event["logprobs"] = describeLogprobs(item.logprobs, withoutBytes)
	}
	w.emitWithin(item.kind.events+".done", event)
	if item.kind != callItem {
		w.emitWithin("response.content_part.done", object{"part": item.part()})
	}
	w.emit("response.output_item.done", object{"output_index": len(w.items) - 1, "item": item.describe()})
	w.open = nil
}

// emitWithin is emit for an event that is of the open item's text.
func (w *responseWriter) emitWithin(name string, event object) {
	event["item_id"] = w.open.id
	event["output_index"] = len(w.items) - 1
	if w.open.kind != callItem {
		event["content_index"] = 0
	}
	w.emit(name, event)
}

func (w *responseWriter) emit(name string, event object) {
	if !w.stream || w.err != nil {
		return
	}
	event["type"] = name
	event["sequence_number"] = w.events
	w.events++
	w.err = w.x.send(name, event)
}

// describe returns the response as it stands.
func (w *responseWriter) describe(status string) object {
	output := make([]object, len(w.items))
	for i, item := range w.items {
		output[i] = item.describe()
	}
	response := object{
		"id": w.id, "object": "response", "created_at": w.x.begun.Unix(), "status": status, "output": output,
		"error": nil, "incomplete_details": nil,
	}
	maps.Copy(response, w.settings)
	return response
}
