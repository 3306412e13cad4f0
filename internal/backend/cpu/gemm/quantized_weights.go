package gemm

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/x448/float16"
)

// quantizedWeights are the panels of a [simd.Quantized].
type quantizedWeights struct {
	simd.PanelLayout
	format        quant.Format
	outputs, runs int
	data          []byte
	// factor multiplies every weight. It lets scales that were float32 use float16's whole range.
	factor float32
}

func (w *quantizedWeights) panels() int     { return generic.CeilDiv(w.outputs, w.Columns) }
func (w *quantizedWeights) panelBytes() int { return w.StoredBytes(w.runs) }

func (w *quantizedWeights) readColumn(dst []float32, column int) {
	var b quant.Block
	data := w.data[column/w.Columns*w.panelBytes():]
	for weights := range slices.Chunk(dst, w.Weights) {
		w.Get(&b, data, column%w.Columns)
		w.Weigh(weights, &b)
		data = data[w.BlockBytes:]
	}
	if w.factor != 1 {
		block.Unary(ops.Unary{Fn: ops.Affine, Alpha: float64(w.factor)}, dst, 0, dst, 0, 1, len(dst))
	}
}

// A blockSource gives the blocks of a matrix to one worker.
type blockSource interface {
	// turnTo readies some columns.
	turnTo(first, count int)
	// put writes a block of some of those, from one on, at the start of a panel's data.
	put(p *simd.PanelLayout, data []byte, index, first, count int)
}

// quantizedForm tells apart the ways in which one constant may be packed.
type quantizedForm struct {
	format        quant.Format
	outputAxis    int
	scales, zeros *graph.Value
}

func packQuantized(s *backend.Setup, p ops.EncodedProduct, v *graph.Value) *quantizedWeights {
	e, axis := p.Weights, ops.OutputAxis(p.Core)
	return backend.Pack(s, v, quantizedForm{e.Format, axis, e.Scales, e.Zeros}, func() *quantizedWeights {
		f := filterShapeOf(p.Core, ops.MustBeKnown(v.Type))
		w := &quantizedWeights{format: e.Format, outputs: f.outputs, runs: f.channels / quant.Run, factor: 1}
		var newSource func() blockSource
		switch {
		case e.Format != 0:
			layout, bands := e.Format.Layout(), v.Constant.Bands(s.Budget)
			w.runs = f.channels / layout.Bytes * layout.Weights / quant.Run
			newSource = func() blockSource { return &storedBlocks{Layout: layout, bands: bands, rowBytes: f.channels} }
		case e.IsPlain():
			w.format, w.factor = quant.Q8_0, floatFactor
			columns := newFloatColumns(s, v, axis)
			newSource = func() blockSource { return &floatBlocks{floatColumns: columns} }
		default:
			source := newNibbleBlocks(s, p, v)
			w.format, w.factor = source.format, source.factor
			newSource = func() blockSource { return new(source) }
		}
		w.fill(s, newSource)
		return w
	})
}

// fill has the team pack a band of columns at a time.
func (w *quantizedWeights) fill(s *backend.Setup, newSource func() blockSource) {
	w.PanelLayout = simd.PanelsOf(w.format)
	w.data = s.Allocate(w.panels() * w.panelBytes())
	clear(w.data[w.outputs/w.Columns*w.panelBytes():])
	sources := make([]blockSource, s.Workers())
	s.InParallel(generic.CeilDiv(w.outputs, graph.BandRows), func(worker, band int) {
		if sources[worker] == nil {
			sources[worker] = newSource()
		}
		source, first := sources[worker], band*graph.BandRows
		count := min(graph.BandRows, w.outputs-first)
		source.turnTo(first, count)
		for start := 0; start < count; start += w.Columns {
			data := w.data[(first+start)/w.Columns*w.panelBytes():]
			for index := range w.runs * quant.Run / w.Weights {
				source.put(&w.PanelLayout, data, index, start, min(w.Columns, count-start))
				data = data[w.BlockBytes:]
			}
		}
	})
}

// storedBlocks are a GGUF file's.
type storedBlocks struct {
	*quant.Layout
	bands        graph.BandReader
	rowBytes     int
	buffer, band []byte
	block        quant.Block
}

func (s *storedBlocks) turnTo(first, count int) { s.band = s.bands(&s.buffer, first, count) }

func (s *storedBlocks) put(p *simd.PanelLayout, data []byte, index, first, count int) {
	for column := range count {
		stored := s.band[(first+column)*s.rowBytes+index*s.Bytes:]
		if s.Bits == 8 {
			scale := float16.Frombits(binary.LittleEndian.Uint16(stored))
			p.PutBytes(data, column, scale, (*[quant.Run]byte)(stored[2:]))
			continue
		}
		s.Unpack(&s.block, stored)
		p.Put(data, column, &s.block)
	}
}

// floatFactor makes a block's scale twice its largest weight, so that it has all its bits from 3e-5 to 3e4.
const floatFactor = 1.0 / 256

// floatBlocks rounds floats to Q8_0, as the input is rounded.
type floatBlocks struct {
	floatColumns
	quads []simd.Quad
}

func (s *floatBlocks) turnTo(first, count int) {
	stride := s.channels / quant.Run * simd.RunQuads(quant.Run)
	s.quads = resized(s.quads, count*stride)
	k := simd.RoundRuns{
		Rows: count, Runs: s.channels / quant.Run, Group: quant.Run, Factor: 1 / floatFactor,
		X: s.read(first, count), XStride: s.channels, Y: s.quads, YStride: stride,
	}
	k.Run()
}

func (s *floatBlocks) put(p *simd.PanelLayout, data []byte, index, first, count int) {
	for column := range count {
		run := s.quads[((first+column)*(s.channels/quant.Run)+index)*simd.RunQuads(quant.Run):]
		scale := float16.Fromfloat32(memory.Cast[float32](run)[quant.Run/quad])
		p.PutBytes(data, column, scale, (*[quant.Run]byte)(memory.Cast[byte](run)))
	}
}

// nibbleBlocks are codes of up to 4 bits with float32 scales and zero points, as ONNX and MNN have them.
type nibbleBlocks struct {
	format quant.Format
	factor float32

	codes         *graph.Array
	scales, zeros []float32
	// shape is that of the codes, and ofScales that of the scales, whose channels are blocks.
	shape, ofScales filterShape
	least           float32 // of the codes
	first           int
}

func newNibbleBlocks(s *backend.Setup, p ops.EncodedProduct, v *graph.Value) nibbleBlocks {
	scales := p.Weights.Scales.Constant.Load(s.Budget)
	n := nibbleBlocks{
		format: quant.Q4_0, scales: scales.Floats(), zeros: p.Weights.Zeros.Constant.Load(s.Budget).Floats(),
		codes: s.Borrow(v), ofScales: filterShapeOf(p.Core, scales.Dims),
	}
	n.shape = filterShapeOf(p.Core, n.codes.Dims)
	least, _ := ops.Limits(v.DType)
	n.least = float32(least)
	var largest float32
	for i, scale := range n.scales {
		zero := n.zeros[i] - n.least
		if zero != float32(quant.Q4_0.Layout().Zero) {
			n.format = quant.Q4_1
		}
		if size := max(scale, -scale) * max(zero, -zero, 1); size <= math.MaxFloat32 {
			largest = max(largest, size)
		}
	}
	_, exponent := math.Frexp(float64(largest))
	n.factor = float32(math.Ldexp(1, max(exponent-15, -100)))
	return n
}

func (n *nibbleBlocks) turnTo(first, _ int) { n.first = first }

func (n *nibbleBlocks) put(p *simd.PanelLayout, data []byte, index, first, count int) {
	var b quant.Block
	for column := range count {
		n.read(&b, n.first+first+column, index)
		p.Put(data, column, &b)
	}
}

func (n *nibbleBlocks) read(b *quant.Block, column, index int) {
	bits := n.codes.DType.Bits()
	flip := byte(-n.least) // which makes signed codes count from their least
	clear(b.Codes[:quant.Run/8])
	for i := range quant.Run {
		bit := (column*n.shape.outputStride + (index*quant.Run+i)*n.shape.channelStride) * bits
		code := n.codes.Bytes[bit/8]>>(bit%8)&(1<<bits-1) ^ flip
		b.Codes[i/8] |= uint64(code) << (i % 8 * 8)
	}
	blockLength := n.shape.channels / n.ofScales.channels
	at := column*n.ofScales.outputStride + index*quant.Run/blockLength*n.ofScales.channelStride
	b.Scale = float16.Fromfloat32(n.scales[at] / n.factor)
	b.Min = float16.Fromfloat32((n.least - n.zeros[at]) * b.Scale.Float32())
}
