// Package conv holds the kernels that slide a window over images, whose channels are last.
package conv

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Conv is the kernel of a float32 [ops.Conv], with an epilogue or without.
func Conv(op ops.Fused, core ops.Conv, n *graph.Node, s *backend.Setup) *backend.Kernel {
	w := n.In[1]
	if w.Size() == graph.Int(0) {
		return nil
	}
	dims, static := graph.Numbers(w.Dims)
	k := &backend.Kernel{Writes: ops.Pitched}
	var weights gemm.Weights
	switch {
	case static && w.Ranked && isDepthwise(core, dims):
		weights = gemm.NewWeights(s, w, tapsFirst{})
		k.Name = work.KernelName("depthwise")
		k.New = func() backend.Runner { return &depthwise{op: op, core: core, weights: weights} }
	case static && s.Winograd && fitsWinograd(core, dims):
		choice := newWinogradChoice(op, core, n, s)
		weights = choice.weights
		k.Name = choice.name()
		k.New = choice.newRunner
	default:
		weights = gemm.NewWeights(s, w, filters{core.Groups})
		k.Name = work.KernelName("convolution")
		k.New = func() backend.Runner { return &direct{op: op, core: core, weights: weights} }
	}
	k.Reads = gemm.FusedReads(op, ops.Pitched, weights.Access())
	return k
}

// filters is the form of a convolution's weights: for each group a matrix with
// a column for each output, and a row for each tap and channel.
type filters struct{ groups int }

func (f filters) Size(dims []int) int {
	return f.groups * gemm.PackedSize(graph.Size(dims[1:]), dims[0]/f.groups)
}

func (f filters) Pack(dst []float32, w *graph.Array) {
	outputs := w.Dims[0] / f.groups
	channels := w.Dims[1]
	taps := graph.Size(w.Dims[2:])
	depth, width := channels*taps, gemm.FloatTile.Columns
	for group := range f.groups {
		src := w.Floats()[group*outputs*depth:]
		panels := dst[group*gemm.PackedSize(depth, outputs):]
		if taps == 1 || channels == 1 {
			gemm.Pack(panels, src, depth, outputs, depth, true)
			continue
		}
		for col := 0; col < outputs; col += width {
			panel := panels[col*depth:][:depth*width]
			cols := min(width, outputs-col)
			if cols < width {
				clear(panel)
			}
			for channel := range channels {
				k := simd.Transpose{
					Rows: cols, Cols: taps,
					X: src[col*depth+channel*taps:], XStride: depth,
					Y: panel[channel*width:], YStride: channels * width,
				}
				k.Run()
			}
		}
	}
}

// direct is a product whose rows are the windows, read where they lie in a padded
// copy of the input.
type direct struct {
	op      ops.Fused
	core    ops.Conv
	weights gemm.Weights
	product gemm.Tiling
	windows gemm.Windows
}

func (r *direct) Bind(c *ops.Call) {
	w, p := c.In[1].Dims, &r.product
	p.Cut(c.Workspace, c.Out[0].Size()/w[0], graph.Size(w[1:]), w[0]/r.core.Groups, r.core.Groups)
	p.AGroup = w[1]
	p.Windows = nil
	if sweeps := r.core.Sweeps(c); !gemm.IsPointwise(sweeps) {
		p.Windows = &r.windows
		r.windows.Bind(c.Workspace, c.In[0].Dims, ops.Pitch(c.In[0]), sweeps, w[1])
	}
}

func (r *direct) Run(c *ops.Call) {
	p := &r.product
	p.Whole = gemm.Of(r.op, c)
	p.UseGate(r.op, c)
	if p.Windows != nil {
		p.Whole.A = r.windows.Input(c.Workspace, p.Whole.A)
		p.Whole.Segments = r.windows.Segments
	}
	p.Weights = r.weights.Get(c)
	p.Compute(c.Workspace)
}
