package cpu

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func scatterKernel(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.ScatterND)
	if !op.Combine || op.By != ops.Add {
		return nil
	}
	return &backend.Kernel{Name: work.KernelName("scatter"), New: func() backend.Runner { return scatterAdd{op} }}
}

// scatterAdd is the gradient of an embedding.
type scatterAdd struct{ op ops.ScatterND }

func (scatterAdd) Bind(*ops.Call) {}

func (r scatterAdd) Run(c *ops.Call) {
	y, updates := c.Out[0].Floats(), c.In[2].Floats()
	copy(y, c.In[0].Floats())
	r.op.Slices(c, func(from, to, length int) {
		sums := simd.Operand{Data: y[to:]}
		block.Binary(simd.Add, sums, sums, simd.Operand{Data: updates[from:]}, 1, length)
	})
}
