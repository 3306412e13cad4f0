package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
)

// Append extends a cache of [batch, heads, steps, depth] whose sequences differ
// in length. Its inputs are the cache, the new steps, how many old steps each
// sequence has, and a list of one length that all must fit in. The result has
// that length or the cache's, whichever is greater, and is filled up with zeros.
type Append struct{}

func (Append) Infer(r *graph.Rule) {
	r.Tensors(4, 4)
	if r.In[0].DType != r.In[1].DType {
		graph.Failf("the cache is %v, but the new steps are %v", r.In[0].DType, r.In[1].DType)
	}
	r.Declare(needReal(r.In[0].DType))
	if !r.Ranked(0, 1) || !r.Counted(3) {
		return
	}
	old, dims := r.Dims(0), slices.Clone(r.Dims(1))
	if len(old) != 4 || len(dims) != 4 || !r.In[2].DType.IsInteger() || len(r.Contents(3)) != 1 {
		graph.Failf("cannot append %v to %v", r.In[1], r.In[0])
	}
	for _, axis := range []int{0, 1, 3} {
		dims[axis] = agree(dims[axis], old[axis], "dimensions of the new steps and the cache")
	}
	agree(r.In[2].Size(), dims[0], "the numbers of lengths and sequences")
	dims[2] = old[2].Max(r.Contents(3)[0])
	r.Shape(0, dims)
}

func (Append) Run(c *Call) {
	old := c.In[0]
	fresh := c.In[1]
	y := c.Out[0]
	limit := load[int64](c, c.In[3])[0]
	heads := y.Dims[1]
	steps := fresh.Dims[2]
	stepBytes := y.Dims[3] * y.DType.Bits() / 8
	of := func(a *graph.Array, head int) []byte { return a.Bytes[head*a.Dims[2]*stepBytes:][:a.Dims[2]*stepBytes] }
	for i, kept := range load[int64](c, c.In[2]) {
		if kept < 0 || kept > int64(old.Dims[2]) || kept+int64(steps) > limit {
			graph.Failf("sequence %d would have %d old steps and %d new, "+
				"but the cache has %d and the total length is %d",
				i, kept, steps, old.Dims[2], limit)
		}
		for head := i * heads; head < (i+1)*heads; head++ {
			dst := of(y, head)
			dst = dst[copy(dst, of(old, head)[:int(kept)*stepBytes]):]
			clear(dst[copy(dst, of(fresh, head)):])
		}
	}
}
