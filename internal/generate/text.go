package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
)

// Request is a text to continue. Its reader is given values of type T.
type Request[T any] struct {
	Prompt []int64
	// Choose is given the logits of what follows the text so far, which it may change. The calls come one
	// at a time, on other goroutines than the reader's, and the last may come after the reader has left.
	Choose func(logits []float32, p Progress) (Choice[T], error)
	// Likeliest, unless it is 0, says that Choose looks only at so many of the greatest logits, and not at
	// their places. It may then be given a [Progress.Shortlist].
	Likeliest int
	// Conversation, if set, is given the text's pages when it ends.
	Conversation *Conversation
}

// Progress is what a choice needs to know of its text.
type Progress struct {
	// Cached is how many of the prompt's tokens were not computed for this request.
	Cached int
	// Longest is the most tokens that the context and the memory limit allow. The text ends when it has so many.
	Longest int
	// Shortlist, if set, has the token of each logit. Those are then only the greatest, in descending order.
	Shortlist []int64
}

// Choice is how a text goes on.
type Choice[T any] struct {
	// IDs are the tokens that follow. There is at least one, unless the text ends.
	IDs   []int64
	Ends  bool
	Value T
}

// Settings are those of the texts that are continued under a context.
type Settings struct {
	// StartBy, if set, is when a text that still waits for room fails with [memory.ErrBusy].
	StartBy time.Time
	// Waiting, if set, is called on the reader's goroutine from time to time, as long as the decoder makes
	// passes. It tells a text that is queued, or whose prompt is being computed, from one that is stuck.
	Waiting func()
	// Hold, if set, is charged the bytes that a text keeps to its end beside its cache, and may refuse them.
	Hold func(bytes int) error
	// NoDrafts and Observe are for benchmarks. Observe is told of each step of the text's passes.
	NoDrafts bool
	Observe  func(exec.Event)
}

type settingsKey struct{}

// WithSettings returns a context that has some.
func WithSettings(ctx context.Context, s Settings) context.Context {
	return context.WithValue(ctx, settingsKey{}, s)
}

// WithoutStartBy returns a context for the later parts of a job, which wait as long as they must.
func WithoutStartBy(ctx context.Context) context.Context {
	settings, _ := ctx.Value(settingsKey{}).(Settings)
	settings.StartBy = time.Time{}
	return WithSettings(ctx, settings)
}

// Hold charges some bytes to a context's [Settings].
func Hold(ctx context.Context, bytes int) error {
	s, _ := ctx.Value(settingsKey{}).(Settings)
	if s.Hold == nil {
		return nil
	}
	return s.Hold(bytes)
}

// runAhead is how many choices may wait for a text's reader. Then the text waits, and the others go on.
const runAhead = 16

const waitingPeriod = 200 * time.Millisecond

// text is a request as the scheduler has it.
type text struct {
	Settings
	// ask has the request choose, and hands the value to the reader. unread counts those that it has not taken.
	ask    func(logits []float32, p Progress) (ids []int64, ends bool, err error)
	unread func() int
	// end is called once, with the text's error if it has one.
	end       func(err error)
	shared    *memory.Pool // the budget that the request shares with other jobs, if any
	keep      *lease       // its conversation's
	likeliest int          // its request's
	admitted  atomic.Bool

	ids     []int64
	lease   lease
	drafter drafter
	// computed counts the tokens that it has fed before its first choice, with which it has started.
	prompt, computed int
	started          bool
	// isPaused says that it waits for its reader. That may wake at any time, so each pass looks only once.
	isPaused bool
}

// pending returns the tokens whose keys and values are yet to be computed.
func (t *text) pending() []int64 { return t.ids[t.lease.length:] }

func (t *text) isUnderWay() bool { return t.started || t.lease.pages != nil }

// Continue yields the value of each choice. An error ends the sequence. Leaving the loop or
// cancelling ctx ends the work.
func Continue[T any](ctx context.Context, d *Decoder, r Request[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := read(ctx, d, r, func(value T) bool { return yield(value, nil) }); err != nil {
			var none T
			yield(none, err)
		}
	}
}

func read[T any](ctx context.Context, d *Decoder, r Request[T], yield func(T) bool) error {
	s := d.scheduler
	if err := cmp.Or(s.interruption(ctx), d.check(ctx, r.Prompt)); err != nil {
		return err
	}
	var failure error
	values := make(chan T, runAhead+maxDraftRows) // one pass makes no more choices
	t := newText(ctx, r, values)
	t.end = func(err error) {
		failure = err
		close(values)
	}
	s.post(func() { s.add(t) })
	defer s.post(func() { s.finish(t, nil) })
	defer runtime.KeepAlive(r.Conversation)

	var late, waited <-chan time.Time
	if t.Waiting != nil {
		waited = time.Tick(waitingPeriod)
	}
	passes := s.passes.Load()
	if !t.StartBy.IsZero() {
		late = time.After(time.Until(t.StartBy))
	}
	for {
		select {
		case value, more := <-values:
			if !more {
				return failure
			}
			s.post(nil) // it may have been waiting for this reader
			if err := s.interruption(ctx); err != nil || !yield(value) {
				return err
			}
		case <-late:
			if !t.admitted.Load() {
				return fmt.Errorf("%w: the text's turn did not come", memory.ErrBusy)
			}
		case <-waited:
			if s.passes.Load() > passes {
				passes = s.passes.Load()
				t.Waiting()
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func newText[T any](ctx context.Context, r Request[T], values chan<- T) *text {
	t := &text{ids: slices.Clone(r.Prompt), prompt: len(r.Prompt), likeliest: r.Likeliest}
	t.Settings, _ = ctx.Value(settingsKey{}).(Settings)
	t.shared = memory.AccountOf(ctx).Pool()
	if r.Conversation != nil {
		t.keep = r.Conversation.lease
	}
	t.unread = func() int { return len(values) }
	t.ask = func(logits []float32, p Progress) ([]int64, bool, error) {
		choice, err := r.Choose(logits, p)
		if err == nil && len(choice.IDs) == 0 && !choice.Ends {
			err = errors.New("a text neither ends nor goes on")
		}
		if err == nil {
			values <- choice.Value
		}
		return choice.IDs, choice.Ends, err
	}
	return t
}

// interruption returns why a text cannot go on, if it cannot.
func (s *scheduler) interruption(ctx context.Context) error {
	if s.lifetime.Err() != nil {
		return engine.ErrModelClosed
	}
	return ctx.Err()
}

// Logits returns those of the token that follows a text.
func (d *Decoder) Logits(ctx context.Context, ids []int64) (logits []float32, err error) {
	keep := func(logits []float32, _ Progress) (Choice[[]float32], error) {
		return Choice[[]float32]{Ends: true, Value: slices.Clone(logits)}, nil
	}
	err = read(ctx, d, Request[[]float32]{Prompt: ids, Choose: keep}, func(value []float32) bool {
		logits = value
		return true
	})
	return logits, err
}
