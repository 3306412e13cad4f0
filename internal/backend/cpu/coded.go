package cpu

import (
	"slices"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func codedKernel(op ops.Fused, core ops.Coded, n *graph.Node, s *ops.Setup) *ops.Kernel {
	w := n.In[1]
	kernel := func(dtype tensor.DType, matrix simd.Coded) *ops.Kernel {
		return &ops.Kernel{
			Name: kernelName(dtype.String() + " gemm"), Reads: fusedReads(op, ops.Pitched, ops.Packed), Writes: ops.Pitched,
			New: func() ops.Runner { return &coded{op: op, matrix: matrix} },
		}
	}
	f, format := filterShapeOf(core.MatMul, ops.MustBeKnown(w.Type)), simd.Uint8
	if w.DType.Bits() < 8 {
		format = simd.Uint4
	} else if w.DType.IsFloat() {
		format = formats[w.DType]
	}
	type lowForm struct{ ops.MatMul }
	if s.Precision == device.Low && w.DType.IsFloat() && f.channels%(lowBlock/2) == 0 {
		return kernel(tensor.Uint8, ops.Pack(s, w, lowForm{core.MatMul}, func() simd.Coded { return quantizeBlocks(core.MatMul, w, s) }))
	} else if w.DType == tensor.Float32 {
		return nil
	}
	matrix := simd.Coded{Format: format, Panels: generic.CeilDiv(f.outputs, simd.PanelWidth()), K: f.channels, Block: f.channels}
	if core.Block > 0 {
		matrix.Block = core.Block
	}
	if matrix.Block%format.RowsPerLine() != 0 {
		return nil
	}
	type codedForm struct{ ops.MatMul }
	matrix.Lines = ops.Pack(s, w, codedForm{core.MatMul}, func() []float32 { return packLines(matrix, core.MatMul, w, s) })
	if core.Block > 0 {
		// Signed codes are packed with their top bit flipped.
		least, _ := ops.Limits(w.DType)
		matrix.Scales, matrix.Zeros = packBlocks(core.MatMul, core.Scales, 0, s), packBlocks(core.MatMul, core.Zeros, -float32(least), s)
		if zero := matrix.Zeros[0]; slices.ContainsFunc(matrix.Zeros, func(z float32) bool { return z != zero }) {
			matrix.ZeroStride = simd.PanelWidth()
		} else {
			matrix.Zeros = slices.Clone(matrix.Zeros[:simd.PanelWidth()])
		}
	}
	return kernel(w.DType, matrix)
}

func packLines(m simd.Coded, core ops.MatMul, w *graph.Value, s *ops.Setup) []float32 {
	width, bits := simd.PanelWidth(), w.DType.Bits()
	lines := floats(m.Panels*m.K/m.Format.RowsPerLine()*width, s.Budget)
	clear(lines)
	// An element's place is the sum of a part for its row and a part for its column.
	rows, cols := make([]int, m.K), make([]int, w.Dims[ops.OutputAxis(core)].Int())
	for row := range rows {
		rows[row] = m.Format.Place(row, 0)
	}
	for col := range cols {
		cols[col] = col/width*m.K*width + m.Format.Place(0, col%width)
	}
	if core.TransposeB {
		rows, cols = cols, rows
	}
	var flip byte
	if w.DType.IsInteger() && !w.DType.IsUnsigned() {
		flip = 1 << (bits - 1)
	}
	bytes, halves := memory.Cast[byte](lines), memory.Cast[uint16](lines)
	s.BorrowRows(w, func(first int, band *graph.Array) {
		for i, start := range rows[first:][:band.Dims[0]] {
			switch at := i * len(cols); bits {
			case 16:
				for j, half := range memory.Cast[uint16](band.Bytes)[at:][:len(cols)] {
					halves[start+cols[j]] = half
				}
			case 8:
				for j, code := range band.Bytes[at:][:len(cols)] {
					bytes[start+cols[j]] = code ^ flip
				}
			default:
				for j, offset := range cols {
					bit, place := (at+j)*bits, start+offset
					bytes[place>>1] |= (band.Bytes[bit>>3]>>(bit&7)&(1<<bits-1) ^ flip) << (place & 1 * 4)
				}
			}
		}
	})
	return lines
}

// packBlocks returns scales or zeros, plus a number, as panels. The spare columns
// repeat the first number.
func packBlocks(core ops.MatMul, v *graph.Value, plus float32, s *ops.Setup) []float32 {
	a, width := s.Borrow(v), simd.PanelWidth()
	f, src := filterShapeOf(core, a.Dims), a.Floats()
	panels := floats(packedSize(f.channels, f.outputs), s.Budget)
	for i := range panels {
		panels[i] = src[0] + plus
		if col := i/width/f.channels*width + i%width; col < f.outputs {
			panels[i] = src[col*f.outputStride+i/width%f.channels*f.channelStride] + plus
		}
	}
	return panels
}

// coded multiplies by weights that are not float32. A few rows take them as they
// are, at the speed of memory. For more, each worker widens some panels at a time.
type coded struct {
	op     ops.Fused
	matrix simd.Coded

	m, n, parts, together int
	whole                 product
	sums                  []float32 // of each row of a, over each block
	buffers               perWorker[float32]
}

const (
	maxCodedRows = 2
	// widenedFloats of weights share the second-level cache with a block of rows.
	widenedFloats = 48 << 10
)

func (r *coded) Bind(c *ops.Call) {
	r.n = lastDim(c.Out[0])
	r.m = c.Out[0].Size() / r.n
	size := r.matrix.K * simd.PanelWidth()
	r.parts = split(c.Workspace, r.matrix.Panels, size*r.m, minPartProducts/2)
	if r.together = max(widenedFloats/size, 1); r.m > blockRows(r.m, r.matrix.K) {
		r.together *= 4 // which spares reading the rows so often
	}
}

func (r *coded) Run(c *ops.Call) {
	x, y, w := c.In[0], c.Out[0], &r.matrix
	r.whole = product{a: x.Floats(), aStride: ops.Pitch(x), c: y.Floats(), cStride: ops.Pitch(y), tail: newTail(r.op, c)}
	size := min(r.together, w.Panels) * simd.PanelWidth()
	if r.m > maxCodedRows {
		size *= w.K
	} else if blocks := w.K / w.Block; w.Scales != nil {
		r.sums = ops.Scratch[float32](c.Workspace, r.m*blocks)
		for row := range r.m {
			k := simd.Reduce{Fold: simd.FoldSum, Rows: blocks, Cols: w.Block, X: r.whole.a[row*r.whole.aStride:], XStride: w.Block, Scale: 1, Y: r.sums[row*blocks:]}
			k.Run()
		}
	}
	r.buffers = newPerWorker[float32](c.Workspace, size)
	c.Team.For(r.parts, r)
}

func (r *coded) Do(worker, part int) {
	width, buffer := simd.PanelWidth(), r.buffers.of(worker)
	for first, end := parallel.Share(r.matrix.Panels, r.parts, part); first < end; first += r.together {
		panels, p := min(r.together, end-first), r.whole
		cols := min(panels*width, r.n-first*width)
		p.c, p.tail = p.c[first*width:], p.tail.at(0, first*width)
		if r.m > maxCodedRows {
			k := simd.Unpack{Coded: r.panels(first, panels), Y: buffer}
			k.Run()
			p.b = packed(buffer, k.K, cols)
			p.runAll(r.m)
			continue
		}
		for row := range r.m {
			k := simd.CodedGemv{Coded: r.panels(first, panels), A: p.a[row*p.aStride:], Sums: from(r.sums, row*r.matrix.K/r.matrix.Block), C: buffer}
			k.Run()
			copy(p.c[row*p.cStride:], buffer[:cols])
		}
		p.tail.apply(p.c, p.cStride, r.m, cols)
	}
}

func (r *coded) panels(first, count int) simd.Coded {
	m, width := r.matrix, simd.PanelWidth()
	blocks := first * m.K / m.Block
	m.Panels, m.Lines = count, m.Lines[first*m.K/m.Format.RowsPerLine()*width:]
	m.Scales, m.Zeros = from(m.Scales, blocks*width), from(m.Zeros, blocks*m.ZeroStride)
	return m
}
