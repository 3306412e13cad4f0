package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func constant(name string) pattern {
	return as(name, such(func(v value) bool { return v.Constant != nil }))
}

// viewed fits p, or p reshaped or transposed up to some number of times. It names
// the result "viewed".
func viewed(p pattern) pattern {
	within := p
	for range 3 {
		within = oneOf(p, node[ops.Transpose](nil, within), node[ops.Relabeling](nil, within), node[ops.Relabeling](nil, within, such(func(value) bool { return true })))
	}
	return as("viewed", within)
}

// reviewed applies to v the views that lead from the value with a name to "viewed".
func (m *match) reviewed(name string, v value) value {
	var redo func(old value) value
	redo = func(old value) value {
		if old == m.old(name) {
			return v
		}
		in := []value{redo(old.Node.In[0])}
		for _, other := range old.Node.In[1:] {
			in = append(in, m.current(other))
		}
		return m.Op(old.Node.Op, in...)
	}
	return redo(m.old("viewed"))
}

// dynamic fits an output of the one DynamicQuantize in a match.
func dynamic(output int) pattern {
	return func(m *match, v value, rest func() bool) bool {
		_, ok := graph.Producer[ops.DynamicQuantize](v)
		return ok && v.Index == output && as("dynamic", such(func(value) bool { return true }))(m, v.Node.Out[0], rest)
	}
}

// quantizedRules find the products that have integer kernels, in the three ways
// that models spell them, and those whose weights alone are quantised.
func (c *compiler) quantizedRules() []rule {
	toFloat := func(p pattern) pattern { return is(ops.Cast{To: tensor.Float32}, p) }
	sums := func(x, zero pattern) pattern {
		return as("sums", node[ops.Integer](nil, x, constant("w"), zero, constant("w zero")))
	}
	static := sums(x, scalar("zero"))
	decoded := viewed(as("decoded", is(ops.Dequantize{}, x, scalar("scale"), scalar("zero"))))
	weights := as("weights", is(ops.Dequantize{}, constant("w"), constant("w scale"), constant("w zero")))
	term := func(name string) pattern {
		return is(ops.Dequantize{}, as(name, such(func(v value) bool { return ops.IsByte(v.DType) })), scalar(name+" scale"), scalar(name+" zero"))
	}
	return []rule{
		{as("y", oneOf(node[ops.MatMul](nil, decoded, weights), node[ops.Conv](nil, decoded, weights))), func(m *match) value {
			if !ops.IsByte(m.old("x").DType) || !isFloat32(m.old("y")) || m.old("zero").DType != m.old("x").DType ||
				!sameShape(m.old("decoded"), m.old("x")) || !sameShape(m.old("weights"), m.old("w")) {
				return nil
			}
			return c.integerProduct(m, m.old("y").Node.Op, m.reviewed("decoded", m.get("x")), m.old("w scale"))
		}},
		{toFloat(oneOf(add(static, constant("offsets")), static)), c.staticProduct},
		{mul(toFloat(sums(viewed(dynamic(0)), dynamic(2))), oneOf(dynamic(1), mul(dynamic(1), constant("factor")))), func(m *match) value {
			y := c.integerProduct(m, opOf[ops.Integer](m, "sums").Core, m.reviewed("dynamic", m.current(m.old("dynamic").Node.In[0])), nil)
			if factor := m.get("factor"); factor != nil && y != nil {
				return m.Mul(y, factor)
			}
			return y
		}},
		{as("y", node[ops.MatMul](nil, x, as("matrix", oneOf(weights, node[ops.Reshape](nil, weights, constant("shape")))))), codedProduct},
		{is(ops.Quantize{}, add(term("a"), term("b")), scalar("scale"), scalar("zero")), addCodes},
		{as("y", node(func(op ops.Pool) bool { return op.Fn == ops.Maximum && !op.Indices }, x)), poolBytes},
	}
}

// integerProduct returns the Quantized that a match comes to, or nil if it has no kernel.
func (c *compiler) integerProduct(m *match, core graph.Op, x, scales value) value {
	w, axis := m.old("w"), ops.OutputAxis(core)
	if conv, convolves := core.(ops.Conv); !ops.IsByte(w.DType) || w.Size() == graph.Int(0) || m.old("w zero").DType != w.DType ||
		convolves && conv.Groups != 1 || !convolves && w.Rank() != 2 {
		return nil
	}
	n := w.Dims[axis].Int()
	op := ops.Quantized{Core: core, Zero: int(m.number("zero", 0))}
	op.Zeros = perOutput[int64](c, m.old("w zero"), n, w.Rank()-axis, 0)
	op.Scales = perOutput[float64](c, scales, n, w.Rank()-axis, 1)
	op.Offsets = perOutput[int64](c, m.old("offsets"), n, 1, 0)
	if op.Zeros == nil || op.Scales == nil || op.Offsets == nil {
		return nil
	}
	for i := range op.Scales {
		op.Scales[i] *= m.number("scale", 1)
	}
	y := m.Op(op, x, w)
	if offsets := m.old("offsets"); offsets != nil && !fits(offsets, y.Dims) {
		return nil
	}
	return y
}

// perOutput returns n numbers from a constant that varies along one axis at most,
// counted from the end; or n of a fallback if there is no constant; or else nil.
func perOutput[T graph.Wide](c *compiler, v value, n, fromEnd int, fallback T) []T {
	switch {
	case v == nil:
		return slices.Repeat([]T{fallback}, n)
	case v.Size() != graph.Int(1) && (v.Size() != graph.Int(n) || v.Rank() < fromEnd || v.Dims[v.Rank()-fromEnd] != graph.Int(n)):
		return nil
	}
	values := graph.Values[T](v.Constant.Load(c.budget))
	return slices.Repeat(values, n/len(values))
}

// staticProduct leaves a convolution of groups to the float kernels.
func (c *compiler) staticProduct(m *match) value {
	core := opOf[ops.Integer](m, "sums").Core
	_, convolves := core.(ops.Conv)
	if y := c.integerProduct(m, core, m.get("x"), nil); y != nil || !convolves {
		return y
	}
	unit := ops.Scalar(tensor.Float32, 1)
	y := m.Op(core, m.Op(ops.Dequantize{}, m.get("x"), unit, m.get("zero")), m.Op(ops.Dequantize{}, m.get("w"), unit, m.get("w zero")))
	if offsets := m.get("offsets"); offsets != nil {
		return m.Add(y, m.Cast(offsets, tensor.Float32))
	}
	return y
}

// codedProduct keeps weights as their codes, if they share scales in blocks along the sum.
func codedProduct(m *match) value {
	op, w, matrix := ops.Coded{MatMul: opOf[ops.MatMul](m, "y")}, m.old("w"), m.old("matrix")
	if matrix.Rank() != 2 || matrix.Size() == graph.Int(0) || !isFloat32(matrix) || !sameShape(m.old("weights"), w) ||
		!w.DType.IsInteger() || w.DType.Bits() > 8 {
		return nil
	}
	outputs := ops.OutputAxis(op.MatMul)
	dims, within := ops.MustBeKnown(w.Type), 1-outputs
	if w.Rank() == 3 && w.Dims[2*outputs] == matrix.Dims[outputs] {
		within = 2 - outputs
	} else if !sameShape(w, matrix) {
		return nil
	}
	op.Block, dims[within] = dims[within], 1
	blocks := ops.MustBeKnown(matrix.Type)
	blocks[1-outputs] /= op.Block
	perBlock := func(v value) value {
		if !fits(v, graph.Dims(dims)) {
			return nil
		}
		return graph.Deferred(tensor.Float32, blocks, v.Constant.Cost+1, func(dst []byte) error {
			wide := ops.Evaluate(ops.Cast{To: tensor.Float32}, []*graph.Array{v.Constant.Load(memory.DefaultBudget())}, memory.DefaultBudget())[0]
			region := ops.BroadcastRegion(wide.Dims, dims)
			region.Copy(&graph.Array{Bytes: dst}, wide)
			return nil
		})
	}
	if op.Scales, op.Zeros = perBlock(m.old("w scale")), perBlock(m.old("w zero")); op.Scales == nil || op.Zeros == nil {
		return nil
	}
	return m.Op(op, m.get("x"), m.Reshape(w, ops.MustBeKnown(matrix.Type)...))
}

// addCodes takes each term straight to the scale of the sum, which spares a division.
func addCodes(m *match) value {
	scale := m.number("scale", 1)
	if !(scale > 0) || !isFloat32(m.old("scale")) || m.old("scale").Rank()+m.old("a scale").Rank()+m.old("b scale").Rank() > 0 {
		return nil
	}
	term := func(name string) value {
		return m.Op(ops.Dequantize{}, m.get(name), ops.Scalar(tensor.Float32, m.number(name+" scale", 1)/scale), m.get(name+" zero"))
	}
	return m.Op(ops.Quantize{}, m.Add(term("a"), term("b")), ops.Scalar(tensor.Float32, 1), m.get("zero"))
}

func poolBytes(m *match) value {
	x := m.get("x")
	if !ops.IsByte(x.DType) {
		return nil
	}
	y := m.Op(opOf[ops.Pool](m, "y"), m.Cast(x, tensor.Float32))
	return m.Op(ops.Quantize{}, y, ops.Scalar(tensor.Float32, 1), ops.Scalar(x.DType, 0))
}

// lowerQuantized replaces what no kernel takes by its definition, which then
// folds into weights or fuses with its neighbours.
func lowerQuantized(g *graph.Graph) *graph.Graph {
	return rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		in := w.Values(n.In)
		if slices.ContainsFunc(in, func(v value) bool { return !v.Ranked }) {
			return nil
		}
		switch op := n.Op.(type) {
		case ops.Quantize, ops.Dequantize:
			if !ops.CanLink(n) || in[0].Constant != nil {
				return op.(ops.Composite).Expand(b, in)
			}
		case ops.DynamicQuantize:
			return op.Expand(b, in)
		case ops.Integer:
			if in[1].Static() {
				return op.Expand(b, in)
			}
		}
		return nil
	})
}
