package attention

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// WritePages is the kernel of [ops.WritePages], for rows of float32.
func WritePages(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if n.In[1].DType != tensor.Float32 {
		return nil
	}
	op := n.Op.(ops.WritePages)
	return &backend.Kernel{
		Name: work.KernelName("write pages"), Reads: []ops.Access{ops.Dense, ops.Strided},
		Aliases: backend.UpdatesFirstInput,
		New:     func() backend.Runner { return &pageWriter{op: op} },
	}
}

// pageWriter shares out the heads, since neighbouring positions of keys share their cache lines.
type pageWriter struct {
	op                  ops.WritePages
	strides             ops.PageStrides
	rows                matrices
	heads, width, parts int

	pages  *graph.Array
	slots  []int64
	halves work.PerWorker[uint16]
}

func (r *pageWriter) Bind(c *ops.Call) {
	r.strides = r.op.Strides(c.Out[0].Dims)
	r.rows.measure(c.In[1], 1)
	r.heads, r.width = c.In[1].Dims[1], c.In[1].Dims[2]
	r.parts = work.Split(c.Workspace, r.heads, c.In[2].Size()*r.width, work.MinElements/4)
}

func (r *pageWriter) Run(c *ops.Call) {
	r.pages = c.Out[0]
	r.rows.data = c.In[1].Floats()
	r.slots = ops.Scratch[int64](c.Workspace, c.In[2].Size())
	graph.Widen(r.slots, tensor.Int64, c.In[2].Bytes)
	for _, slot := range r.slots {
		if room := int64(r.pages.Dims[0] * r.strides.Length); slot < 0 || slot >= room {
			graph.Failf("%s", ops.UnknownSlot(slot, room))
		}
	}
	r.halves = work.NewPerWorker[uint16](c.Workspace, r.width)
	c.Team.For(r.parts, r)
}

func (r *pageWriter) Do(worker, part int) {
	s, halves := r.strides, r.halves.Of(worker)[:r.width]
	for head, end := parallel.Share(r.heads, r.parts, part); head < end; head++ {
		for token, slot := range r.slots {
			row := r.rows.of(token, head)[:r.width]
			at := int(slot)/s.Length*s.Page + head*s.Head + int(slot)%s.Length*s.Position
			if r.pages.DType == tensor.Float32 {
				spread(r.pages.Floats()[at:], row, s.Element)
				continue
			}
			k := simd.Narrow{Conversion: simd.Conversion{
				Format: simd.Float16, Rows: 1, Cols: r.width, Floats: row, Codes: memory.Cast[byte](halves),
			}}
			k.Run()
			spread(memory.Cast[uint16](r.pages.Bytes)[at:], halves, s.Element)
		}
	}
}

func spread[T any](dst, src []T, stride int) {
	if stride == 1 {
		copy(dst, src)
		return
	}
	for i, x := range src {
		dst[i*stride] = x
	}
}
