package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Coded is a MatMul of float32 by a constant matrix that is kept in fewer bits:
// as float16 or bfloat16, or as integers that stand for (code - zero)·scale.
// At low precision floats, float32 too, may become such integers, but the input never does.
type Coded struct {
	MatMul MatMul
	// Block is how many neighbours in a sum share a scale and a zero point; 0 for floats.
	Block int
	// Scales and Zeros are float32 constants, like the matrix with one element for each block.
	Scales, Zeros Value
}

func (Coded) Name() string { return "CodedMatMul" }

func (o Coded) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	inferAs(r, o.MatMul, tensor.Float32)
}

func (o Coded) Expand(b *Builder, in []Value) []Value {
	w := b.Cast(in[1], tensor.Float32)
	if o.Block > 0 {
		within := 2 - OutputAxis(o.MatMul)
		blocks := b.Reshape(w, slices.Insert(MustBeKnown(o.Scales.Type), within, o.Block)...)
		w = b.Reshape(b.Mul(b.Sub(blocks, b.Unsqueeze(o.Zeros, within)), b.Unsqueeze(o.Scales, within)), MustBeKnown(w.Type)...)
	}
	return b.Node(o.MatMul, in[0], w)
}
