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

// Unpool is the kernel of [ops.Unpool].
func Unpool(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.Unpool)
	if len(op.Pool.Kernel) > 2 {
		return nil
	}
	newRunner := func() backend.Runner { return &unpool{op: op} }
	return &backend.Kernel{Name: work.KernelName("pool gradient"), New: newRunner}
}

// unpool hands a row of gradients out to each tap in turn. Windows may overlap, so
// a part is whole images.
type unpool struct {
	op                      ops.Unpool
	down, across            ops.Sweep
	images, channels, parts int

	call *ops.Call
	rows work.PerWorker[float32]
}

func (r *unpool) Bind(c *ops.Call) {
	r.down, r.across = planar(r.op.Sweeps(c))
	r.images = c.Out[0].Dims[0]
	r.channels = block.Width(c.Out[0])
	r.parts = work.Split(c.Workspace, r.images, c.Out[0].Size()/r.images, work.MinElements)
}

func (r *unpool) Run(c *ops.Call) {
	r.call = c
	r.rows = work.NewPerWorker[float32](c.Workspace, 3*r.across.Out*r.channels)
	c.Team.For(r.parts, r)
}

func (r *unpool) Do(worker, part int) {
	down := &r.down
	length := r.across.Out * r.channels
	wide := r.across.In * r.channels
	g := r.call.In[0].Floats()
	x := r.call.In[1].Floats()
	y := r.call.In[2].Floats()
	sums := r.call.Out[0].Floats()
	shares := r.rows.Of(worker)
	for image, end := parallel.Share(r.images, r.parts, part); image < end; image++ {
		clear(sums[image*down.In*wide:][:down.In*wide])
		for row := range down.Out {
			at := (image*down.Out + row) * length
			copy(shares, g[at:][:length])
			for col := 0; col < r.across.Out && r.op.Pool.Fn == ops.Mean; col++ {
				count := r.op.Pool.Count(*down, row) * r.op.Pool.Count(r.across, col)
				pixel := shares[col*r.channels:]
				block.Unary(ops.Unary{Fn: ops.Affine, Alpha: 1 / float64(count)}, pixel, 0, pixel, 0, 1, r.channels)
			}
			for tap, last := down.Taps(row); tap < last; tap++ {
				from := (image*down.In + down.At(row, tap)) * wide
				r.handOut(sums[from:], x[from:], y[at:], shares)
			}
		}
	}
}

// handOut adds a row of shares to one row of the input's. A maximum uses its share up.
func (r *unpool) handOut(sums, x, y, shares []float32) {
	a, n := &r.across, r.channels
	for tap := range a.Kernel {
		first, end := a.Reached(tap)
		if first >= end {
			continue
		}
		pooled := func(row []float32) simd.Operand { return simd.Operand{Data: row[first*n:], Stride: n} }
		tapped := func(row []float32) simd.Operand {
			return simd.Operand{Data: row[a.At(first, tap)*n:], Stride: a.Stride * n}
		}
		given := pooled(shares)
		if r.op.Pool.Fn == ops.Maximum {
			left := given
			chosen := pooled(shares[a.Out*n:])
			size := (end - first) * n
			given = pooled(shares[2*a.Out*n:])
			block.Binary(simd.Equal, chosen, tapped(x), pooled(y), end-first, n)
			block.Binary(simd.Keep, given, left, chosen, 1, size)
			block.Binary(simd.Drop, left, left, chosen, 1, size)
		}
		block.Binary(simd.Add, tapped(sums), tapped(sums), given, end-first, n)
	}
}
