package gemm

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// ExactIntegers is the arithmetic of a quantised model.
var ExactIntegers = ops.Arithmetic{Input: tensor.Int8, Weights: tensor.Int8, Sums: tensor.Int32}

var integerKernel = Kernel{
	Arithmetic: ExactIntegers,
	Takes:      func(p ops.EncodedProduct, dims []int) bool { return p.Input != nil && isOneProduct(p, dims) },
	New:        newInteger,
}

func newInteger(op ops.Fused, p ops.EncodedProduct, w *graph.Value, s *backend.Setup) *backend.Kernel {
	packer := integerPacker{tile: simd.ByteGemmTile(), budget: s.Budget, core: p.Core, limit: simd.PairLimit()}
	if p.Input.NonNegative {
		packer.limit = -2 * math.MinInt8 // two products with codes of 7 bits cannot saturate
	}
	model := integer{op: op, core: p.Core, quantization: *p.Input, weights: packer.pack(s.Borrow(w), p.Weights)}
	newRunner := func() backend.Runner {
		r := model
		return &r
	}
	return &backend.Kernel{
		Name:  work.KernelName("int8 gemm"),
		Reads: FusedReads(op, ops.Dense, ops.Packed), Writes: ops.Pitched,
		New: newRunner,
	}
}

// integer is a MatMul or a convolution of bytes, whose sums are scaled and quantised again in registers.
type integer struct {
	op           ops.Fused
	core         graph.Op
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
	output    ByteOutput
	rowStarts work.PerWorker[int32]
	results   work.PerWorker[float32] // that are quantised apart
	scratch   work.PerWorker[simd.Quad]
}

// minTileRows and most of one tile's depth are the least that AMX is faster for.
// Its sums are the same, so the choice changes no result.
const minTileRows, minTileDepth = 8, 12

func (r *integer) Bind(c *ops.Call) {
	w, tile := r.weights, simd.ByteGemmTile()
	m := c.Out[0].Size() / w.outputs
	if simd.Available().Has(simd.AMX) && m >= minTileRows && w.depth >= minTileDepth {
		tile = onAMX(tile)
	}
	r.input.bind(c.Workspace, c.In[0])
	r.shares = newShares(c.Workspace, tile, m, w.depth, w.outputs, 1)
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
	in, k, rows := &r.input, &r.whole, r.shares.rows
	in.prepare(c.Workspace, c.In[0], r.quantization)
	r.y = c.Out[0]
	r.epilogue = NewEpilogue(r.op, c)
	r.output = NewByteOutput(r.op, c)
	*k = simd.ByteGemm{
		K: r.weights.depth, A: in.quads, AStride: in.stride, BStride: r.shares.tile.Columns,
		ResidualStride: r.epilogue.ResidualPitch,
	}
	r.scaleOutputs(c.Workspace)
	if r.windowed {
		k.A = r.windows.quadInput(c.Workspace, in.quads, byte(in.zero))
		k.Segments = r.windows.Segments
		k.K /= len(k.Segments)
		r.rowStarts = work.NewPerWorker[int32](c.Workspace, rows)
	}
	if r.output.Quantizes() {
		r.results = work.NewPerWorker[float32](c.Workspace, rows*k.BStride)
	}
	if r.shares.tile.OnAMX {
		r.scratch = work.NewPerWorker[simd.Quad](c.Workspace, rows*(simd.TileSumStride+tileStride(r.weights.panelRows)))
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

func (r *integer) Do(worker, part int) {
	row, end, first, last := r.shares.part(part)
	k := r.whole
	k.M = end - row
	if r.windowed {
		k.ARows = r.rowStarts.Of(worker)[:k.M]
		r.windows.Locate(k.ARows, row)
	} else {
		k.A = k.A[row*k.AStride:]
	}
	var tiles simd.TileGemm
	if r.shares.tile.OnAMX {
		tiles = r.handToTiles(&k, r.scratch.Of(worker))
	}
	for panel := first; panel < last; panel++ {
		r.takePanel(&k, panel)
		if k.Sums != nil {
			tiles.N, tiles.B, tiles.Prefetch = k.N, k.B, k.Prefetch
			tiles.Run()
			k.Prefetch = nil
		}
		r.finishPanel(&k, worker, row, panel*k.BStride)
	}
}

// handToTiles returns the kernel that takes over the sums of k, which keeps the excess and the epilogue.
func (r *integer) handToTiles(k *simd.ByteGemm, scratch []simd.Quad) simd.TileGemm {
	a := quadRows{quads: k.A, count: k.M, stride: k.AStride, length: k.K, starts: k.ARows, segments: k.Segments}
	k.K, k.Sums = 0, scratch[:k.M*simd.TileSumStride]
	if length := r.weights.panelRows; r.windowed || a.length != length {
		a = a.gathered(scratch[len(k.Sums):], length)
	}
	return simd.TileGemm{
		Arithmetic: simd.Bytes, M: k.M, Steps: a.length / simd.TileSide,
		A: a.quads, AStride: a.stride, BStride: k.BStride, Sums: k.Sums,
	}
}

func (r *integer) takePanel(k *simd.ByteGemm, panel int) {
	w, width := r.weights, k.BStride
	col, size := panel*width, w.panelRows*width
	k.N = min(width, w.outputs-col)
	k.B = w.panels[panel*size:]
	k.Prefetch = k.B[size:min(2*size, len(k.B))]
	k.Offsets = r.whole.Offsets[col:]
	k.Scales = r.whole.Scales[col:]
	k.Spots = r.excess[panel].spots
	k.Excess = r.excess[panel].weights
}

// finishPanel runs the vector kernel, and takes its results to the output.
func (r *integer) finishPanel(k *simd.ByteGemm, worker, row, col int) {
	epilogue := r.epilogue.At(row, col)
	k.Bias, k.Residual = epilogue.Bias, epilogue.Residual
	if r.output.InRegisters.Codes != nil && simd.ByteGemmStoresCodes(k.N) {
		k.Output, k.Clamp = r.output.InRegisters.At(row, col), simd.Clamp{}
		k.Run()
		return
	}
	k.Output, k.Clamp = simd.Requantization{}, epilogue.Clamp
	if r.output.Quantizes() {
		k.C, k.CStride = r.results.Of(worker), k.BStride
	} else {
		k.CStride = ops.Pitch(r.y)
		k.C = r.y.Floats()[row*k.CStride+col:]
	}
	k.Run()
	epilogue.Activate(k.C, k.CStride, k.M, k.N)
	if r.output.Quantizes() {
		r.output.Store(k.C, k.CStride, row, k.M, col, k.N)
	}
}
