package ops

import "github.com/skiff/skiff/internal/graph"

// Flops counts the multiplications and additions in the products of a call, as
// their definitions have them. Other arithmetic counts as none.
func Flops(op graph.Op, c *Call) float64 {
	if fused, ok := op.(Fused); ok {
		op = fused.Core
	}
	if encoded, ok := op.(EncodedProduct); ok {
		op = encoded.Core
	}
	// last(i, 1) is the last dimension of input i, and last(i, 2) the one before.
	last := func(input, back int) float64 {
		dims := c.In[input].Dims
		return float64(dims[len(dims)-back])
	}
	perFilter := func(filters *graph.Array) float64 { return float64(graph.Size(filters.Dims[1:])) }
	results := float64(c.Out[0].Size())
	switch op := op.(type) {
	case MatMul:
		return 2 * results * last(0, 1)
	case Conv:
		return 2 * results * perFilter(c.In[1])
	case ExpandedDepthwise:
		return 2*float64(c.In[0].Size())*float64(c.In[1].Dims[0]) + 2*results*perFilter(c.In[3])
	case FilterGradient:
		return 2 * float64(c.In[1].Size()) * perFilter(c.Out[0])
	case ConvTranspose:
		return 2 * float64(c.In[0].Size()) * perFilter(c.In[1])
	case Attention:
		scores := results / max(last(2, 1), 1) * last(1, 2)
		return 2 * scores * (last(1, 1) + last(2, 1))
	case AttentionGradient:
		scores := results / max(last(1, 1), 1) * last(2, 2)
		return 2 * scores * (3*last(2, 1) + 2*last(3, 1))
	case SequenceAttention:
		return op.flops(c)
	case Recurrent:
		return 2 * results * float64(c.In[1].Dims[0])
	}
	return 0
}
