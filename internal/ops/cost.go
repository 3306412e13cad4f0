package ops

import "github.com/skiff/skiff/internal/graph"

// Flops counts the multiplications and additions in the products of a call, as
// their definitions have them. Other arithmetic counts as none.
func Flops(op graph.Op, c *Call) float64 {
	if fused, ok := op.(Fused); ok {
		op = fused.Core
	}
	if quantized, ok := op.(Quantized); ok {
		op = quantized.Core
	}
	last := func(a *graph.Array, back int) float64 { return float64(a.Dims[len(a.Dims)-back]) }
	results := float64(c.Out[0].Size())
	switch op.(type) {
	case MatMul, Coded:
		return 2 * results * last(c.In[0], 1)
	case Conv:
		return 2 * results * float64(graph.Size(c.In[1].Dims[1:]))
	case FilterGradient:
		return 2 * float64(c.In[1].Size()) * float64(graph.Size(c.Out[0].Dims[1:]))
	case AttentionGradient:
		return 2 * results / max(last(c.In[1], 1), 1) * last(c.In[2], 2) * (3*last(c.In[2], 1) + 2*last(c.In[3], 1))
	case ConvTranspose:
		return 2 * float64(c.In[0].Size()) * float64(graph.Size(c.In[1].Dims[1:]))
	case Attention:
		return 2 * results / max(last(c.In[2], 1), 1) * last(c.In[1], 2) * (last(c.In[1], 1) + last(c.In[2], 1))
	case Recurrent:
		return 2 * results * float64(c.In[1].Dims[0])
	}
	return 0
}
