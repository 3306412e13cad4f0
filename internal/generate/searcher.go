package generate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/graph"
)

const (
	// sourceTokens are encoded between two steps of the decoder, unless one source has more.
	sourceTokens = 1024
	// poolSlack is how many times the pages in use a pool may have room for.
	poolSlack = 2
	// keptBytes is the largest pool that is kept for the next search, where no other job could use the memory.
	keptBytes = 64 << 20
	// mostStalls bounds the wait for memory that other jobs hold, since they may be waiting for a search's.
	mostStalls = int(5 * time.Second / retryTime)
)

// searcher runs the searches of an [EncoderDecoder], on a goroutine that it has while there are any. It admits
// a search only when there is room for all the pages that it may need, so none ever has to give way.
type searcher struct {
	lifetime  context.Context // ends when it is closed
	stop      context.CancelCauseFunc
	count     atomic.Int64 // of passes
	pageBytes int

	mu      sync.Mutex
	arrived []*search
	working bool
	worker  sync.WaitGroup

	// The rest is the goroutine's own.
	waiting, running []*search // the oldest first
	passes           *searchPasses
	pool             *pool
	choosers         *parallel.Team
}

func newSearcher(passes *searchPasses, pages *pool) *searcher {
	r := &searcher{passes: passes, pool: pages, pageBytes: pages.pageBytes}
	r.choosers = parallel.NewTeam(pages.config.Threads)
	r.lifetime, r.stop = context.WithCancelCause(context.Background())
	return r
}

// room returns how many pages the searches may have together, under a budget that other jobs may share.
func (r *searcher) room(shared *memory.Pool) int {
	if shared == nil {
		return r.pool.mostPages(nil)
	}
	return min(r.pool.mostPages(nil), shared.Size()/2/poolSlack/r.pageBytes)
}

func (r *searcher) add(s *search) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := context.Cause(r.lifetime); err != nil {
		s.end(err)
		return
	}
	r.arrived = append(r.arrived, s)
	if !r.working {
		r.working = true
		r.worker.Go(r.work)
	}
}

func (r *searcher) close() {
	r.mu.Lock()
	r.stop(engine.ErrModelClosed)
	r.mu.Unlock()
	r.worker.Wait()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.pool.empty()
	r.passes.close()
}

func (r *searcher) work() {
	for r.takeArrivals() {
		passes := r.count.Load()
		r.admit()
		r.attempt(r.unencoded(), r.encode)
		r.attempt(r.encoded(), r.step)
		r.retire()
		if r.count.Load() == passes && len(r.running) > 0 {
			time.Sleep(retryTime)
		}
	}
}

// takeArrivals also decides whether the goroutine goes on, under the lock, so that no search is missed.
func (r *searcher) takeArrivals() (goesOn bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting, r.arrived = append(r.waiting, r.arrived...), nil
	r.working = len(r.waiting)+len(r.running) > 0
	return r.working
}

// admit starts the oldest searches that there is room for.
func (r *searcher) admit() {
	pages, beams := 0, 0
	for _, s := range r.running {
		pages += s.mostPages()
		beams += s.Beams
	}
	for ; len(r.waiting) > 0; r.waiting = slices.Delete(r.waiting, 0, 1) {
		s := r.waiting[0]
		if err := context.Cause(r.lifetime); err != nil || s.abandoned.Load() {
			s.end(err)
			continue
		}
		if pages+s.mostPages() > r.room(s.shared) || beams+s.Beams > MaxBeams {
			return
		}
		if s.shared != nil {
			s.account = s.shared.Open()
		}
		err := s.account.Take(poolSlack * s.mostPages() * r.pageBytes)
		if err != nil && len(r.running) > 0 {
			return
		}
		if err != nil {
			s.end(err)
			continue
		}
		pages += s.mostPages()
		beams += s.Beams
		s.admitted.Store(true)
		r.running = append(r.running, s)
	}
}

// unencoded returns the searches of the encoder's next pass.
func (r *searcher) unencoded() (batch []*search) {
	tokens := 0
	for _, s := range r.running {
		if s.sourcePages == nil && (tokens == 0 || tokens+s.sourceLength <= sourceTokens) {
			tokens += s.sourceLength
			batch = append(batch, s)
		}
	}
	return batch
}

func (r *searcher) encoded() []*search {
	return slices.DeleteFunc(slices.Clone(r.running), func(s *search) bool { return s.sourcePages == nil })
}

// attempt runs a pass. If that fails, it tries smaller ones, so that a search fails only for what it needs itself.
func (r *searcher) attempt(batch []*search, pass func(context.Context, []*search)) {
	if len(batch) == 0 {
		return
	}
	err := r.run(batch, pass)
	switch s := batch[0]; {
	case err == nil:
		r.count.Add(1)
	case len(batch) > 1:
		r.attempt(batch[:len(batch)/2], pass)
		r.attempt(batch[len(batch)/2:], pass)
	case errors.Is(err, memory.ErrBusy) && s.stalls < mostStalls:
		s.stalls++
	default:
		s.finish(cmp.Or(context.Cause(r.lifetime), err))
	}
}

// run charges the working memory of a pass to the budget that its searches share with other jobs.
func (r *searcher) run(batch []*search, pass func(context.Context, []*search)) error {
	ctx := r.lifetime
	if i := slices.IndexFunc(batch, func(s *search) bool { return s.shared != nil }); i >= 0 {
		account := batch[i].shared.Open()
		defer account.Close()
		ctx = memory.WithAccount(ctx, account)
	}
	return graph.Try(func() { pass(ctx, batch) })
}

// encode leaves the searches as they were if it fails.
func (r *searcher) encode(ctx context.Context, batch []*search) {
	pages := 0
	for _, s := range batch {
		pages += pagesFor(s.sourceLength) + s.Beams
	}
	r.pool.makeRoom(pages) // so that the pool moves once, and not again for the first steps
	err := graph.Try(func() {
		for _, s := range batch {
			for range pagesFor(s.sourceLength) {
				s.sourcePages = append(s.sourcePages, r.newPage())
			}
		}
		r.passes.encode(ctx, batch, r.pool.parts)
	})
	if err != nil {
		for _, s := range batch {
			r.release(s.sourcePages)
			s.sourcePages = nil
		}
	}
	graph.Check(err)
}

// step takes each search one token on. It may be tried again if it fails, since it would write the same keys.
func (r *searcher) step(ctx context.Context, batch []*search) {
	for _, s := range batch {
		for _, b := range s.beams {
			r.makeWritable(b)
		}
	}
	predictions := r.passes.decode(ctx, batch, r.pool.parts)
	branches := make([][]Branch, len(batch))
	r.choosers.Begin()
	r.choosers.For(len(batch), parallel.Func(func(_, i int) {
		s := batch[i]
		s.err = graph.Try(func() { branches[i] = s.choose(predictions[i], r.passes.vocabulary) })
	}))
	r.choosers.End()
	for i, s := range batch {
		s.stalls = 0
		s.hasEnded = len(branches[i]) == 0
		r.branch(s, branches[i])
	}
}

// choose asks how the search goes on, and holds the answer to what it was admitted for.
func (s *search) choose(predictions []Prediction, vocabulary int) []Branch {
	branches, err := s.ask(predictions)
	graph.Check(err)
	for _, next := range branches {
		graph.Check(checkIDs(next.IDs, vocabulary))
		parent := s.parentOf(next)
		length := parent.length + len(parent.pending) + len(next.IDs)
		if len(branches) > s.Beams || len(next.IDs) == 0 || length >= s.Longest {
			graph.Failf("a search has gone past its %d beams of %d tokens, or added none", s.Beams, s.Longest)
		}
	}
	return branches
}

// retire ends the searches that are over, once their memory is free for whatever their readers do next.
func (r *searcher) retire() {
	var ended []*search
	r.running = slices.DeleteFunc(r.running, func(s *search) bool {
		if err := context.Cause(r.lifetime); err != nil || s.abandoned.Load() {
			s.finish(err)
		}
		if s.hasEnded {
			ended = append(ended, s)
		}
		return s.hasEnded
	})
	for _, s := range ended {
		r.branch(s, nil)
		r.release(s.sourcePages)
		r.trim(s.shared != nil)
		if s.account != nil {
			s.account.Close()
		}
		s.end(s.err)
	}
}

// trim gives back the memory that no search is using, or is charged for.
func (r *searcher) trim(isShared bool) {
	if len(r.running) == 0 {
		r.passes.logits = nil
	}
	switch {
	case isShared && r.pool.used == 0:
		r.pool.empty()
	case isShared || r.pool.bytes() > keptBytes:
		r.pool.shrink()
	}
}
