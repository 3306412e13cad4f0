package task

import (
	"context"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tokenizer"
)

// loadWithPacked is skiff.Load, with the model's packed variant where that is the faster.
func loadWithPacked(source *engine.Source, options []skiff.Option) (*engine.Model, error) {
	config, err := engine.Configure(options)
	if err != nil {
		return nil, err
	}
	if config.Backend.Offloads != nil { // a vendor's place has kernels only for the operators of padded batches
		return engine.Load(source, config)
	}
	return engine.Load(source, config, format.Packed)
}

func (e *encoder) runPacked(ctx context.Context, batch []tokenizer.Encoding) ([][]float32, error) {
	var ids, types, positions []int64
	offsets := []int64{0}
	for _, text := range batch {
		ids = append(ids, text.IDs...)
		types = append(types, text.TypeIDs...)
		for position := range int64(len(text.IDs)) {
			positions = append(positions, position)
		}
		offsets = append(offsets, int64(len(ids)))
	}
	inputs := map[string][]int64{"input_ids": ids, "position_ids": positions, "offsets": offsets}
	if slices.ContainsFunc(e.inputs, func(p skiff.Port) bool { return p.Name == "token_type_ids" }) {
		inputs["token_type_ids"] = types
	}
	rows, err := e.forwardPacked(ctx, inputs)
	if err != nil {
		return nil, err
	}
	states := make([][]float32, len(batch))
	for i, text := range batch {
		size := generic.Pick(e.pooled, 1, len(text.IDs)) * e.width
		states[i] = rows[:size]
		rows = rows[size:]
	}
	return states, nil
}

func (e *encoder) forwardPacked(ctx context.Context, inputs map[string][]int64) (rows []float32, err error) {
	var second []float32
	err = engine.Run(ctx, e.packed, engine.Request[[]int64]{
		Inputs: inputs,
		Convert: func(dst *graph.Array, list []int64, _ *graph.Type) error {
			*dst = *graph.ArrayOf(list, len(list))
			return nil
		},
		Deliver: func(port *format.Port, result *graph.Array) error {
			switch port.Name {
			case e.output:
				rows = result.Floats()
			case e.secondOutput:
				second = result.Floats()
			}
			return nil
		},
	})
	if err == nil && second != nil {
		rows = interleave(rows, second)
	}
	return rows, err
}
