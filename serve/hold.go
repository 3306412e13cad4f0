package serve

import (
	"errors"
	"fmt"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/task"
)

// heldShare is the part of the memory limit that requests may hold while their texts go on. A text that has
// begun waits for the working memory of its next pass, so what waits on it must never take all of that.
const heldShare = 4

// hold charges a request for bytes that it keeps until its last token.
func (x *exchange) hold(n int) error {
	return x.holdFor(n, "choices", "ask for fewer choices, tokens or logprobs, for simpler schemas, or for a stream")
}

// holdSpeech is hold for a transcription.
func (x *exchange) holdSpeech(n int) error {
	return x.holdFor(n, "sound and text", "send a shorter recording, or give the server more memory")
}

func (x *exchange) holdFor(n int, what, advice string) error {
	err := x.held.Take(n)
	if errors.Is(err, memory.ErrTooLarge) {
		return fmt.Errorf("%w: its %s need over %s, their share of the memory limit: %s",
			memory.ErrTooLarge, what, memory.Format(x.holdings.Size()), advice)
	}
	if err != nil {
		return err
	}
	return x.account.Take(n)
}

// These are the bytes that a reply takes, while it grows and then as JSON, for each byte of text,
// each call and each log probability.
const (
	keptByteCost    = 16
	keptCallCost    = 2 << 10
	keptLogprobCost = 768
)

// keep charges the request for a token that stays until the reply is written.
func (x *exchange) keep(token task.Token) error {
	cost := keptByteCost * (len(token.Text) + len(token.Reasoning))
	if call := token.ToolCall; call != nil {
		cost += keptByteCost * len(call.Arguments)
		if call.Name != "" {
			cost += keptCallCost
		}
	}
	if token.Logprobs != nil {
		cost += keptLogprobCost * (1 + len(token.Logprobs.Top))
	}
	return x.hold(cost)
}
