package cpu

import (
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func convKernel(op ops.Fused, core ops.Conv, n *graph.Node, s *ops.Setup) *ops.Kernel {
	w := n.In[1]
	dims, static := graph.Numbers(w.Dims)
	if w.Size() == graph.Int(0) {
		return nil
	}
	k := &ops.Kernel{Writes: ops.Pitched}
	var packed weights
	switch {
	case static && w.Ranked && len(dims) <= 4 && dims[1] == 1 && dims[0] == core.Groups && dims[0] > 1:
		packed, k.Name = newWeights(s, w, tapsFirst{}), kernelName("depthwise")
		k.New = func() ops.Runner { return &depthwise{op: op, core: core, weights: packed} }
	case static && s.Precision != device.High && fitsWinograd(core, dims):
		choice := newWinogradChoice(op, core, n, s)
		packed, k.Name, k.New = choice.weights, choice.name(), choice.newRunner
	default:
		packed, k.Name = newWeights(s, w, filters{core.Groups}), kernelName("convolution")
		k.New = func() ops.Runner { return &conv{op: op, core: core, weights: packed} }
	}
	k.Reads = fusedReads(op, ops.Pitched, packed.access())
	return k
}

// filters is the form of a convolution's weights: for each group a matrix with
// a column for each output, and a row for each tap and channel.
type filters struct{ groups int }

func (f filters) size(dims []int) int {
	return f.groups * packedSize(graph.Size(dims[1:]), dims[0]/f.groups)
}

func (f filters) pack(dst []float32, w *graph.Array) {
	outputs, channels, taps := w.Dims[0]/f.groups, w.Dims[1], graph.Size(w.Dims[2:])
	depth, width := channels*taps, simd.PanelWidth()
	for group := range f.groups {
		src, panels := w.Floats()[group*outputs*depth:], dst[group*packedSize(depth, outputs):]
		if taps == 1 || channels == 1 {
			pack(panels, src, depth, outputs, depth, true)
			continue
		}
		for col := 0; col < outputs; col += width {
			panel, cols := panels[col*depth:][:depth*width], min(width, outputs-col)
			if cols < width {
				clear(panel)
			}
			for channel := range channels {
				k := simd.Transpose{Rows: cols, Cols: taps, X: src[col*depth+channel*taps:], XStride: depth, Y: panel[channel*width:], YStride: channels * width}
				k.Run()
			}
		}
	}
}

// conv is a product whose rows are the windows, read where they lie in a padded
// copy of the input.
type conv struct {
	op      ops.Fused
	core    ops.Conv
	weights weights
	tiling
	windows gather
}

func (r *conv) Bind(c *ops.Call) {
	w, sweeps := c.In[1].Dims, r.core.Sweeps(c)
	r.bind(c.Workspace, c.Out[0].Size()/w[0], graph.Size(w[1:]), w[0]/r.core.Groups, r.core.Groups)
	r.aGroup, r.gather = w[1], nil
	if !isPointwise(sweeps) {
		r.gather = &r.windows
		r.windows.bind(c.Workspace, c.In[0].Dims, ops.Pitch(c.In[0]), sweeps, w[1])
	}
}

func (r *conv) Run(c *ops.Call) {
	in, y := ops.OperandsOf(r.op, c.In), c.Out[0]
	r.whole = product{a: in.X.Floats(), aStride: ops.Pitch(in.X), c: y.Floats(), cStride: ops.Pitch(y), tail: newTail(r.op, c)}
	if r.op.Gate {
		r.gate, r.gateRows = in.Gate.Floats(), r.m/y.Dims[0]
	}
	if r.gather != nil {
		r.whole.a, r.whole.segments = r.windows.input(c.Workspace, r.whole.a, 0), r.windows.segments
	}
	r.tiling.weights = r.weights.get(c)
	r.run(c.Workspace)
}
