package skiffbeam

import (
	"context"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
)

var batchSizes = beam.NewDistribution("skiff", "batch_size")

// batch gathers a bundle's elements, and emits a result for each.
type batch[In, Out any] struct {
	limit int
	run   func(context.Context, []In) ([]Out, error)

	times  []beam.EventTime
	keys   []beam.X
	values []In
}

func (b *batch[In, Out]) add(
	ctx context.Context, pane beam.PaneInfo, w beam.Window, time beam.EventTime,
	key beam.X, value In, emit func(beam.EventTime, beam.X, Out),
) error {
	b.times = append(b.times, time)
	b.keys = append(b.keys, key)
	b.values = append(b.values, value)
	// Beam emits into the window and the pane of the current element, and at a
	// bundle's end into the global window, as its only pane.
	_, global := w.(window.GlobalWindow)
	mayWait := global && pane.IsFirst && pane.IsLast
	if mayWait && len(b.values) < b.limit {
		return nil
	}
	return b.flush(ctx, emit)
}

func (b *batch[In, Out]) flush(ctx context.Context, emit func(beam.EventTime, beam.X, Out)) error {
	if len(b.values) == 0 {
		return nil
	}
	defer b.reset()
	batchSizes.Update(ctx, int64(len(b.values)))
	results, err := b.run(ctx, b.values)
	if err != nil {
		return err
	}
	for i, result := range results {
		emit(b.times[i], b.keys[i], result)
	}
	return nil
}

// reset also forgets a bundle that failed elsewhere, whose elements Beam will send again.
func (b *batch[In, Out]) reset() { b.times, b.keys, b.values = nil, nil, nil }
