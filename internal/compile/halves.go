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
		ops.Resize, ops.Softmax, ops.Norm, ops.Attention, ops.Rotary, ops.Recurrent:
		return true
	}
	return false
}

// moves reports whether an operator gives the same on wider inputs.
func moves(op graph.Op) bool {
	switch op.(type) {
	case ops.Viewer, ops.Concat, ops.Pad, ops.Where, ops.Shape,
		ops.Gather, ops.GatherElements, ops.GatherND, ops.ScatterND, ops.ScatterElements:
		return true
	}
	return false
}

// isHalfMatrix reports whether v is weights of 16 bits, or several that folding will join.
func isHalfMatrix(v value) bool {
	parts := []value{v}
	if _, joins := graph.Producer[ops.Concat](v); joins {
		parts = v.Node.In
	}
	return ops.IsHalf(v.DType) && v.Rank() == 2 && allConstant(parts)
}

func widened(p pattern) pattern { return is(ops.Cast{To: tensor.Float32}, p) }

func swapped(p pattern) pattern { return as("swapped", node[ops.Transpose](nil, p)) }

// keepHalfWeights leaves weights in 16 bits, where a kernel will multiply by them so.
func (c *Compiler) keepHalfWeights(g *graph.Graph) *graph.Graph {
	halves := as("w", such(isHalfMatrix))
	weights := oneOf(widened(halves), widened(swapped(halves)), swapped(widened(halves)))
	varying := varyingValues(g)
	input := as("x", such(func(v value) bool { return varying[v] })) // a product of constants is for folding
	return replace(g, []rule{{as("y", node[ops.MatMul](nil, input, weights)), c.halfProduct}})
}

// varyingValues returns those that depend on an input.
func varyingValues(g *graph.Graph) map[value]bool {
	varying := map[value]bool{}
	for _, v := range g.Inputs {
		varying[v] = true
	}
	for _, n := range g.Nodes {
		varies := slices.ContainsFunc(n.In, func(v value) bool { return varying[v] })
		for _, v := range n.Out {
			varying[v] = varies
		}
	}
	return varying
}

func (c *Compiler) halfProduct(m *match) value {
	core, w := opOf[ops.MatMul](m, "y"), m.get("w")
	if swapped := m.old("swapped"); swapped != nil && swapsLastAxes(swapped) {
		core.TransposeB = !core.TransposeB
	}
	op := ops.EncodedProduct{Core: core, Weights: ops.Encoding{DType: w.DType}}
	if !c.hasKernel(op, w) || c.isOffloaded(m.old("y").Node) {
		return nil
	}
	return m.Op(op, m.get("x"), w)
}
