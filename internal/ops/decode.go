package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// DecodeBlocks gives the float32 weights that bytes stand for, whose last axis is whole blocks of a GGUF format.
type DecodeBlocks struct{ Format quant.Format }

func (o DecodeBlocks) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	needType(r.In[0], tensor.Uint8)
	r.Declare(tensor.Float32)
	if r.Ranked() {
		r.Shape(0, decodedDims(o.Format, r.Dims(0)))
	}
}

func decodedDims(format quant.Format, stored []graph.Dim) []graph.Dim {
	layout, last := format.Layout(), graph.Axis(-1, len(stored))
	dims := slices.Clone(stored)
	if !stored[last].IsConst() {
		dims[last] = graph.Unknown
		return dims
	}
	if stored[last].Int()%layout.Bytes != 0 {
		graph.Failf("rows of %v bytes are not whole blocks of %v", stored[last], format)
	}
	dims[last] = graph.Int(stored[last].Int() / layout.Bytes * layout.Weights)
	return dims
}

func (o DecodeBlocks) Run(c *Call) { o.Format.Layout().Decode(c.Out[0].Floats(), c.In[0].Bytes) }
