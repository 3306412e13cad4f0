package task

import (
	"cmp"
	"context"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"golang.org/x/sync/errgroup"
)

const (
	// batchTokens bounds a batch of several texts, so that its activations stay in cache.
	batchTokens = 256
	// packedTokens does the same where there is no padding.
	packedTokens = 256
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
	order := longestFirst(lengths)

	// cost[i] is the least for the texts from i on, when the first batch ends at end[i].
	cost, end := make([]int, len(order)+1), make([]int, len(order))
	for i := len(order) - 1; i >= 0; i-- {
		padded := max(lengths[order[i]], allowed.length)
		for j := i + 1; j <= len(order); j++ {
			if j > i+1 && !allowed.admits(j-i, padded, lengths[order[j-1]]) {
				break
			}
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

// pack is [group] for a network that takes texts end to end, and so needs no padding.
func pack(lengths []int) (batches [][]int) {
	tokens := 0
	for _, text := range longestFirst(lengths) {
		if batches == nil || tokens+lengths[text] > packedTokens {
			batches = append(batches, nil)
			tokens = 0
		}
		last := len(batches) - 1
		batches[last] = append(batches[last], text)
		tokens += lengths[text]
	}
	return batches
}

// longestFirst returns the positions of the texts that have tokens.
func longestFirst(lengths []int) (order []int) {
	for i, n := range lengths {
		if n > 0 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return lengths[b] - lengths[a] })
	return order
}

// forEach calls do for 0 to n-1 on up to workers goroutines, and returns the
// first error, which cancels the other calls.
func forEach(ctx context.Context, n, workers int, do func(ctx context.Context, i int) error) error {
	calls, inner := errgroup.WithContext(ctx)
	calls.SetLimit(workers)
	for i := 0; i < n && inner.Err() == nil; i++ {
		calls.Go(func() (err error) {
			defer graph.Catch(&err) // no caller could recover on this goroutine
			return do(inner, i)
		})
	}
	return cmp.Or(calls.Wait(), context.Cause(ctx))
}
