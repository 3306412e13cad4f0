package conv

import (
	"math"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// ByteDepthwise is the kernel of a quantised model's depthwise convolutions. It adds up its
// integers as floats, which hold such short sums exactly.
var ByteDepthwise = gemm.Kernel{Arithmetic: gemm.ExactIntegers, Takes: takesBytesDepthwise, New: newByteDepthwise}

// maxExactTaps products of two centred bytes, and the low byte of an offset, stay within 2²⁴.
const maxExactTaps = 256

func takesBytesDepthwise(p ops.EncodedProduct, dims []int) bool {
	conv, convolves := p.Core.(ops.Conv)
	if !convolves || p.Input == nil || !ops.IsByte(p.Input.DType) || !isDepthwise(conv, dims) {
		return false
	}
	fits := simd.HasByteDepthwise(dims[len(dims)-1], lastOrOne(conv.Strides), dims[0])
	return fits && lastOrOne(conv.Dilations) == 1 && graph.Size(dims[1:]) <= maxExactTaps
}

func newByteDepthwise(op ops.Fused, p ops.EncodedProduct, w *graph.Value, s *backend.Setup) *backend.Kernel {
	codes := s.Borrow(w)
	channels, taps := codes.Dims[0], graph.Size(codes.Dims[1:])
	zeros := graph.Values[int64](p.Weights.Zeros.Constant.Load(s.Budget))
	model := byteDepthwise{op: op, core: p.Core.(ops.Conv), weights: make([]float32, channels*taps)}
	for i, code := range graph.Values[int64](codes) {
		model.weights[i%taps*channels+i/taps] = float32(code - zeros[i/taps])
	}
	model.whole.Centring = simd.NewCentring(block.Formats[p.Input.DType], p.Input.Zero)
	for i, scale := range graph.Values[float64](p.Weights.Scales.Constant.Load(s.Budget)) {
		// A float holds each part of an offset exactly, so the whole sum is rounded only once.
		offset := int32(p.Input.Offsets[i])
		model.lowOffsets = append(model.lowOffsets, float32(offset&math.MaxUint8))
		model.whole.Offsets = append(model.whole.Offsets, float32(offset&^math.MaxUint8))
		model.whole.Scales = append(model.whole.Scales, float32(scale))
	}
	newRunner := func() backend.Runner {
		r := model
		return &r
	}
	return &backend.Kernel{
		Name:  work.KernelName("int8 depthwise"),
		Reads: gemm.FusedReads(op, ops.Dense, ops.Packed), Writes: ops.Pitched,
		New: newRunner,
	}
}

type byteDepthwise struct {
	op                  ops.Fused
	core                ops.Conv
	weights, lowOffsets []float32
	whole               simd.ByteDepthwise
	sliding
	spans []span

	epilogue gemm.Epilogue
	output   gemm.ByteOutput
	results  work.PerWorker[float32] // a row that is quantised apart
}

func (r *byteDepthwise) Bind(c *ops.Call) {
	r.bind(c, r.core.Sweeps(c))
	r.xPitch /= len(simd.Quad{})
	r.spans = r.appendSpans(r.spans[:0])
}

func (r *byteDepthwise) Run(c *ops.Call) {
	r.whole.X = memory.Cast[simd.Quad](c.In[0].Bytes)
	r.epilogue = gemm.NewEpilogue(r.op, c)
	r.whole.Shifts = r.epilogue.BiasOrZeros(c.Workspace, r.channels)
	r.output = gemm.NewByteOutput(r.op, c)
	if r.output.Quantizes() {
		r.results = work.NewPerWorker[float32](c.Workspace, r.across.Out*r.channels)
	} else {
		r.y = c.Out[0].Floats()
	}
	c.Team.For(r.parts, r)
}

func (r *byteDepthwise) Do(worker, part int) {
	k, width := r.whole, r.across.Out
	inRegisters := r.output.InRegisters.Codes != nil && r.epilogue.Residual == nil
	for row, end := parallel.Share(r.rows, r.parts, part); row < end; row++ {
		whole := r.depthwiseRow(row, r.weights)
		whole.Bias = r.lowOffsets
		if r.output.Quantizes() {
			whole.Y, whole.YPixel = r.results.Of(worker), r.channels
		} else {
			whole.Y = r.y[row*width*r.yPitch:]
		}
		for _, s := range r.spans {
			k.DepthwiseRow = r.within(whole, s)
			if inRegisters {
				k.Output = r.output.InRegisters.At(row*width+s.col, 0)
			}
			k.Run()
		}
		if inRegisters {
			continue
		}
		r.epilogue.Finish(whole.Y, whole.YPixel, row*width, width, r.channels)
		if r.output.Quantizes() {
			r.output.Store(whole.Y, whole.YPixel, row*width, width, 0, r.channels)
		}
	}
}
