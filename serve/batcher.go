package serve

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
)

const (
	// turnTokens is the work that a worker takes at once: enough to fill its batches, and soon done.
	turnTokens = 512
	// A request of up to shortTokens need not wait for the end of a long one's turn.
	shortTokens = 256
)

// batcher shares an embedder between requests by fair queueing: the one that has had the fewest
// tokens since it came goes next. A turn takes texts from as many requests as fit, and never
// waits for more to come.
type batcher struct {
	embed   embedFunc
	workers int

	mu      sync.Mutex
	waiting []*job // those with texts that have not begun
	// clock is the tokens that a request would have had, had it always been waiting.
	clock int
	// working counts the workers, and onLong those in a turn of a long request.
	working, onLong int
}

// embedFunc does the work of a turn.
type embedFunc func(context.Context, vectorKind, []string) ([][]float32, error)

// job is one request.
type job struct {
	ctx     context.Context
	kind    vectorKind
	texts   []string
	tokens  []int
	short   bool
	vectors [][]float32
	done    chan struct{}
	err     error

	// Under the batcher's lock:
	left    []int // the texts that have not begun, the longest first, so that equal ones meet
	running int   // turns
	served  int   // on the batcher's clock
}

// part is the texts that one job has in a turn.
type part struct {
	*job
	indices []int
}

// do returns errNoTurn if none of the texts has begun when patience ends.
func (b *batcher) do(
	ctx context.Context, kind vectorKind, texts []string, tokens []int, patience time.Duration,
) ([][]float32, error) {
	j := &job{
		ctx: ctx, kind: kind, texts: texts, tokens: tokens,
		vectors: make([][]float32, len(texts)), done: make(chan struct{}),
	}
	total := 0
	for i := range texts {
		j.left = append(j.left, i)
		total += tokens[i]
	}
	j.short = total <= shortTokens
	slices.SortStableFunc(j.left, func(a, b int) int { return tokens[b] - tokens[a] })
	b.enqueue(j)
	defer b.withdraw(j, true)
	late := time.After(patience)
	for {
		select {
		case <-j.done:
			if j.err != nil {
				return nil, j.err
			}
			return j.vectors, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-late:
			if b.withdraw(j, false) {
				return nil, errNoTurn
			}
		}
	}
}

// enqueue starts a worker if there is room for one. A turn cannot be interrupted, and one long
// text on a large model takes a second, so short requests get one worker more beside long ones.
func (b *batcher) enqueue(j *job) {
	b.mu.Lock()
	defer b.mu.Unlock()
	j.served = b.clock
	b.waiting = append(b.waiting, j)
	for turn := b.nextTurn(); turn != nil; turn = b.nextTurn() {
		go b.work(turn)
	}
}

// withdraw takes a job out of the queue: one that has begun only if forced.
func (b *batcher) withdraw(j *job, force bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !force && len(j.left) < len(j.texts) {
		return false
	}
	b.waiting = slices.DeleteFunc(b.waiting, func(other *job) bool { return other == j })
	return true
}

// nextTurn counts a worker in and returns its turn, or returns nil if none should start.
func (b *batcher) nextTurn() []part {
	extra := b.working >= b.workers
	if len(b.waiting) == 0 || b.working > b.workers || extra && b.onLong == 0 {
		return nil
	}
	turn, tokens := b.takeTexts(extra)
	if turn == nil {
		return nil
	}
	b.clock += generic.CeilDiv(tokens, len(b.waiting))
	b.dropExhausted()
	b.working++
	if !turn[0].short {
		b.onLong++
	}
	return turn
}

// takeTexts fills a turn from the waiting jobs, the least served first.
func (b *batcher) takeTexts(onlyShort bool) (turn []part, tokens int) {
	slices.SortStableFunc(b.waiting, func(a, b *job) int { return cmp.Compare(a.served, b.served) })
	for _, j := range b.waiting {
		// Short requests go in turns of their own, which a long one's texts would slow.
		otherKind := turn != nil && (j.short != turn[0].short || j.kind != turn[0].kind)
		if otherKind || onlyShort && !j.short {
			continue
		}
		n := 0
		for _, i := range j.left {
			if tokens > 0 && tokens+j.tokens[i] > turnTokens {
				break
			}
			cost := max(j.tokens[i], 1)
			tokens += cost
			j.served += cost
			n++
		}
		if n > 0 {
			turn = append(turn, part{j, j.left[:n]})
			j.left = j.left[n:]
			j.running++
		}
	}
	return turn, tokens
}

func (b *batcher) dropExhausted() {
	b.waiting = slices.DeleteFunc(b.waiting, func(j *job) bool { return len(j.left) == 0 })
}

func (b *batcher) work(turn []part) {
	for turn != nil {
		errs := make([]error, len(turn))
		errs[0] = b.run(turn)
		if errs[0] != nil && len(turn) > 1 {
			for i := range turn { // one request's fault must not fail another
				errs[i] = b.run(turn[i : i+1])
			}
		}
		turn = b.finish(turn, errs)
	}
}

// finish answers the jobs that a turn has completed or failed, and returns the worker's next turn.
func (b *batcher) finish(turn []part, errs []error) []part {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, p := range turn {
		p.running--
		if errs[i] != nil {
			p.err = errs[i]
			p.left = nil
		}
		if p.running == 0 && len(p.left) == 0 {
			close(p.done)
		}
	}
	b.dropExhausted()
	b.working--
	if !turn[0].short {
		b.onLong--
	}
	return b.nextTurn()
}

// run stops once every job's client has left.
func (b *batcher) run(turn []part) (err error) {
	defer graph.Catch(&err)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var texts []string
	var gone atomic.Int64
	for _, p := range turn {
		for _, i := range p.indices {
			texts = append(texts, p.texts[i])
		}
		forget := context.AfterFunc(p.ctx, func() {
			if gone.Add(1) == int64(len(turn)) {
				cancel()
			}
		})
		defer forget()
	}
	vectors, err := b.embedPatiently(ctx, turn[0].kind, texts)
	if err != nil {
		return err
	}
	for _, p := range turn {
		for _, i := range p.indices {
			p.vectors[i] = vectors[0]
			vectors = vectors[1:]
		}
	}
	return nil
}

// embedPatiently waits out a passing lack of memory, which would cost a request all its earlier turns.
func (b *batcher) embedPatiently(ctx context.Context, kind vectorKind, texts []string) ([][]float32, error) {
	const pause, longest = 20 * time.Millisecond, 5 * time.Second
	start := time.Now()
	for {
		vectors, err := b.embed(ctx, kind, texts)
		if !errors.Is(err, memory.ErrBusy) || ctx.Err() != nil || time.Since(start) > longest {
			return vectors, err
		}
		time.Sleep(pause)
	}
}
