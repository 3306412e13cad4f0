package conv

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Transposed is the kernel of a float32 [ops.ConvTranspose], with an epilogue or without.
func Transposed(op ops.Fused, core ops.ConvTranspose, n *graph.Node, s *backend.Setup) *backend.Kernel {
	w := n.In[1]
	if !w.Ranked || w.Rank() > 4 || w.Size() == graph.Int(0) {
		return nil
	}
	packed := gemm.NewWeights(s, w, spreads{core.Groups})
	return &backend.Kernel{
		Name:   work.KernelName("transposed convolution"),
		Reads:  gemm.FusedReads(op, ops.Pitched, packed.Access()),
		Writes: ops.Pitched,
		New:    func() backend.Runner { return &transposed{op: op, core: core, weights: packed} },
	}
}

// spreads is the form of a transposed convolution's weights: for each group a
// matrix with a row for each channel, and a column for each tap and output.
type spreads struct{ groups int }

func (s spreads) Size(dims []int) int {
	return s.groups * gemm.PackedSize(dims[0]/s.groups, graph.Size(dims[1:]))
}

func (s spreads) Pack(dst []float32, w *graph.Array) {
	channels := w.Dims[0] / s.groups
	outputs := w.Dims[1]
	taps := graph.Size(w.Dims[2:])
	src := w.Floats()
	width := gemm.FloatTile.Columns
	size := gemm.PackedSize(channels, outputs*taps)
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

// transposed has one product make what every input pixel adds to each tap,
// and then sums those for each row of the output.
type transposed struct {
	op      ops.Fused
	core    ops.ConvTranspose
	weights gemm.Weights
	product gemm.Tiling
	// The sweeps are those of the adjoint, so In is the output's length.
	down, across         ops.Sweep
	outputs, rows, parts int

	y        []float32
	yPitch   int
	epilogue gemm.Epilogue
}

func (r *transposed) Bind(c *ops.Call) {
	x, w, groups := c.In[0], c.In[1].Dims, r.core.Groups
	r.down, r.across = planar(r.core.Sweeps(c))
	r.outputs = block.Width(c.Out[0])
	r.rows = x.Dims[0] * r.down.In
	if pixels := graph.Size(x.Dims[:len(x.Dims)-1]); pixels > 0 {
		r.product.Cut(c.Workspace, pixels, w[0]/groups, graph.Size(w[1:]), groups)
	} else {
		r.product = gemm.Tiling{}
	}
	r.product.AGroup = w[0] / groups
	r.parts = work.Split(c.Workspace, r.rows, r.across.In*r.outputs, work.MinElements)
}

func (r *transposed) Run(c *ops.Call) {
	p := &r.product
	spread := ops.Scratch[float32](c.Workspace, tensor.ShapeOf(p.M, p.Groups, p.Width).Size())
	p.Whole = gemm.Product{A: c.In[0].Floats(), AStride: ops.Pitch(c.In[0]), C: spread, CStride: p.Groups * p.Width}
	p.Weights = r.weights.Get(c)
	p.Compute(c.Workspace)
	r.y = c.Out[0].Floats()
	r.yPitch = ops.Pitch(c.Out[0])
	r.epilogue = gemm.NewEpilogue(r.op, c)
	r.epilogue.Bias = r.epilogue.BiasOrZeros(c.Workspace, r.outputs)
	c.Team.For(r.parts, r)
}

func (r *transposed) Do(_, part int) {
	d, width := &r.down, r.across.In
	for row, end := parallel.Share(r.rows, r.parts, part); row < end; row++ {
		y := r.y[row*width*r.yPitch:]
		block.Copy(y, r.yPitch, r.epilogue.Bias, 0, width, r.outputs)
		for tap := range d.Kernel {
			if at := row%d.In + d.Before - tap*d.Dilation; at >= 0 && at%d.Stride == 0 && at/d.Stride < d.Out {
				r.addRow(y, row/d.In*d.Out+at/d.Stride, tap)
			}
		}
		r.epilogue.Finish(y, r.yPitch, row*width, width, r.outputs)
	}
}

// addRow adds what one row of the input gives through one row of taps.
func (r *transposed) addRow(y []float32, inputRow, tapRow int) {
	a, p := &r.across, &r.product
	for tap := range a.Kernel {
		first, end := a.Reached(tap)
		for group := 0; group < p.Groups && first < end; group++ {
			cols := r.outputs / p.Groups
			sums := simd.Operand{Data: y[a.At(first, tap)*r.yPitch+group*cols:], Stride: a.Stride * r.yPitch}
			k := simd.Binary{Fn: simd.Add, Rows: end - first, Cols: cols, A: sums, Y: sums.Data, YStride: sums.Stride}
			k.B.Stride = p.Whole.CStride
			k.B.Data = p.Whole.C[(inputRow*a.Out+first)*k.B.Stride+group*p.Width+(tapRow*a.Kernel+tap)*cols:]
			k.Run()
		}
	}
}
