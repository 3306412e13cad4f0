package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// widenHalves has arithmetic on float16 and bfloat16 done in float32, which the
// tuned kernels take. Values are rounded only at the model's own casts and where
// they leave the arithmetic. What is only ever moved, such as a table of
// embeddings, stays narrow.
func widenHalves(g *graph.Graph) *graph.Graph {
	wide := map[value]value{}
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		isHalf := func(v value) bool { return v.Kind == graph.Tensor && ops.IsHalf(v.DType) }
		in := w.Values(n.In)
		first := slices.IndexFunc(in, isHalf)
		if first < 0 {
			return nil
		}
		if _, casts := n.Op.(ops.Cast); casts && wide[in[0]] != nil {
			return b.Node(n.Op, wide[in[0]])
		}
		if !computes(n.Op) && (!moves(n.Op) || !slices.ContainsFunc(in, func(v value) bool { return wide[v] != nil })) {
			return nil
		}
		for i, v := range in {
			if wide[v] != nil {
				in[i] = wide[v]
			} else if isHalf(v) {
				in[i] = b.Cast(v, tensor.Float32)
			}
		}
		out := b.Node(n.Op, in...)
		for i, v := range out {
			if isHalf(n.Out[i]) {
				out[i] = b.Cast(v, n.Out[i].DType)
				wide[out[i]] = v
			}
		}
		return out
	})
}

// computes leaves out Quantize, whose codes would depend on the width of its division.
func computes(op graph.Op) bool {
	switch op.(type) {
	case ops.Unary, ops.Binary, ops.MatMul, ops.Conv, ops.ConvTranspose, ops.Pool, ops.Reduce, ops.CumSum,
		ops.Resize, ops.Softmax, ops.Norm, ops.Attention, ops.Recurrent:
		return true
	}
	return false
}

// moves reports whether an operator gives the same on wider inputs.
func moves(op graph.Op) bool {
	switch op.(type) {
	case ops.Viewer, ops.Concat, ops.Pad, ops.Where, ops.Shape, ops.Gather, ops.GatherElements, ops.GatherND, ops.ScatterND, ops.ScatterElements:
		return true
	}
	return false
}

// minHalfWeights is the size from which a matrix is kept in 16 bits. A product
// with one row is then as fast as the weights can be read, and one with many
// pays a little to widen them.
const minHalfWeights = 16 << 10

var (
	halfWeights = as("w", such(func(v value) bool {
		return v.Constant != nil && ops.IsHalf(v.DType) && v.Rank() == 2 && v.Size().Int() >= minHalfWeights
	}))
	widened         = func(p pattern) pattern { return is(ops.Cast{To: tensor.Float32}, p) }
	swapped         = func(p pattern) pattern { return as("swapped", node[ops.Transpose](nil, p)) }
	halfWeightRules = []rule{{
		as("y", node[ops.MatMul](nil, x, oneOf(widened(oneOf(halfWeights, swapped(halfWeights))), swapped(widened(halfWeights))))),
		func(m *match) value {
			op := opOf[ops.MatMul](m, "y")
			if swapped := m.old("swapped"); swapped != nil && swapsLastAxes(swapped) {
				op.TransposeB = !op.TransposeB
			}
			return m.Op(ops.Coded{MatMul: op}, m.get("x"), m.get("w"))
		},
	}}
)
