package cpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func resizeKernel(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.Resize)
	if op.Coordinates == ops.CropAndResize {
		return nil
	}
	return &backend.Kernel{Name: work.KernelName("resize"), New: func() backend.Runner { return &resize{op: op} }}
}

// resampling takes [outer, length, inner] to [outer, len(taps), inner].
type resampling struct {
	outer, length, inner int
	taps                 []taps
}

// taps are the weights of neighbouring inputs, from first on.
type taps struct {
	first   int
	weights []float32
}

type resize struct {
	op     ops.Resize
	passes []resampling

	resampling
	x, y  []float32
	parts int
}

func (r *resize) Bind(c *ops.Call) {
	dims, filters := slices.Clone(c.In[0].Dims), r.op.Filters(c)
	// The short rows of the inner axes go first, while there are fewest.
	slices.SortFunc(filters, func(a, b ops.Filter) int { return b.Axis - a.Axis })
	r.passes = r.passes[:0]
	for _, f := range filters {
		p := resampling{outer: graph.Size(dims[:f.Axis]), length: dims[f.Axis], inner: graph.Size(dims[f.Axis+1:])}
		room := make([]float32, len(f.Weight))
		for at := 0; at < len(f.Index); at += f.Width {
			t := taps{first: -1, weights: room[at:at]}
			for i, weight := range f.Weight[at:][:f.Width] {
				if weight == 0 {
					continue
				}
				if t.first < 0 {
					t.first = f.Index[at+i]
				}
				t.weights = t.weights[:f.Index[at+i]-t.first+1]
				t.weights[len(t.weights)-1] += float32(weight)
			}
			t.first = max(t.first, 0)
			p.taps = append(p.taps, t)
		}
		r.passes = append(r.passes, p)
		dims[f.Axis] = len(p.taps)
	}
}

func (r *resize) Run(c *ops.Call) {
	r.x = c.In[0].Floats()
	if len(r.passes) == 0 {
		copy(c.Out[0].Floats(), r.x)
	}
	for i, p := range r.passes {
		r.resampling = p
		r.y = c.Out[0].Floats()
		if i < len(r.passes)-1 {
			r.y = ops.Scratch[float32](c.Workspace, tensor.ShapeOf(p.outer, len(p.taps), p.inner).Size())
		}
		r.parts = work.Split(c.Workspace, p.outer*len(p.taps), p.inner, work.MinElements)
		c.Team.For(r.parts, r)
		r.x = r.y
	}
}

func (r *resize) Do(_, part int) {
	whole := r.inner - r.inner%simd.Lanes()
	row, end := parallel.Share(r.outer*len(r.taps), r.parts, part)
	for outer, at := row/len(r.taps), row%len(r.taps); row < end; row, at = row+1, at+1 {
		if at == len(r.taps) {
			outer, at = outer+1, 0
		}
		t := &r.taps[at]
		x := r.x[(outer*r.length+t.first)*r.inner:]
		y := r.y[row*r.inner:][:r.inner]
		if len(t.weights) == 1 && t.weights[0] == 1 {
			copy(y, x)
			continue
		}
		if whole > 0 {
			k := simd.Gemv{
				N: whole, K: len(t.weights), A: t.weights, B: x, BStride: r.inner,
				PanelStride: gemm.FloatTile.Columns, C: y,
			}
			k.Run()
		}
		for i := whole; i < r.inner; i++ {
			var sum float32
			for tap, weight := range t.weights {
				sum += weight * x[tap*r.inner+i]
			}
			y[i] = sum
		}
	}
}
