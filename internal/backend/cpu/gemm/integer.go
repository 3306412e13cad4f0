package gemm

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// integerKernel multiplies bytes by bytes. A quantised model's sums are exact. Floats are
// quantised with a scale for each output's weights, and one for each row of the input.
var integerKernel = Kernel{
	Arithmetic: ops.Arithmetic{Input: tensor.Int8, Weights: tensor.Int8, Sums: tensor.Int32},
	Tile:       simd.ByteGemmTile(),
	Takes:      takesAsIntegers,
	New:        newInteger,
}

// minIntegerDepth is the shortest sum that repays quantising its input.
const minIntegerDepth = 64

func takesAsIntegers(p ops.EncodedProduct, dims []int) bool {
	conv, convolves := p.Core.(ops.Conv)
	switch {
	case convolves && conv.Groups != 1, !convolves && !isLinear(p, dims):
		return false
	case p.Input != nil:
		return true
	case p.Weights.DType != tensor.Float32 || p.FewRows:
		// A language model's activations have outliers, which one scale for a row does not survive.
		// Decoders are such models, and so are most whose weights come in fewer bits.
		return false
	}
	// A convolution with a window is left to Winograd.
	strides := slices.ContainsFunc(conv.Strides, func(n int) bool { return n != 1 })
	pads := slices.ContainsFunc(conv.Pads, func(n int) bool { return n != 0 })
	f := filterShapeOf(p.Core, dims)
	return f.taps == 1 && !strides && !pads && f.channels >= minIntegerDepth && graph.Size(dims) >= minNarrowWeights
}

// quantizedForm is the form of float weights that were quantised.
type quantizedForm struct{ outputAxis int }

func newInteger(k Kernel, op ops.Fused, p ops.EncodedProduct, w *graph.Value, s *backend.Setup) *backend.Kernel {
	packer := integerPacker{tile: k.Tile, budget: s.Budget, core: p.Core}
	model := integer{op: op, core: p.Core, tile: k.Tile}
	reads := ops.Dense
	if p.Input != nil {
		model.quantization = *p.Input
		model.weights = packer.fromCodes(s.Borrow(w), p.Weights)
	} else {
		reads = ops.Pitched
		model.input.perRow = true
		quantize := func() *integerWeights { return packer.fromFloats(s.Borrow(w)) }
		model.weights = backend.Pack(s, w, quantizedForm{ops.OutputAxis(p.Core)}, quantize)
	}
	newRunner := func() backend.Runner {
		r := model
		return &r
	}
	return &backend.Kernel{
		Name:  work.KernelName("int8 gemm"),
		Reads: FusedReads(op, reads, ops.Packed), Writes: ops.Pitched,
		New: newRunner,
	}
}

// integer is a MatMul or a convolution of bytes, whose sums become floats in registers.
type integer struct {
	op           ops.Fused
	core         graph.Op
	tile         simd.Tile
	weights      *integerWeights
	quantization ops.QuantizedInput

	input    byteInput
	shares   Shares
	windows  Windows
	windowed bool
	excess   []excess // the weights', with its spots within a window

	whole     simd.ByteGemm
	epilogue  Epilogue
	y         *graph.Array
	rowStarts work.PerWorker[int32]
	results   work.PerWorker[float32] // before they are quantised
}

func (r *integer) Bind(c *ops.Call) {
	w := r.weights
	r.input.bind(c.Workspace, c.In[0])
	r.shares = newShares(c.Workspace, r.tile, c.Out[0].Size()/w.outputs, w.depth, w.outputs, 1)
	r.excess = w.excess
	conv, convolves := r.core.(ops.Conv)
	r.windowed = convolves && !IsPointwise(conv.Sweeps(c))
	if r.windowed {
		dims := slices.Clone(c.In[0].Dims)
		dims[len(dims)-1] = r.input.stride
		r.windows.Bind(c.Workspace, dims, r.input.stride, conv.Sweeps(c), r.input.stride)
		r.excess = generic.Map(w.excess, r.withinWindow)
	}
}

// withinWindow turns spots along the sum into offsets from the start of a window.
func (r *integer) withinWindow(e excess) excess {
	length := int32(r.weights.depth / len(r.windows.Segments))
	e.spots = slices.Clone(e.spots)
	for i, spot := range e.spots {
		if spot >= 0 {
			e.spots[i] = r.windows.Segments[spot/length] + spot%length
		}
	}
	return e
}

func (r *integer) Run(c *ops.Call) {
	in, k := &r.input, &r.whole
	in.prepare(c.Workspace, c.In[0], r.quantization.Zero)
	r.y = c.Out[0]
	r.epilogue = NewEpilogue(r.op, c)
	*k = simd.ByteGemm{
		K: r.weights.depth, A: in.quads, AStride: in.stride, BStride: r.tile.Columns,
		ResidualStride: r.epilogue.ResidualPitch, Clamp: r.epilogue.Clamp,
	}
	r.scaleOutputs(c.Workspace)
	if r.windowed {
		k.A = r.windows.quadInput(c.Workspace, in.quads, byte(in.zero))
		k.Segments = r.windows.Segments
		k.K /= len(k.Segments)
		r.rowStarts = work.NewPerWorker[int32](c.Workspace, r.shares.rows)
	}
	if r.y.DType != tensor.Float32 {
		r.results = work.NewPerWorker[float32](c.Workspace, r.shares.rows*narrowedColumns)
	}
	c.Team.For(r.shares.parts(), r)
}

// scaleOutputs folds the input's zero point and scale into those of each output.
func (r *integer) scaleOutputs(workspace *ops.Workspace) {
	w, k := r.weights, &r.whole
	k.Offsets = ops.Scratch[int32](workspace, len(w.sums))
	k.Scales = ops.Scratch[float32](workspace, len(w.sums))
	for i, sum := range w.sums {
		k.Offsets[i] = -int32(r.input.zero) * sum
		k.Scales[i] = r.input.scale * w.scales[i]
	}
	for i, offset := range r.quantization.Offsets {
		k.Offsets[i] += int32(offset)
	}
}

// narrowedColumns are whole panels. They are quantised together, which writes whole cache lines.
const narrowedColumns = 64

func (r *integer) Do(worker, part int) {
	row, end, first, last := r.shares.part(part)
	k, width := r.whole, r.tile.Columns
	k.M = end - row
	k.RowScales = block.From(r.input.rowScales, row)
	if r.windowed {
		k.ARows = r.rowStarts.Of(worker)[:k.M]
		r.windows.Locate(k.ARows, row)
	} else {
		k.A = k.A[row*k.AStride:]
	}
	quantizes := r.y.DType != tensor.Float32
	for panel := first; panel < last; panel++ {
		col := panel * width
		held := (panel - first) * width % narrowedColumns // results that wait to be quantised
		r.takePanel(&k, panel)
		epilogue := r.epilogue.At(row, col)
		k.Bias, k.Residual = epilogue.Bias, epilogue.Residual
		if quantizes {
			k.C = r.results.Of(worker)[held:]
			k.CStride = narrowedColumns
		} else {
			k.CStride = ops.Pitch(r.y)
			k.C = r.y.Floats()[row*k.CStride+col:]
		}
		k.Run()
		epilogue.Activate(k.C, k.CStride, k.M, k.N)
		if quantizes && (held+width == narrowedColumns || panel == last-1) {
			r.quantizeResults(r.results.Of(worker), row, k.M, col-held, held+k.N)
		}
	}
}

func (r *integer) takePanel(k *simd.ByteGemm, panel int) {
	w, width := r.weights, r.tile.Columns
	col, size := panel*width, w.depth*width
	k.N = min(width, w.outputs-col)
	k.B = w.panels[panel*size:]
	k.Prefetch = k.B[size:min(2*size, len(k.B))]
	k.Offsets = r.whole.Offsets[col:]
	k.Scales = r.whole.Scales[col:]
	k.Spots = r.excess[panel].spots
	k.Excess = r.excess[panel].weights
}

func (r *integer) quantizeResults(results []float32, row, rows, col, cols int) {
	pitch := ops.Pitch(r.y)
	k := simd.Narrow{Conversion: simd.Conversion{
		Format: block.Formats[r.y.DType], Scale: float32(r.op.Output.Scale), Zero: float32(r.op.Output.Zero),
		Rows: rows, Cols: cols, Floats: results, FloatStride: narrowedColumns,
		Codes: r.y.Bytes[row*pitch+col:], CodeStride: pitch,
	}}
	k.Run()
}
