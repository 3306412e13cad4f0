package conv

import (
	"github.com/skiff/skiff/internal/backend/cpu/block"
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

// lastOrOne returns the stride or the dilation along a row.
func lastOrOne(list []int) int {
	if len(list) == 0 {
		return 1
	}
	return list[len(list)-1]
}

// tapsFirst is the form of depthwise weights: a row of channels for each tap.
type tapsFirst struct{}

func (tapsFirst) Size(dims []int) int { return graph.Size(dims) }

func (tapsFirst) Pack(dst []float32, w *graph.Array) {
	taps := graph.Size(w.Dims[1:])
	k := simd.Transpose{Rows: w.Dims[0], Cols: taps, X: w.Floats(), XStride: taps, Y: dst, YStride: w.Dims[0]}
	k.Run()
}

// span is blocks of outputs along a row, in each of which the same input columns exist.
type span struct {
	col, pixels, blocks int
	valid               uint32
}

// appendSpans cuts a row of outputs for the specialised kernels.
func (s *sliding) appendSpans(spans []span) []span {
	a := &s.across
	size := work.Evenly(a.Out, simd.MaxDepthwisePixels)
	for col := 0; col < a.Out; col += size {
		next := span{col: col, pixels: min(size, a.Out-col), blocks: 1}
		for j := range (next.pixels-1)*a.Stride + a.Kernel {
			if at := a.At(col, j); at >= 0 && at < a.In {
				next.valid |= 1 << j
			}
		}
		n := len(spans) - 1
		repeats := n >= 0 && spans[n].pixels == next.pixels && spans[n].valid == next.valid
		if repeats && spans[n].blocks*s.channels < work.BlockFloats/16 {
			spans[n].blocks++
		} else {
			spans = append(spans, next)
		}
	}
	return spans
}

// depthwiseRow returns the arguments for a row of outputs, given all the weights, with no span yet.
func (s *sliding) depthwiseRow(row int, weights []float32) simd.DepthwiseRow {
	tap, taps, offset := s.inputRow(row)
	a := &s.across
	return simd.DepthwiseRow{
		Channels: s.channels, Width: a.Kernel, Stride: a.Stride, Rows: taps, W: weights[tap*a.Kernel*s.channels:],
		XOffset: offset, XPixel: s.xPitch, XRow: s.down.Dilation * a.In * s.xPitch, YPixel: s.yPitch,
	}
}

// within returns those for a span of the row.
func (s *sliding) within(k simd.DepthwiseRow, part span) simd.DepthwiseRow {
	k.Pixels, k.Blocks, k.Valid = part.pixels, part.blocks, part.valid
	k.XOffset += s.across.At(part.col, 0) * s.xPitch
	k.Y = block.From(k.Y, part.col*k.YPixel)
	return k
}

type depthwise struct {
	op      ops.Fused
	core    ops.Conv
	weights gemm.Weights
	sliding
	// spans are empty if the specialised kernel cannot serve.
	spans []span

	w        []float32
	epilogue gemm.Epilogue
}

func (r *depthwise) Bind(c *ops.Call) {
	r.bind(c, r.core.Sweeps(c))
	r.spans = r.spans[:0]
	if a := &r.across; a.Dilation == 1 && simd.HasDepthwise(a.Kernel, a.Stride, r.channels) {
		r.spans = r.appendSpans(r.spans)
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
	for row, end := parallel.Share(r.rows, r.parts, part); row < end; row++ {
		r.convolveRow(row, r.x, 0)
	}
}

// convolveRow computes a row of outputs. If there are spans, x may be the input from some offset on.
func (r *depthwise) convolveRow(row int, x []float32, offset int) {
	a := &r.across
	after := r.epilogue
	clamp := simd.Clamp{}
	if after.Residual == nil {
		clamp, after.Clamp = after.Clamp, clamp
	}
	whole := r.depthwiseRow(row, r.w)
	whole.XOffset -= offset
	whole.Bias, whole.Clamp, whole.Y = r.epilogue.Bias, clamp, r.y[row*a.Out*r.yPitch:]
	for _, s := range r.spans {
		k := simd.Depthwise{DepthwiseRow: r.within(whole, s), X: x}
		k.Run()
	}
	for col := 0; col < a.Out && len(r.spans) == 0; {
		k, tap := r.window(row, col)
		k.Fold = simd.FoldDot
		k.W = whole.W[tap*r.channels:]
		k.WRow = a.Kernel * r.channels
		k.Bias = r.epilogue.Bias
		k.Clamp = clamp
		k.Run()
		col += k.Pixels
	}
	after.Finish(whole.Y, r.yPitch, row*a.Out, a.Out, r.channels)
}
