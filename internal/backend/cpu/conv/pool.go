package conv

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Pool is the kernel of [ops.Pool].
func Pool(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.Pool)
	fold, ok := block.Folds[op.Fn]
	if !ok || op.Indices || len(op.Kernel) > 2 {
		return nil
	}
	return &backend.Kernel{
		Name: work.KernelName("pool"), Reads: []ops.Access{ops.Pitched}, Writes: ops.Pitched,
		New: func() backend.Runner { return &pool{op: op, fold: fold} },
	}
}

type pool struct {
	op   ops.Pool
	fold simd.Fold
	sliding
}

func (r *pool) Bind(c *ops.Call) { r.bind(c, r.op.Sweeps(c)) }

func (r *pool) Run(c *ops.Call) {
	r.x = c.In[0].Floats()
	r.y = c.Out[0].Floats()
	c.Team.For(r.parts, r)
}

func (r *pool) Do(_, part int) {
	for row, end := parallel.Share(r.rows, r.parts, part); row < end; row++ {
		for col := 0; col < r.across.Out; {
			k, _ := r.window(row, col)
			k.Fold, k.Scale = r.fold, 1
			if r.op.Fn == ops.Mean {
				k.Scale /= float32(max(r.op.Count(r.down, row%r.down.Out)*r.op.Count(r.across, col), 1))
			}
			k.Run()
			col += k.Pixels
		}
	}
}
