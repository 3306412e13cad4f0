package skiffbeam

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/skiff/skiff"
)

func init() {
	register.DoFn7x1[
		context.Context, beam.PaneInfo, beam.Window, beam.EventTime, beam.X, Tensors, emitTensors, error,
	](&inferFn{})
	register.Emitter3[beam.EventTime, beam.X, Tensors]()
}

// Infer turns a PCollection<KV<K, Tensors>> of a model's inputs into a
// PCollection<KV<K, Tensors>> of its outputs.
//
// Elements whose tensors differ only in the first dimension are joined along it, and the
// outputs are cut apart again. By default that is done only if the model gives this dimension
// one name on every input and output, and the name contains "batch". Otherwise elements run
// one at a time. Set BatchSize above 1 to promise that the dimension is a batch all the same.
func Infer(s beam.Scope, config Config, inputs beam.PCollection) beam.PCollection {
	config.mustBeValid()
	return beam.ParDo(s.Scope("skiffbeam.Infer"), &inferFn{Config: config}, inputs)
}

var models shelf[*skiff.Model]

type emitTensors = func(beam.EventTime, beam.X, Tensors)

type inferFn struct {
	Config Config
	model  *skiff.Model
	batch  batch[Tensors, Tensors]
}

func (f *inferFn) Setup() (err error) {
	load := func() (*skiff.Model, error) { return skiff.Load(f.Config.Model, f.Config.options()...) }
	f.model, err = models.get(f.Config, load)
	if err != nil {
		return err
	}
	f.batch.limit = f.Config.batchSize()
	f.batch.run = f.run
	ports := slices.Concat(f.model.Inputs(), f.model.Outputs())
	if !hasBatch(ports, f.Config.BatchSize > 1) {
		f.batch.limit = 1
	}
	return nil
}

// hasBatch reports whether all ports leave their first dimension open: under one
// name that means a batch, unless the user has promised that it is one.
func hasBatch(ports []skiff.Port, promised bool) bool {
	for _, p := range ports {
		open := p.Shape.Rank() > 0 && p.Shape.At(0) < 0
		if promised && (open || p.AnyRank) {
			continue
		}
		if !open || !meansBatch(p.DimNames[0]) || p.DimNames[0] != ports[0].DimNames[0] {
			return false
		}
	}
	return true
}

// meansBatch does not trust a name such as "N", which may count one element's points or
// time steps. Joining along such a dimension would let elements change each other's results.
func meansBatch(dimension string) bool { return strings.Contains(strings.ToLower(dimension), "batch") }

func (f *inferFn) StartBundle(emitTensors) { f.batch.reset() }

func (f *inferFn) ProcessElement(
	ctx context.Context, pane beam.PaneInfo, w beam.Window, time beam.EventTime,
	key beam.X, inputs Tensors, emit emitTensors,
) error {
	return f.batch.add(ctx, pane, w, time, key, inputs, emit)
}

func (f *inferFn) FinishBundle(ctx context.Context, emit emitTensors) error {
	return f.batch.flush(ctx, emit)
}

func (f *inferFn) run(ctx context.Context, elements []Tensors) ([]Tensors, error) {
	results := make([]Tensors, len(elements))
	for _, group := range joinable(elements) {
		alike := make([]Tensors, len(group))
		for i, at := range group {
			alike[i] = elements[at]
		}
		outputs, err := f.runJoined(ctx, alike)
		if err != nil {
			return nil, err
		}
		for i, at := range group {
			results[at] = outputs[i]
		}
	}
	return results, nil
}

func (f *inferFn) runJoined(ctx context.Context, elements []Tensors) ([]Tensors, error) {
	if len(elements) == 1 {
		outputs, err := f.model.Run(ctx, elements[0])
		return []Tensors{outputs}, err
	}
	inputs, rows, err := join(elements)
	if err != nil {
		return nil, err
	}
	outputs, err := f.model.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	return split(outputs, rows)
}
