package gpu

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// newRange leaves floats to the CPU, which counts in float64.
func newRange(_ ops.Range, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if !n.Out[0].DType.IsInteger() {
		return nil
	}
	return kernel("range", func(q *queue, c *ops.Call) {
		l := q.begin("range")
		l.array("y", c.Out[0])
		l.wide("start", graph.Values[int64](c.In[0])[0])
		l.wide("step", graph.Values[int64](c.In[2])[0])
		l.each(c.Out[0].Size())
	}, 0, 1, 2)
}

// newRandom leaves normal numbers to the CPU, since float32 would give others.
func newRandom(op ops.Random, _ *graph.Node, _ *backend.Setup) *backend.Kernel {
	if op.Normal {
		return nil
	}
	return kernel("random", func(q *queue, c *ops.Call) {
		l := q.begin("random")
		l.array("seed", c.In[1])
		l.array("y", c.Out[0])
		l.each(c.Out[0].Size())
	}, 0)
}
