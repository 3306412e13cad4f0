package task

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/skiff/skiff/internal/graph"
)

const (
	// batchTokens bounds a batch of several texts, so that its activations stay in cache.
	batchTokens = 256
	// A text of fullSpeedTokens runs as fast alone as in a batch, so it is never padded.
	fullSpeedTokens = 32
	// runCost is what reading all the weights once more costs, in tokens.
	runCost = 8
)

// batching is what a network allows of a batch.
type batching struct {
	rows   int  // the number of texts, if that is fixed
	length int  // the number of tokens in each, if that is fixed
	masked bool // whether it can ignore padding
}

// group returns batches of positions in lengths, at the least cost in tokens and
// runs. The longest texts come first, so that concurrent runs end together. A
// text with no tokens is in no batch.
func group(lengths []int, allowed batching) [][]int {
	var order []int
	for i, n := range lengths {
		if n > 0 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return lengths[b] - lengths[a] })

	// cost[i] is the least for the texts from i on, when the first batch ends at end[i].
	cost, end := make([]int, len(order)+1), make([]int, len(order))
	for i := len(order) - 1; i >= 0; i-- {
		padded := max(lengths[order[i]], allowed.length)
		for j := i + 1; j <= len(order) && (j == i+1 || allowed.admits(j-i, padded, lengths[order[j-1]])); j++ {
			if c := runCost + max(j-i, allowed.rows)*padded + cost[j]; end[i] == 0 || c <= cost[i] {
				cost[i], end[i] = c, j
			}
		}
	}
	var batches [][]int
	for i := 0; i < len(order); i = end[i] {
		batches = append(batches, order[i:end[i]])
	}
	return batches
}

// admits reports whether a batch may have that many rows, all padded to a
// length, given the shortest text.
func (b batching) admits(rows, padded, shortest int) bool {
	switch {
	case shortest < padded && !b.masked:
		return false
	case b.rows > 0:
		return rows <= b.rows
	}
	return rows*padded <= batchTokens && (shortest == padded || shortest < fullSpeedTokens || b.length > 0)
}

// forEach calls do for 0 to n-1 on up to workers goroutines, and returns the
// first error, which cancels the other calls.
func forEach(ctx context.Context, n, workers int, do func(ctx context.Context, i int) error) error {
	inner, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var next atomic.Int64
	safely := func(i int) (err error) {
		defer graph.Catch(&err) // no caller could recover on another goroutine
		return do(inner, i)
	}
	work := func() {
		for i := next.Add(1) - 1; i < int64(n) && inner.Err() == nil; i = next.Add(1) - 1 {
			if err := safely(int(i)); err != nil {
				cancel(err)
			}
		}
	}
	var others sync.WaitGroup
	for range min(workers, n) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	return context.Cause(inner)
}
