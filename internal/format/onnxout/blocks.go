package onnxout

import (
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() { define(decodedWeights) }

// decodedWeights gives GGUF's blocks as floats, since ONNX has no operator for most of their formats.
// Each weight is decoded only as it is written.
func decodedWeights(n *node, op ops.DecodeBlocks) []value {
	blocks, budget := n.in[0], n.budget
	if blocks.Constant == nil {
		graph.Failf("its blocks are not a constant")
	}
	weights := graph.Deferred(tensor.Float32, ops.MustBeKnown(n.out[0].Type), 1, func(dst []byte) error {
		op.Format.Layout().Decode(memory.Cast[float32](dst), blocks.Constant.Load(budget).Bytes)
		return nil
	})
	weights.Name = blocks.Name
	return just(weights)
}
