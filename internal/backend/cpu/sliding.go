package cpu

import (
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// sliding is a window over each channel alone, done a row of outputs at a time.
// A line is an image of one row.
type sliding struct {
	down, across   ops.Sweep
	channels       int
	rows, parts    int
	x, y           []float32
	xPitch, yPitch int
}

func planar(sweeps []ops.Sweep) (down, across ops.Sweep) {
	if len(sweeps) == 1 {
		return ops.Sweep{In: 1, Out: 1, Kernel: 1, Stride: 1, Dilation: 1}, sweeps[0]
	}
	return sweeps[0], sweeps[1]
}

func (s *sliding) bind(c *ops.Call, sweeps []ops.Sweep) {
	s.down, s.across = planar(sweeps)
	s.channels, s.rows = lastDim(c.Out[0]), c.Out[0].Dims[0]*s.down.Out
	s.xPitch, s.yPitch = ops.Pitch(c.In[0]), ops.Pitch(c.Out[0])
	s.parts = split(c.Workspace, s.rows, s.across.Out*s.channels, minPartElements/2)
}

// inputRow returns the first tap of an output row that is on the input, how many
// are, and where that input row starts.
func (s *sliding) inputRow(row int) (tap, taps, offset int) {
	tap, end := s.down.Taps(row % s.down.Out)
	if end == 0 {
		return 0, 0, 0
	}
	return tap, end - tap, (row/s.down.Out*s.down.In + s.down.At(row%s.down.Out, tap)) * s.across.In * s.xPitch
}

// window returns the kernel for the outputs of a row from col on that have the
// same taps on the input, and the first of those taps along the row.
func (s *sliding) window(row, col int) (_ simd.Window, tap int) {
	_, taps, offset := s.inputRow(row)
	a := &s.across
	tap, end := a.Taps(col)
	k := simd.Window{
		Channels: s.channels, Rows: taps, Cols: end - tap, Pixels: 1,
		XRow: s.down.Dilation * a.In * s.xPitch, XCol: a.Dilation * s.xPitch, XPixel: a.Stride * s.xPitch,
		Y: s.y[(row*a.Out+col)*s.yPitch:], YPixel: s.yPitch,
	}
	if k.Cols == a.Kernel {
		k.Pixels = min((a.In-1-a.At(col, a.Kernel-1))/a.Stride+1, a.Out-col, max(blockFloats/s.channels, 1))
	}
	if k.Rows > 0 && k.Cols > 0 {
		k.X = s.x[offset+a.At(col, tap)*s.xPitch:]
	}
	return k, tap
}

// tapsFirst is the form of depthwise weights: a row of channels for each tap.
type tapsFirst struct{}

func (tapsFirst) size(dims []int) int { return graph.Size(dims) }

func (tapsFirst) pack(dst []float32, w *graph.Array) {
	taps := graph.Size(w.Dims[1:])
	k := simd.Transpose{Rows: w.Dims[0], Cols: taps, X: w.Floats(), XStride: taps, Y: dst, YStride: w.Dims[0]}
	k.Run()
}

type depthwise struct {
	op      ops.Fused
	core    ops.Conv
	weights weights
	sliding
	// spans cut a row for the specialised kernel, and are empty if it cannot serve.
	spans []span

	w    []float32
	tail tail
}

// span is blocks of outputs along a row, in each of which the same input columns exist.
type span struct {
	col, pixels, blocks int
	valid               uint32
}

func (r *depthwise) Bind(c *ops.Call) {
	r.bind(c, r.core.Sweeps(c))
	a := &r.across
	if r.spans = r.spans[:0]; a.Dilation != 1 || !simd.HasDepthwise(a.Kernel, a.Stride, r.channels) {
		return
	}
	size := evenly(a.Out, simd.MaxDepthwisePixels)
	for col := 0; col < a.Out; col += size {
		s := span{col: col, pixels: min(size, a.Out-col), blocks: 1}
		for j := range (s.pixels-1)*a.Stride + a.Kernel {
			if at := a.At(col, j); at >= 0 && at < a.In {
				s.valid |= 1 << j
			}
		}
		if n := len(r.spans) - 1; n >= 0 && r.spans[n].pixels == s.pixels && r.spans[n].valid == s.valid && r.spans[n].blocks*r.channels < blockFloats/16 {
			r.spans[n].blocks++
		} else {
			r.spans = append(r.spans, s)
		}
	}
}

func (r *depthwise) Run(c *ops.Call) {
	r.x, r.y, r.w, r.tail = c.In[0].Floats(), c.Out[0].Floats(), r.weights.get(c), newTail(r.op, c)
	r.tail.bias = r.tail.biasOrZeros(c.Workspace, r.channels)
	c.Team.For(r.parts, r)
}

func (r *depthwise) Do(_, part int) {
	a, after, clamp := &r.across, r.tail, simd.Clamp{}
	if after.residual == nil {
		clamp, after.clamp = after.clamp, clamp
	}
	for row, end := parallel.Share(r.rows, r.parts, part); row < end; row++ {
		tap, taps, offset := r.inputRow(row)
		w, y := r.w[tap*a.Kernel*r.channels:], r.y[row*a.Out*r.yPitch:]
		k := simd.Depthwise{
			Channels: r.channels, Width: a.Kernel, Stride: a.Stride, Rows: taps, W: w, Bias: r.tail.bias, Clamp: clamp,
			X: r.x, XPixel: r.xPitch, XRow: r.down.Dilation * a.In * r.xPitch, YPixel: r.yPitch,
		}
		for _, s := range r.spans {
			k.Pixels, k.Blocks, k.Valid, k.XOffset, k.Y = s.pixels, s.blocks, s.valid, offset+a.At(s.col, 0)*r.xPitch, y[s.col*r.yPitch:]
			k.Run()
		}
		for col := 0; col < a.Out && len(r.spans) == 0; {
			k, tap := r.window(row, col)
			k.Fold, k.W, k.WRow, k.Bias, k.Clamp = simd.FoldDot, w[tap*r.channels:], a.Kernel*r.channels, r.tail.bias, clamp
			k.Run()
			col += k.Pixels
		}
		after.finish(y, r.yPitch, row*a.Out, a.Out, r.channels)
	}
}

var folds = map[ops.Reduction]simd.Fold{ops.Sum: simd.FoldSum, ops.Mean: simd.FoldSum, ops.Maximum: simd.FoldMax, ops.Minimum: simd.FoldMin}

func init() {
	register[ops.Pool](func(n *graph.Node, _ *ops.Setup) *ops.Kernel {
		op := n.Op.(ops.Pool)
		fold, ok := folds[op.Fn]
		if !ok || op.Indices || len(op.Kernel) > 2 {
			return nil
		}
		return &ops.Kernel{
			Name: kernelName("pool"), Reads: []ops.Access{ops.Pitched}, Writes: ops.Pitched,
			New: func() ops.Runner { return &pool{op: op, fold: fold} },
		}
	})
}

type pool struct {
	op   ops.Pool
	fold simd.Fold
	sliding
}

func (r *pool) Bind(c *ops.Call) { r.bind(c, r.op.Sweeps(c)) }

func (r *pool) Run(c *ops.Call) {
	r.x, r.y = c.In[0].Floats(), c.Out[0].Floats()
	c.Team.For(r.parts, r)
}

func (r *pool) Do(_, part int) {
	for row, end := parallel.Share(r.rows, r.parts, part); row < end; row++ {
		for col := 0; col < r.across.Out; {
			k, _ := r.window(row, col)
			if k.Fold, k.Scale = r.fold, 1; r.op.Fn == ops.Mean {
				k.Scale /= float32(max(r.op.Count(r.down, row%r.down.Out)*r.op.Count(r.across, col), 1))
			}
			k.Run()
			col += k.Pixels
		}
	}
}
