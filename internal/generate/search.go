package generate

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/ops"
)

// MaxBeams are the most that one search may have.
const MaxBeams = 64

// Task is a text for an [EncoderDecoder] to write.
type Task struct {
	// Source is what the encoder reads, and Start what the decoder's text begins with.
	Source, Start []int64
	// Sound is the source of a model with [Hearing]: a spectrogram of [mels, frames], which must not change.
	Sound []float32
	// Beams is the most texts that go on side by side. At first there is one.
	Beams int
	// Longest is the most tokens that a beam may have, with Start. The context and the memory limit may lower it.
	Longest int
}

// Prediction is what could follow one beam.
type Prediction struct {
	// Logits may be changed. Less the Normaliser, they are log-probabilities.
	Logits     []float32
	Normaliser float32
}

// Branch is a beam of the next step: one of this step's, by its index, and the tokens that follow that.
type Branch struct {
	Parent int
	IDs    []int64
}

// NoParent is the Parent of a beam that begins anew, with the same source.
const NoParent = -1

// Step is how a search goes on. With no branches it ends, as it must once its beams are as long as they may be.
type Step[T any] struct {
	Branches []Branch
	Value    T
}

// search is a task as the searcher has it.
type search struct {
	Task
	// ask has the caller choose, and hands the value to the reader.
	ask func([]Prediction) ([]Branch, error)
	// end is called once, with the search's error if it has one.
	end                 func(err error)
	shared              *memory.Pool // the budget that it shares with other jobs, if any
	admitted, abandoned atomic.Bool

	sourceLength int             // in positions
	account      *memory.Account // in shared
	sourcePages  []*page         // nil until the source is encoded
	beams        []*beam
	stalls       int // since its last pass
	hasEnded     bool
	err          error
}

// beam is one of a search's texts. It shares the pages of its beginning with those that branched from it.
type beam struct {
	pages   []*page
	length  int     // of what is written in them
	pending []int64 // follow that
}

func pagesFor(positions int) int { return generic.CeilDiv(positions, ops.PageLength) }
func positionsIn(pages int) int  { return pages * ops.PageLength }

// mostPages returns how many the search may come to hold.
func (s *search) mostPages() int { return pagesFor(s.sourceLength) + s.Beams*pagesFor(s.Longest-1) }

// parentOf returns the beam that a branch goes on from.
func (s *search) parentOf(next Branch) *beam {
	if next.Parent == NoParent {
		return &beam{}
	}
	return s.beams[next.Parent]
}

func (s *search) finish(err error) { s.hasEnded, s.err = true, err }

// Search yields the value of each step. An error ends the sequence. Leaving the loop or cancelling ctx ends the work.
//
// The function choose is given a prediction for each beam. Its calls come one at a time, on other goroutines than the
// reader's, and the last may come after the reader has left. A search does not wait for its reader, so a slow one
// keeps no pages from the others.
func Search[T any](
	ctx context.Context, m *EncoderDecoder, task Task, choose func([]Prediction, Progress) (Step[T], error),
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := stream(ctx, m, task, choose, func(value T) bool { return yield(value, nil) }); err != nil {
			var none T
			yield(none, err)
		}
	}
}

func stream[T any](
	ctx context.Context, m *EncoderDecoder, task Task,
	choose func([]Prediction, Progress) (Step[T], error), yield func(T) bool,
) error {
	s, err := m.newSearch(ctx, task)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	values := make(chan T, s.Longest) // each step adds a token
	s.ask = func(predictions []Prediction) ([]Branch, error) {
		step, err := choose(predictions, Progress{Longest: s.Longest})
		if err == nil {
			values <- step.Value
		}
		return step.Branches, err
	}
	return follow(ctx, m, s, values, yield)
}

// Explore runs a search that has no values on the way, and whose beams may begin anew with [NoParent].
// If it returns an error, a last call of choose may still come.
func Explore(
	ctx context.Context, m *EncoderDecoder, task Task, choose func([]Prediction, Progress) ([]Branch, error),
) error {
	s, err := m.newSearch(ctx, task)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	s.ask = func(predictions []Prediction) ([]Branch, error) {
		return choose(predictions, Progress{Longest: s.Longest})
	}
	return follow(ctx, m, s, make(chan struct{}), nil)
}

// follow hands a search to the searcher, and yields its values until it ends.
func follow[T any](ctx context.Context, m *EncoderDecoder, s *search, values chan T, yield func(T) bool) error {
	var failure error
	s.end = func(err error) {
		failure = err
		close(values)
	}
	m.searcher.add(s)
	defer s.abandoned.Store(true)

	settings, _ := ctx.Value(settingsKey{}).(Settings)
	var late, waited <-chan time.Time
	if !settings.StartBy.IsZero() {
		late = time.After(time.Until(settings.StartBy))
	}
	if settings.Waiting != nil {
		waited = time.Tick(waitingPeriod)
	}
	passes := m.searcher.count.Load()
	for {
		select {
		case value, more := <-values:
			if !more {
				return failure
			}
			if err := cmp.Or(context.Cause(m.searcher.lifetime), ctx.Err()); err != nil || !yield(value) {
				return err
			}
		case <-late:
			if !s.admitted.Load() {
				return fmt.Errorf("%w: the text's turn did not come", memory.ErrBusy)
			}
		case <-waited:
			if now := m.searcher.count.Load(); now > passes {
				passes = now
				settings.Waiting()
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
