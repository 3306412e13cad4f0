package conv

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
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

// BytePool is the kernel of a maximum of bytes. Four channels go through it as the bits of one float.
func BytePool(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op, y := n.Op.(ops.Pool), n.Out[0]
	if !op.TakesQuads(y.Type) {
		return nil
	}
	fold := generic.Pick(y.DType == tensor.Int8, simd.FoldMaxInt8, simd.FoldMaxUint8)
	newRunner := func() backend.Runner { return &bytePool{pool{op: op, fold: fold}} }
	return &backend.Kernel{Name: work.KernelName("int8 pool"), New: newRunner}
}

type bytePool struct{ pool }

const quad = len(simd.Quad{})

func (r *bytePool) Bind(c *ops.Call) {
	r.pool.Bind(c)
	r.channels /= quad
	r.xPitch /= quad
	r.yPitch /= quad
}

func (r *bytePool) Run(c *ops.Call) {
	x, y := c.In[0].Bytes, c.Out[0].Bytes
	// A caller's own bytes may lie anywhere.
	if (memory.Address(x)|memory.Address(y))%uintptr(quad) != 0 {
		x = ops.Scratch[byte](c.Workspace, len(x))
		y = ops.Scratch[byte](c.Workspace, len(y))
		copy(x, c.In[0].Bytes)
		defer copy(c.Out[0].Bytes, y)
	}
	r.x, r.y = memory.Cast[float32](x), memory.Cast[float32](y)
	c.Team.For(r.parts, &r.pool)
}
