package cpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func reduceKernel(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.Reduce)
	fold, ok := block.Folds[op.Fn]
	if !ok {
		return nil
	}
	newRunner := func() backend.Runner { return &reduce{op: op, fold: fold} }
	return &backend.Kernel{Name: work.KernelName("reduce"), New: newRunner}
}

// A long axis is folded in chunks of a fixed length, and then the chunks' results
// are. That keeps sums accurate, and the same for any number of threads.
const (
	rowChunk    = 4096
	columnChunk = 256
	// columnBand is how many columns are folded at a time.
	columnBand = 256
)

// pass folds the middle axis of [outer, length, inner] to length chunks.
type pass struct{ outer, length, inner, chunk, chunks int }

type reduce struct {
	op     ops.Reduce
	fold   simd.Fold
	passes []pass

	pass
	x, y         []float32
	scale        float32
	units, parts int
}

func (r *reduce) Bind(c *ops.Call) {
	dims := slices.Clone(c.In[0].Dims)
	axes, _ := r.op.Axes(&c.Rule)
	r.passes = r.passes[:0]
	for end := len(dims); end > 0; end-- {
		start := end
		for start > 0 && (slices.Contains(axes, start-1) || dims[start-1] == 1) {
			start--
		}
		p := pass{
			outer: graph.Size(dims[:start]), length: graph.Size(dims[start:end]),
			inner: graph.Size(dims[end:]), chunk: columnChunk,
		}
		if p.inner == 1 {
			p.chunk = rowChunk
		}
		for ; p.length != 1; p.length = p.chunks {
			p.chunks = max(generic.CeilDiv(p.length, p.chunk), 1)
			r.passes = append(r.passes, p)
		}
		dims = slices.Replace(dims, start, end, 1)
		end = start
	}
}

func (r *reduce) Run(c *ops.Call) {
	r.x = c.In[0].Floats()
	if len(r.passes) == 0 {
		copy(c.Out[0].Floats(), r.x)
	}
	for i, p := range r.passes {
		r.pass, r.scale = p, 1
		r.y = c.Out[0].Floats()
		if i < len(r.passes)-1 {
			r.y = ops.Scratch[float32](c.Workspace, p.outer*p.chunks*p.inner)
		} else if r.op.Fn == ops.Mean {
			r.scale /= float32(c.In[0].Size() / len(r.y))
		}
		r.units = p.outer * p.chunks * generic.CeilDiv(p.inner, columnBand)
		r.parts = work.Split(c.Workspace, r.units, min(p.length, p.chunk)*min(p.inner, columnBand), 2*work.MinElements)
		c.Team.For(r.parts, r)
		r.x = r.y
	}
}

func (r *reduce) Do(_, part int) {
	bands := generic.CeilDiv(r.inner, columnBand)
	for unit, end := parallel.Share(r.units, r.parts, part); unit < end; unit++ {
		result, col := unit/bands, unit%bands*columnBand
		start := result % r.chunks * r.chunk
		length := min(r.chunk, r.length-start)
		x := r.x[min((result/r.chunks*r.length+start)*r.inner+col, len(r.x)):]
		y := r.y[result*r.inner+col:]
		if r.inner > 1 {
			k := simd.Window{
				Fold: r.fold, Channels: min(columnBand, r.inner-col), Rows: 1, Cols: length,
				Pixels: 1, X: x, XCol: r.inner, Scale: r.scale, Y: y,
			}
			k.Run()
			continue
		}
		k := simd.Reduce{Fold: r.fold, Rows: 1, Cols: length, X: x, XStride: length, Scale: r.scale, Y: y}
		if r.chunks == 1 {
			k.Rows = min(end-unit, work.BlockFloats/max(length, 1))
			unit += k.Rows - 1
		}
		k.Run()
	}
}
