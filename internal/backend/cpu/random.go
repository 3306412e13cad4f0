package cpu

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// uniform shares out the noise of dropout, which has as many numbers as a network's activations.
type uniform struct {
	y     []float32
	seed  int64
	parts int
}

func randomKernel(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if n.Op.(ops.Random).Normal {
		return nil
	}
	return &backend.Kernel{Name: "uniform", New: func() backend.Runner { return &uniform{} }}
}

func (r *uniform) Bind(c *ops.Call) {
	r.parts = work.Split(c.Workspace, c.Out[0].Size(), 1, work.MinElements)
}

func (r *uniform) Run(c *ops.Call) {
	r.y, r.seed = c.Out[0].Floats(), memory.Cast[int64](c.In[1].Bytes)[0]
	c.Team.For(r.parts, r)
}

func (r *uniform) Do(_, part int) {
	first, end := parallel.Share(len(r.y), r.parts, part)
	ops.UniformFloats(r.y[first:end], r.seed, first)
}
