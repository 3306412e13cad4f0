package cpu

import (
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func convTransposeKernel(op ops.Fused, core ops.ConvTranspose, n *graph.Node, s *ops.Setup) *ops.Kernel {
	w := n.In[1]
	if !w.Ranked || w.Rank() > 4 || w.Size() == graph.Int(0) {
		return nil
	}
	packed := newWeights(s, w, spreads{core.Groups})
	return &ops.Kernel{
		Name: kernelName("transposed convolution"), Reads: fusedReads(op, ops.Pitched, packed.access()), Writes: ops.Pitched,
		New: func() ops.Runner { return &convTranspose{op: op, core: core, weights: packed} },
	}
}

// spreads is the form of a transposed convolution's weights: for each group a
// matrix with a row for each channel, and a column for each tap and output.
type spreads struct{ groups int }

func (s spreads) size(dims []int) int {
	return s.groups * packedSize(dims[0]/s.groups, graph.Size(dims[1:]))
}

func (s spreads) pack(dst []float32, w *graph.Array) {
	channels, outputs, taps := w.Dims[0]/s.groups, w.Dims[1], graph.Size(w.Dims[2:])
	src, width, size := w.Floats(), simd.PanelWidth(), packedSize(channels, outputs*taps)
	clear(dst)
	for channel := range w.Dims[0] {
		row := dst[channel/channels*size+channel%channels*width:]
		for out := range outputs {
			for tap, weight := range src[(channel*outputs+out)*taps:][:taps] {
				col := tap*outputs + out
				row[(col-col%width)*channels+col%width] = weight
			}
		}
	}
}

// convTranspose has one product make what every input pixel adds to each tap,
// and then sums those for each row of the output.
type convTranspose struct {
	op      ops.Fused
	core    ops.ConvTranspose
	weights weights
	product tiling
	// The sweeps are those of the adjoint, so In is the output's length.
	down, across         ops.Sweep
	outputs, rows, parts int

	y      []float32
	yPitch int
	tail   tail
}

func (r *convTranspose) Bind(c *ops.Call) {
	x, w, groups := c.In[0], c.In[1].Dims, r.core.Groups
	r.down, r.across = planar(r.core.Sweeps(c))
	r.outputs, r.rows = lastDim(c.Out[0]), x.Dims[0]*r.down.In
	if pixels := graph.Size(x.Dims[:len(x.Dims)-1]); pixels > 0 {
		r.product.bind(c.Workspace, pixels, w[0]/groups, graph.Size(w[1:]), groups)
	} else {
		r.product = tiling{}
	}
	r.product.aGroup = w[0] / groups
	r.parts = split(c.Workspace, r.rows, r.across.In*r.outputs, minPartElements)
}

func (r *convTranspose) Run(c *ops.Call) {
	p := &r.product
	spread := ops.Scratch[float32](c.Workspace, tensor.ShapeOf(p.m, p.groups, p.width).Size())
	p.whole = product{a: c.In[0].Floats(), aStride: ops.Pitch(c.In[0]), c: spread, cStride: p.groups * p.width}
	p.weights = r.weights.get(c)
	p.run(c.Workspace)
	r.y, r.yPitch, r.tail = c.Out[0].Floats(), ops.Pitch(c.Out[0]), newTail(r.op, c)
	r.tail.bias = r.tail.biasOrZeros(c.Workspace, r.outputs)
	c.Team.For(r.parts, r)
}

func (r *convTranspose) Do(_, part int) {
	d, width := &r.down, r.across.In
	for row, end := parallel.Share(r.rows, r.parts, part); row < end; row++ {
		y := r.y[row*width*r.yPitch:]
		copyRows(y, r.yPitch, r.tail.bias, 0, width, r.outputs)
		for tap := range d.Kernel {
			if at := row%d.In + d.Before - tap*d.Dilation; at >= 0 && at%d.Stride == 0 && at/d.Stride < d.Out {
				r.addRow(y, row/d.In*d.Out+at/d.Stride, tap)
			}
		}
		r.tail.finish(y, r.yPitch, row*width, width, r.outputs)
	}
}

// addRow adds what one row of the input gives through one row of taps.
func (r *convTranspose) addRow(y []float32, inputRow, tapRow int) {
	a, p := &r.across, &r.product
	for tap := range a.Kernel {
		first, end := a.Reached(tap)
		for group := 0; group < p.groups && first < end; group++ {
			cols := r.outputs / p.groups
			sums := simd.Operand{Data: y[a.At(first, tap)*r.yPitch+group*cols:], Stride: a.Stride * r.yPitch}
			k := simd.Binary{Fn: simd.Add, Rows: end - first, Cols: cols, A: sums, Y: sums.Data, YStride: sums.Stride}
			k.B.Stride = p.whole.cStride
			k.B.Data = p.whole.c[(inputRow*a.Out+first)*k.B.Stride+group*p.width+(tapRow*a.Kernel+tap)*cols:]
			k.Run()
		}
	}
}
