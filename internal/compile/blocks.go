package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var decodedWeights = as("decoded", node[ops.DecodeBlocks](nil, such(func(v value) bool { return v.Constant != nil })))

// keepBlockWeights leaves a GGUF file's weights in their blocks, where a kernel will multiply by them so.
func (c *Compiler) keepBlockWeights(g *graph.Graph) *graph.Graph {
	isStack := func(v value) bool {
		op, joins := graph.Producer[ops.Concat](v)
		return joins && op.Axis == 0 && v.Rank() == 2 && slices.ContainsFunc(v.Node.In, isDecoded)
	}
	byOutputs := func(op ops.MatMul) bool { return op.TransposeB }
	byInputs := func(op ops.MatMul) bool { return !op.TransposeB }
	alongRows := func(op ops.Gather) bool { return op.Axis == 0 }
	return replace(g, []rule{
		{as("y", node[ops.MatMul](nil, x, oneOf(decodedWeights, swapped(decodedWeights)))), c.decodedProduct},
		{as("y", node(byOutputs, x, as("stack", such(isStack)))), c.stackedProduct},
		{as("y", node(byInputs, x, as("stack", oneOf(decodedWeights, such(isStack))))), c.backwardProduct},
		{as("y", node(alongRows, decodedWeights, anything("ids"))), c.decodeOnlyRows},
	})
}

func isDecoded(v value) bool {
	_, decodes := graph.Producer[ops.DecodeBlocks](v)
	return decodes && v.Node.In[0].Constant != nil
}

// blockProduct returns that by some decoded weights, whose outputs are first, and whether it has a kernel.
func (c *Compiler) blockProduct(decoded value) (_ ops.EncodedProduct, hasKernel bool) {
	encoding := ops.Encoding{DType: tensor.Uint8, Format: decoded.Node.Op.(ops.DecodeBlocks).Format}
	op := ops.EncodedProduct{Core: ops.MatMul{TransposeB: true}, Weights: encoding}
	return op, c.hasKernel(op, decoded.Node.In[0])
}

func (c *Compiler) decodedProduct(m *match) value {
	outputsFirst := opOf[ops.MatMul](m, "y").TransposeB
	if swapped := m.old("swapped"); swapped != nil && swapsLastAxes(swapped) {
		outputsFirst = !outputsFirst
	}
	op, hasKernel := c.blockProduct(m.old("decoded"))
	if !outputsFirst || !hasKernel || c.isOffloaded(m.old("y").Node) {
		return nil
	}
	return m.Op(op, m.get("x"), m.old("decoded").Node.In[0])
}

// stackedProduct has a product for each run of the stack's parts that have one format.
func (c *Compiler) stackedProduct(m *match) value {
	var results []value
	for parts := m.old("stack").Node.In; len(parts) > 0; {
		if !isDecoded(parts[0]) {
			results = append(results, m.Op(ops.MatMul{TransposeB: true}, m.get("x"), m.current(parts[0])))
			parts = parts[1:]
			continue
		}
		op, hasKernel := c.blockProduct(parts[0])
		if !hasKernel || c.isOffloaded(m.old("y").Node) {
			return nil
		}
		var alike []value
		for decode := parts[0].Node.Op; len(parts) > 0 && isDecoded(parts[0]) && parts[0].Node.Op == decode; {
			alike = append(alike, parts[0].Node.In[0])
			parts = parts[1:]
		}
		results = append(results, m.Op(op, m.get("x"), graph.Stacked(alike, c.budget)))
	}
	if len(results) == 1 {
		return results[0]
	}
	return m.Concat(-1, results...)
}

// backwardProduct is the gradient of a product by blocks, whose sums run across them. No kernel does that, so the
// blocks are decoded in each run. That costs little beside a batch, and frozen weights keep their few bits.
func (c *Compiler) backwardProduct(m *match) (sum value) {
	parts := []value{m.old("stack")}
	if !isDecoded(parts[0]) {
		parts = parts[0].Node.In
	}
	start := 0
	for _, part := range parts {
		if !isDecoded(part) || part.Rank() != 2 {
			return nil
		}
		op, hasKernel := c.blockProduct(part)
		if !hasKernel {
			return nil
		}
		op.Core = ops.MatMul{}
		end := start + part.Dims[0].Int()
		sum = m.Plus(m.Op(op, m.Slice(m.get("x"), -1, start, end), part.Node.In[0]), sum)
		start = end
	}
	return sum
}

func (c *Compiler) decodeOnlyRows(m *match) value {
	decoded := m.old("decoded")
	if _, hasKernel := c.blockProduct(decoded); !hasKernel {
		return nil
	}
	return m.Op(decoded.Node.Op, m.Op(m.old("y").Node.Op, decoded.Node.In[0], m.get("ids")))
}
