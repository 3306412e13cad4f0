package cpu

import (
	"slices"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func quantizedKernel(op ops.Fused, core ops.Quantized, n *graph.Node, s *ops.Setup) *ops.Kernel {
	w := packCodes(core, s.Borrow(n.In[1]), s.Budget)
	return integerKernel(integer{op: op, core: core.Core, weights: w, zero: core.Zero, offsets: core.Offsets}, ops.Dense)
}

// A product is worth quantising if it has this many weights, in sums this long.
const minLowWeights, minLowDepth = 16 << 10, 64

// lowKernel quantises a float product, if the precision allows that and it pays.
// A convolution with a window is left to Winograd.
func lowKernel(op ops.Fused, n *graph.Node, s *ops.Setup) *ops.Kernel {
	w := n.In[1]
	if s.Precision != device.Low || w.Constant == nil || w.Size().Int() < minLowWeights || op.Gate {
		return nil
	}
	switch core := op.Core.(type) {
	case ops.MatMul:
		if w.Rank() != 2 {
			return nil
		}
	case ops.Conv:
		moves := slices.ContainsFunc(core.Strides, func(n int) bool { return n != 1 }) || slices.ContainsFunc(core.Pads, func(n int) bool { return n != 0 })
		if core.Groups != 1 || graph.Product(w.Dims[2:]) != graph.Int(1) || moves {
			return nil
		}
	default:
		return nil
	}
	type lowForm struct{ outputAxis int }
	if axis := ops.OutputAxis(op.Core); w.Dims[1-axis].Int() >= minLowDepth {
		weights := ops.Pack(s, w, lowForm{axis}, func() *integerWeights { return quantizeWeights(op.Core, s.Borrow(w), s.Budget) })
		return integerKernel(integer{op: op, core: op.Core, weights: weights, input: byteInput{perRow: true}}, ops.Pitched)
	}
	return nil
}

func integerKernel(model integer, x ops.Access) *ops.Kernel {
	return &ops.Kernel{
		Name: kernelName("int8 gemm"), Reads: fusedReads(model.op, x, ops.Packed), Writes: ops.Pitched,
		New: func() ops.Runner { r := model; return &r },
	}
}

// integer is a MatMul or a convolution of bytes, whose sums become floats in registers.
type integer struct {
	op      ops.Fused
	core    graph.Op
	weights *integerWeights
	zero    int
	offsets []int64 // may be nil

	input   byteInput
	shares  tiling
	windows gather
	gathers bool
	excess  []excess // the weights', with its spots within a window

	k       simd.ByteGemm // the whole product
	tail    tail
	y       *graph.Array
	tables  perWorker[int32]
	results perWorker[float32] // before they are quantised
}

func (r *integer) Bind(c *ops.Call) {
	w := r.weights
	r.input.bind(c.Workspace, c.In[0])
	r.shares.bind(c.Workspace, c.Out[0].Size()/w.outputs, w.depth, w.outputs, 1)
	r.excess, r.gathers = w.excess, false
	if conv, ok := r.core.(ops.Conv); ok && !isPointwise(conv.Sweeps(c)) {
		dims := slices.Clone(c.In[0].Dims)
		dims[len(dims)-1], r.gathers = r.input.stride, true
		r.windows.bind(c.Workspace, dims, r.input.stride, conv.Sweeps(c), r.input.stride)
		r.excess = slices.Clone(w.excess)
		length := int32(w.depth / len(r.windows.segments))
		for panel, e := range w.excess {
			r.excess[panel].spots = slices.Clone(e.spots)
			for i, spot := range e.spots {
				if spot >= 0 {
					r.excess[panel].spots[i] = r.windows.segments[spot/length] + spot%length
				}
			}
		}
	}
}

func (r *integer) Run(c *ops.Call) {
	in, w, k := &r.input, r.weights, &r.k
	in.prepare(c.Workspace, c.In[0], r.zero)
	r.y, r.tail = c.Out[0], newTail(r.op, c)
	k.Gemm = simd.Gemm{K: w.depth, A: in.quads, AStride: in.stride, BStride: simd.PanelWidth(), ResidualStride: r.tail.residualPitch, Clamp: r.tail.clamp}
	k.Offsets, k.Scales = ops.Scratch[int32](c.Workspace, len(w.sums)), ops.Scratch[float32](c.Workspace, len(w.sums))
	for i, sum := range w.sums {
		k.Offsets[i], k.Scales[i] = -int32(in.zero)*sum, in.scale*w.scales[i]
	}
	for i, offset := range r.offsets {
		k.Offsets[i] += int32(offset)
	}
	if r.gathers {
		k.A, k.Segments = r.windows.input(c.Workspace, in.quads, uint32(uint8(in.zero))*0x01010101), r.windows.segments
		k.K /= len(k.Segments)
		r.tables = newPerWorker[int32](c.Workspace, r.shares.rows)
	}
	if r.y.DType != tensor.Float32 {
		r.results = newPerWorker[float32](c.Workspace, r.shares.rows*narrowedColumns)
	}
	c.Team.For(r.shares.parts(), r)
}

// narrowedColumns are whole panels. They are quantised together, which writes whole cache lines.
const narrowedColumns = 64

func (r *integer) Do(worker, part int) {
	w, width, k := r.weights, simd.PanelWidth(), r.k
	row, end, first, last := r.shares.part(part)
	if k.M = end - row; r.gathers {
		k.ARows = r.tables.of(worker)[:k.M]
		r.windows.place(k.ARows, row)
	} else {
		k.A = k.A[row*k.AStride:]
	}
	k.RowScales = from(r.input.rowScales, row)
	for panel := first; panel < last; panel++ {
		col := panel * width
		t, size, held := r.tail.at(row, col), w.depth*width, (panel-first)*width%narrowedColumns
		k.N, k.Bias, k.Residual = min(width, w.outputs-col), t.bias, t.residual
		k.B, k.Prefetch = w.panels[panel*size:], w.panels[(panel+1)*size:min((panel+2)*size, len(w.panels))]
		k.Offsets, k.Scales = r.k.Offsets[col:], r.k.Scales[col:]
		k.Spots, k.Excess = r.excess[panel].spots, r.excess[panel].weights
		if r.y.DType == tensor.Float32 {
			k.C, k.CStride = r.y.Floats()[row*ops.Pitch(r.y)+col:], ops.Pitch(r.y)
		} else {
			k.C, k.CStride = r.results.of(worker)[held:], narrowedColumns
		}
		k.Run()
		t.activate(k.C, k.CStride, k.M, k.N)
		if r.y.DType != tensor.Float32 && (held+width == k.CStride || panel == last-1) {
			narrow := simd.Narrow{Conversion: simd.Conversion{
				Format: formats[r.y.DType], Rows: k.M, Cols: held + k.N, Floats: r.results.of(worker), FloatStride: k.CStride,
				Codes: r.y.Bytes[row*ops.Pitch(r.y)+col-held:], CodeStride: ops.Pitch(r.y),
				Scale: float32(r.op.Output.Scale), Zero: float32(r.op.Output.Zero),
			}}
			narrow.Run()
		}
	}
}
