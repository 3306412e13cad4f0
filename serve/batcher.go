package serve

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skiff/skiff/internal/graph"
)

// gatheredTexts is enough for texts of equal length to meet, and soon done.
const gatheredTexts = 128

// batcher embeds the texts of concurrent requests together. It never waits for more
// to come: a batch is whatever arrived while the workers were busy.
type batcher struct {
	embed   func(context.Context, []string) (vectors [][]float32, tokens []int, err error)
	observe func(texts float64)
	workers int

	mu      sync.Mutex
	waiting []*job
	working int
}

type job struct {
	ctx     context.Context
	texts   []string
	done    chan struct{}
	vectors [][]float32
	tokens  int
	err     error
}

// do returns errNoTurn if none of the texts has begun when patience ends. A large
// request queues again for each piece, so that small ones get their turns.
func (b *batcher) do(ctx context.Context, texts []string, patience time.Duration) (vectors [][]float32, tokens int, err error) {
	for piece := range slices.Chunk(texts, gatheredTexts) {
		j := &job{ctx: ctx, texts: piece, done: make(chan struct{})}
		if err := b.await(j, patience); err != nil {
			return nil, 0, err
		}
		vectors, tokens, patience = append(vectors, j.vectors...), tokens+j.tokens, math.MaxInt64
	}
	return vectors, tokens, nil
}

func (b *batcher) await(j *job, patience time.Duration) error {
	var late <-chan time.Time
	b.mu.Lock()
	if b.working < b.workers {
		b.working++
		go b.work([]*job{j})
	} else {
		b.waiting, late = append(b.waiting, j), time.After(patience)
	}
	b.mu.Unlock()
	for {
		select {
		case <-j.done:
			return j.err
		case <-j.ctx.Done():
			b.withdraw(j)
			return j.ctx.Err()
		case <-late:
			if b.withdraw(j) {
				return errNoTurn
			}
		}
	}
}

func (b *batcher) withdraw(j *job) (waited bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.waiting, j)
	if i >= 0 {
		b.waiting = slices.Delete(b.waiting, i, i+1)
	}
	return i >= 0
}

func (b *batcher) work(jobs []*job) {
	for ; len(jobs) > 0; jobs = b.next() {
		if err := b.run(jobs); err != nil && len(jobs) > 1 {
			for i := range jobs { // one request's fault must not fail another
				jobs[i].err = b.run(jobs[i : i+1])
			}
		} else if err != nil {
			jobs[0].err = err
		}
		for _, j := range jobs {
			close(j.done)
		}
	}
}

// next returns the oldest jobs, or retires the worker.
func (b *batcher) next() []*job {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := 0
	for texts := 0; n < len(b.waiting) && texts+len(b.waiting[n].texts) <= gatheredTexts; n++ {
		texts += len(b.waiting[n].texts)
	}
	if n == 0 {
		b.working--
	}
	jobs := slices.Clone(b.waiting[:n])
	b.waiting = slices.Delete(b.waiting, 0, n)
	return jobs
}

// run stops once every job's client has left.
func (b *batcher) run(jobs []*job) (err error) {
	defer graph.Catch(&err)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var texts []string
	var gone atomic.Int64
	for _, j := range jobs {
		texts = append(texts, j.texts...)
		defer context.AfterFunc(j.ctx, func() {
			if gone.Add(1) == int64(len(jobs)) {
				cancel()
			}
		})()
	}
	b.observe(float64(len(texts)))
	vectors, tokens, err := b.embed(ctx, texts)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		n := len(j.texts)
		for _, count := range tokens[:n] {
			j.tokens += count
		}
		j.vectors, vectors, tokens = vectors[:n], vectors[n:], tokens[n:]
	}
	return nil
}
