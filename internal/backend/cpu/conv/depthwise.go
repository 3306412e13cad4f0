package conv

import (
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// isDepthwise reports whether each filter has a channel of its own, in a line or an image.
func isDepthwise(conv ops.Conv, w []int) bool {
	return len(w) <= 4 && w[1] == 1 && w[0] == conv.Groups && w[0] > 1
}

// tapsFirst is the form of depthwise weights: a row of channels for each tap.
type tapsFirst struct{}

func (tapsFirst) Size(dims []int) int { return graph.Size(dims) }

func (tapsFirst) Pack(dst []float32, w *graph.Array) {
	taps := graph.Size(w.Dims[1:])
	k := simd.Transpose{Rows: w.Dims[0], Cols: taps, X: w.Floats(), XStride: taps, Y: dst, YStride: w.Dims[0]}
	k.Run()
}

type depthwise struct {
	op      ops.Fused
	core    ops.Conv
	weights gemm.Weights
	sliding
	// spans cut a row for the specialised kernel, and are empty if it cannot serve.
	spans []span

	w        []float32
	epilogue gemm.Epilogue
}

// span is blocks of outputs along a row, in each of which the same input columns exist.
type span struct {
	col, pixels, blocks int
	valid               uint32
}

func (r *depthwise) Bind(c *ops.Call) {
	r.bind(c, r.core.Sweeps(c))
	a := &r.across
	r.spans = r.spans[:0]
	if a.Dilation != 1 || !simd.HasDepthwise(a.Kernel, a.Stride, r.channels) {
		return
	}
	size := work.Evenly(a.Out, simd.MaxDepthwisePixels)
	for col := 0; col < a.Out; col += size {
		s := span{col: col, pixels: min(size, a.Out-col), blocks: 1}
		for j := range (s.pixels-1)*a.Stride + a.Kernel {
			if at := a.At(col, j); at >= 0 && at < a.In {
				s.valid |= 1 << j
			}
		}
		n := len(r.spans) - 1
		repeats := n >= 0 && r.spans[n].pixels == s.pixels && r.spans[n].valid == s.valid
		if repeats && r.spans[n].blocks*r.channels < work.BlockFloats/16 {
			r.spans[n].blocks++
		} else {
			r.spans = append(r.spans, s)
		}
	}
}

func (r *depthwise) Run(c *ops.Call) {
	r.x = c.In[0].Floats()
	r.y = c.Out[0].Floats()
	r.w = r.weights.Get(c)
	r.epilogue = gemm.NewEpilogue(r.op, c)
	r.epilogue.Bias = r.epilogue.BiasOrZeros(c.Workspace, r.channels)
	c.Team.For(r.parts, r)
}

func (r *depthwise) Do(_, part int) {
	a := &r.across
	after := r.epilogue
	clamp := simd.Clamp{}
	if after.Residual == nil {
		clamp, after.Clamp = after.Clamp, clamp
	}
	for row, end := parallel.Share(r.rows, r.parts, part); row < end; row++ {
		tap, taps, offset := r.inputRow(row)
		w, y := r.w[tap*a.Kernel*r.channels:], r.y[row*a.Out*r.yPitch:]
		k := simd.Depthwise{
			Channels: r.channels, Width: a.Kernel, Stride: a.Stride, Rows: taps,
			W: w, Bias: r.epilogue.Bias, Clamp: clamp,
			X: r.x, XPixel: r.xPitch, XRow: r.down.Dilation * a.In * r.xPitch, YPixel: r.yPitch,
		}
		for _, s := range r.spans {
			k.Pixels = s.pixels
			k.Blocks = s.blocks
			k.Valid = s.valid
			k.XOffset = offset + a.At(s.col, 0)*r.xPitch
			k.Y = y[s.col*r.yPitch:]
			k.Run()
		}
		for col := 0; col < a.Out && len(r.spans) == 0; {
			k, tap := r.window(row, col)
			k.Fold = simd.FoldDot
			k.W = w[tap*r.channels:]
			k.WRow = a.Kernel * r.channels
			k.Bias = r.epilogue.Bias
			k.Clamp = clamp
			k.Run()
			col += k.Pixels
		}
		after.Finish(y, r.yPitch, row*a.Out, a.Out, r.channels)
	}
}
