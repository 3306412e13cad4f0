package cpu

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// byRows applies a kernel to the rows that the last axes of a dense input make.
type byRows struct {
	axes  int
	apply func(c *ops.Call, x, y []float32, first, rows, cols int)

	rows, cols, parts int
	call              *ops.Call
}

func rowKernel(name string, axes int, apply func(c *ops.Call, x, y []float32, first, rows, cols int)) *backend.Kernel {
	newRunner := func() backend.Runner { return &byRows{axes: axes, apply: apply} }
	return &backend.Kernel{Name: work.KernelName(name), New: newRunner}
}

func (r *byRows) Bind(c *ops.Call) {
	dims := c.In[0].Dims
	r.rows = graph.Size(dims[:len(dims)-r.axes])
	r.cols = graph.Size(dims[len(dims)-r.axes:])
	r.parts = work.Split(c.Workspace, r.rows, r.cols, work.MinElements)
}

func (r *byRows) Run(c *ops.Call) {
	r.call = c
	c.Team.For(r.parts, r)
}

func (r *byRows) Do(_, part int) {
	x := r.call.In[0].Floats()
	y := r.call.Out[0].Floats()
	step := max(work.BlockFloats/r.cols, 1)
	for row, end := parallel.Share(r.rows, r.parts, part); row < end; row += step {
		r.apply(r.call, x[row*r.cols:], y[row*r.cols:], row, min(step, end-row), r.cols)
	}
}

func softmaxKernel(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op, x := n.Op.(ops.Softmax), n.In[0]
	if op.Log || op.Axis != -1 && (!x.Ranked || op.Axis != x.Rank()-1) {
		return nil
	}
	k := rowKernel("softmax", 1, func(_ *ops.Call, x, y []float32, _, rows, cols int) {
		k := simd.Softmax{Rows: rows, Cols: cols, X: x, XStride: cols, Scale: 1, Y: y, YStride: cols}
		k.Run()
	})
	k.Aliases = backend.AnyInput
	return k
}

func normKernel(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op, x := n.Op.(ops.Norm), n.In[0]
	for _, v := range n.In[1:] {
		if !x.Ranked || v.Rank() < op.Axes || !v.Static() {
			return nil
		}
		row := v.Dims[v.Rank()-op.Axes:]
		if !v.Size().Equal(graph.Product(row)) || !graph.EqualDims(row, x.Dims[x.Rank()-op.Axes:]) {
			return nil
		}
	}
	return rowKernel("norm", op.Axes, func(c *ops.Call, x, y []float32, _, rows, cols int) {
		k := simd.Norm{
			Rows: rows, Cols: cols, X: x, XStride: cols, Epsilon: float32(op.Epsilon), RMS: op.RMS, Y: y, YStride: cols,
		}
		if len(c.In) > 1 {
			k.Gain = c.In[1].Floats()
		}
		if len(c.In) > 2 {
			k.Bias = c.In[2].Floats()
		}
		k.Run()
	})
}

func normGradientKernel(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.NormGradient).Norm
	return rowKernel("norm gradient", op.Axes, func(c *ops.Call, x, y []float32, first, rows, cols int) {
		k := simd.NormGradient{
			Rows: rows, Cols: cols, X: x, G: c.In[1].Floats()[first*cols:], Y: y,
			Epsilon: float32(op.Epsilon), RMS: op.RMS,
		}
		k.Run()
	})
}
