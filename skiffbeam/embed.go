package skiffbeam

import (
	"context"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/skiff/skiff/task"
)

func init() {
	register.DoFn7x1[
		context.Context, beam.PaneInfo, beam.Window, beam.EventTime, beam.X, string, emitVector, error,
	](&embedFn{})
	register.Emitter3[beam.EventTime, beam.X, []float32]()
}

// Embed turns a PCollection<KV<K, string>> of texts into a PCollection<KV<K, []float32>>
// of their vectors, as a [task.Embedder] does.
func Embed(s beam.Scope, config Config, texts beam.PCollection) beam.PCollection {
	config.mustBeValid()
	return beam.ParDo(s.Scope("skiffbeam.Embed"), &embedFn{Config: config}, texts)
}

var embedders shelf[*task.Embedder]

type emitVector = func(beam.EventTime, beam.X, []float32)

type embedFn struct {
	Config Config
	batch  batch[string, []float32]
}

func (f *embedFn) Setup(ctx context.Context) error {
	embedder, err := embedders.get(f.Config, func() (*task.Embedder, error) {
		return task.NewEmbedder(ctx, f.Config.Model, task.WithModelOptions(f.Config.options()...))
	})
	f.batch.limit = f.Config.batchSize()
	f.batch.run = embedder.Embed
	return err
}

func (f *embedFn) StartBundle(emitVector) { f.batch.reset() }

func (f *embedFn) ProcessElement(
	ctx context.Context, pane beam.PaneInfo, w beam.Window, time beam.EventTime,
	key beam.X, text string, emit emitVector,
) error {
	return f.batch.add(ctx, pane, w, time, key, text, emit)
}

func (f *embedFn) FinishBundle(ctx context.Context, emit emitVector) error {
	return f.batch.flush(ctx, emit)
}
