package gpu

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func canPool(op ops.Pool) bool {
	folds := op.Fn == ops.Sum || op.Fn == ops.Mean || op.Fn == ops.Maximum
	return folds && !op.Indices && len(op.Kernel) <= maxSpatial
}

func (l *launch) pool(op ops.Pool, sweeps []ops.Sweep, x, y *graph.Array) {
	l.array("x", x)
	l.array("y", y)
	l.int("channels", x.Dims[len(x.Dims)-1])
	l.flag("mean", op.Fn == ops.Mean)
	l.window("window", sweeps)
	for i := 0; op.CountPadding && i < len(sweeps); i++ {
		s := &sweeps[i]
		s.In, s.Before = s.Before+s.In+s.After, 0
	}
	l.window("counted", sweeps)
	l.each(y.Size())
}

func newPool(op ops.Pool, _ *graph.Node, _ *backend.Setup) *backend.Kernel {
	if !canPool(op) {
		return nil
	}
	return kernel("pool", func(q *queue, c *ops.Call) {
		l := q.begin("pool")
		l.folding(op.Fn, tensor.Float32)
		l.pool(op, op.Sweeps(c), c.In[0], c.Out[0])
	})
}

func newUnpool(op ops.Unpool, _ *graph.Node, _ *backend.Setup) *backend.Kernel {
	if !canPool(op.Pool) {
		return nil
	}
	return kernel("pool gradient", func(q *queue, c *ops.Call) {
		l := q.begin("unpool")
		l.array("g", c.In[0])
		l.array("pooled", c.In[2])
		l.flag("maximum", op.Pool.Fn == ops.Maximum)
		l.pool(op.Pool, op.Sweeps(c), c.In[1], c.Out[0])
	})
}
