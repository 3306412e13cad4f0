package models

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// static is an embedder with no layers, as model2vec makes: a token's state is a row of a table.
type static struct {
	table value
	// These may be nil. They give each token's row, where tokens share rows, and a factor for its state.
	rows, weights value
}

// ImportStatic reads the weights in a folder, of which [checkpoint.IsStatic] holds.
func ImportStatic(folder *format.Folder) (_ *format.Model, err error) {
	defer graph.Catch(&err)
	tensors := checkpoint.OpenTensors(folder, checkpoint.Weights, "")
	c := readStatic(tensors)
	build := func(forward func(module)) *format.Model { return layers.Build("static embeddings", tensors, forward) }
	model := build(func(m module) { c.forward(m, layers.NewPadded(m)) })
	packed := build(func(m module) { c.forward(m, layers.NewPacked(m)) })
	model.Variants = map[string]*format.Model{format.Packed: packed}
	return model, nil
}

func readStatic(tensors *checkpoint.Tensors) (c static) {
	for _, name := range tensors.Names() {
		v := tensors.AsStored(name)
		rank, fits := 1, v.DType.IsFloat()
		switch {
		case slices.Contains(checkpoint.StaticTables, name) && c.table == nil:
			c.table = v
			rank, fits = 2, fits || v.DType == tensor.Int8 // model2vec keeps no scale for its int8
		case name == "weights":
			c.weights = v
		case name == "mapping":
			c.rows = v
			fits = !v.DType.IsFloat()
		default:
			graph.Check(refusal{reason: fmt.Sprintf("the tensor %.60q of a static embedder is not supported", name)})
		}
		if !fits || !graph.IsReal(v.DType) || v.Rank() != rank {
			graph.Failf("the tensor %q of a static embedder cannot be %v", name, v.Type)
		}
	}
	return c
}

func (c static) forward(m module, b layers.Batch) {
	take := func(list, ids value, dtype tensor.DType) value {
		return m.Cast(m.Op(ops.Gather{IDs: true}, list, ids), dtype)
	}
	rows := b.IDs()
	if c.rows != nil {
		rows = take(c.rows, b.IDs(), tensor.Int64)
	}
	states := take(c.table, rows, tensor.Float32)
	if c.weights != nil {
		states = m.Mul(states, m.Unsqueeze(take(c.weights, b.IDs(), tensor.Float32), -1))
	}
	m.Output("last_hidden_state", states)
}
