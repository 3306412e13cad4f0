package gpu

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// unitLength is how many weights a thread loads at once.
const unitLength = 8

// matrix is the constant weights of a linear layer on the device, with a row for each output.
// weights.cl reads it.
type matrix struct {
	array           *graph.Array
	outputs, inputs int
	// pitch is the inputs, filled up with zeros to whole units.
	pitch int
	// planes is nil for floats.
	planes *planes
	// source is the part of a program that loads a unit.
	source string
}

// matrixForm is what decides how a constant is packed.
type matrixForm struct {
	outputAxis    int
	halves        bool
	format        quant.Format
	scales, zeros *graph.Value
}

func packMatrix(w weights, outputAxis int, s *backend.Setup) *matrix {
	e := w.encoding
	return backend.Pack(s, w.Value, matrixForm{outputAxis, w.halves, e.Format, e.Scales, e.Zeros}, func() *matrix {
		dims := ops.MustBeKnown(w.Type)
		m := &matrix{outputs: dims[outputAxis], inputs: dims[1-outputAxis]}
		var packed *graph.Array
		switch {
		case e.Format != 0:
			packed = m.packBlocks(w.Value, e.Format.Layout(), s)
		case e.Block > 0:
			packed = m.packCodes(w.Value, e, outputAxis, s)
		default:
			packed = m.packFloats(w, outputAxis, s)
		}
		m.array = s.Upload(packed)
		m.source += string(read("weights.cl"))
		return m
	})
}

func (m *matrix) packFloats(w weights, outputAxis int, s *backend.Setup) *graph.Array {
	m.pitch = generic.RoundUp(m.inputs, unitLength)
	packed := s.Borrow(w.Value)
	if outputAxis != 0 || m.pitch != m.inputs {
		original := packed
		packed = new(graph.NewArray(w.DType, []int{m.outputs, m.pitch}, s.Budget))
		clear(packed.Bytes)
		strides := ops.DenseStrides(original.Dims)
		var region ops.Region
		region.Nest(m.outputs, strides[outputAxis], m.pitch)
		region.Nest(m.inputs, strides[1-outputAxis], 1)
		region.Copy(packed, original)
	}
	if w.halves {
		packed = halved(packed, s.Budget)
	}
	m.source = fmt.Sprintf("#define FLOAT_BITS %d\n#define WIDEN(v) %s\n",
		packed.DType.Bits(), elements[packed.DType].loaded("v"))
	return packed
}

// planes hold quantised weights of any format, by the one formula of package quant. The low bits
// of all the codes come first, then their high bits, the terms of each block, and each group's factors.
// So a unit's share of each plane is aligned, which the files' own blocks are not.
type planes struct {
	lowBits, highBits int
	// termBytes is 2 for a float16 scale, 4 with a minimum too, and 8 for both as float32.
	termBytes int
	// factorBytes is 0 if there are none, and 2 if the minimum has one too.
	factorBytes            int
	blockUnits, groupUnits int
	// These are where the later planes start, in bytes.
	high, terms, factors int
}

// layOut returns the memory of the matrix's planes, for codes of some bits whose levels a macro gives.
func (m *matrix) layOut(p planes, bits int, level string, s *backend.Setup) *graph.Array {
	const alignment = 16
	m.pitch, m.planes = m.inputs, &p
	units := m.outputs * m.inputs / unitLength
	p.lowBits = generic.Pick(bits < 4, 2, 4)
	p.highBits = bits - p.lowBits
	p.high = generic.RoundUp(units*p.lowBits, alignment)
	p.terms = generic.RoundUp(p.high+units*p.highBits, alignment)
	p.factors = generic.RoundUp(p.terms+units/p.blockUnits*p.termBytes, alignment)
	end := generic.RoundUp(p.factors+units/p.groupUnits*p.factorBytes, alignment)
	m.source = fmt.Sprintf("#define LOW_BITS %d\n#define HIGH_BITS %d\n#define TERM_BYTES %d\n"+
		"#define FACTOR_BYTES %d\n#define BLOCK_UNITS %d\n#define GROUP_UNITS %d\n#define LEVEL(code) %s\n",
		p.lowBits, p.highBits, p.termBytes, p.factorBytes, p.blockUnits, p.groupUnits, level)
	// In words, so that the limit on elements leaves room for a large matrix.
	return new(graph.NewArray(tensor.Uint32, []int{end / 4}, s.Budget))
}

// putUnit takes a code in each byte, the first lowest. Eight codes of n bits fill n bytes.
func (p *planes) putUnit(dst []byte, unit int, codes uint64) {
	var low, high uint32
	for i := range unitLength {
		code := uint32(codes >> (8 * i) & 0xff)
		low |= code & (1<<p.lowBits - 1) << (i * p.lowBits)
		high |= code >> p.lowBits << (i * p.highBits)
	}
	for i := range p.lowBits {
		dst[unit*p.lowBits+i] = byte(low >> (8 * i))
	}
	for i := range p.highBits {
		dst[p.high+unit*p.highBits+i] = byte(high >> (8 * i))
	}
}

// packBlocks takes those of a GGUF file.
func (m *matrix) packBlocks(w *graph.Value, layout *quant.Layout, s *backend.Setup) *graph.Array {
	m.inputs = m.inputs / layout.Bytes * layout.Weights
	terms := generic.Pick(layout.HasMin, 2, 1)
	packed := m.layOut(planes{
		termBytes: 2 * terms, factorBytes: generic.Pick(layout.HasFactors(), terms, 0),
		blockUnits: layout.Weights / unitLength, groupUnits: layout.Group / unitLength,
	}, layout.Bits, levelOf(layout), s)
	blocksInRow := m.inputs / layout.Weights
	s.BorrowRows(w, func(first int, band *graph.Array) {
		s.InParallel(band.Dims[0], func(_, row int) {
			var b quant.Block
			for i := row * blocksInRow; i < (row+1)*blocksInRow; i++ {
				layout.Unpack(&b, band.Bytes[i*layout.Bytes:])
				m.planes.putBlock(packed.Bytes, first*blocksInRow+i, &b)
			}
		})
	})
	return packed
}

func (p *planes) putBlock(dst []byte, index int, b *quant.Block) {
	for i, codes := range b.Codes[:p.blockUnits] {
		p.putUnit(dst, index*p.blockUnits+i, codes)
	}
	var terms [4]byte
	binary.LittleEndian.PutUint16(terms[:], b.Scale.Bits())
	binary.LittleEndian.PutUint16(terms[2:], b.Min.Bits())
	copy(dst[p.terms+index*p.termBytes:], terms[:p.termBytes])
	groups := p.blockUnits / p.groupUnits
	for group := range groups {
		factors := [2]byte{byte(b.Factors[group]), byte(b.MinFactors[group])}
		copy(dst[p.factors+(index*groups+group)*p.factorBytes:], factors[:p.factorBytes])
	}
}

// levelOf spells [quant.Layout.Level]. A table of 16 bytes is two words, which need no memory.
func levelOf(layout *quant.Layout) string {
	if !layout.Nonlinear {
		return fmt.Sprintf("((int)(code) - %d)", layout.Zero)
	}
	var table [2]uint64
	for code := range byte(16) {
		table[code/8] |= uint64(byte(layout.Level(code))) << (code % 8 * 8)
	}
	return fmt.Sprintf("(signed char)(((code) < 8 ? (u64)%#x : (u64)%#x) >> ((code) & 7) * 8)", table[0], table[1])
}

// packCodes takes those of ONNX and MNN, whose blocks have a scale and a zero point in float32.
func (m *matrix) packCodes(w *graph.Value, e ops.Encoding, outputAxis int, s *backend.Setup) *graph.Array {
	bits := e.DType.Bits()
	// A signed code is stored with this added.
	excess := generic.Pick(e.DType.IsUnsigned(), 0, 1<<(bits-1))
	blockUnits := e.Block / unitLength
	level := fmt.Sprintf("((int)(code) - %d)", excess)
	packed := m.layOut(planes{termBytes: 8, blockUnits: blockUnits, groupUnits: blockUnits}, bits, level, s)

	// at returns the place, with the outputs first, of an element of a matrix that has some columns.
	at := func(i, columns, length int) int {
		return generic.Pick(outputAxis == 0, i, i%columns*length+i/columns)
	}
	codes := graph.NewArray(tensor.Uint8, []int{m.outputs, m.inputs}, s.Budget).Bytes
	s.BorrowRows(w, func(first int, band *graph.Array) {
		for i, code := range graph.Values[int64](band) {
			codes[at(first*band.Dims[1]+i, band.Dims[1], m.inputs)] = byte(int(code) + excess)
		}
	})
	for unit := range len(codes) / unitLength {
		m.planes.putUnit(packed.Bytes, unit, binary.LittleEndian.Uint64(codes[unit*unitLength:]))
	}
	zeros := graph.Values[float64](s.Borrow(e.Zeros))
	for i, scale := range graph.Values[float64](s.Borrow(e.Scales)) {
		terms := packed.Bytes[m.planes.terms+8*at(i, m.outputs, m.inputs/e.Block):]
		binary.LittleEndian.PutUint32(terms, math.Float32bits(float32(scale)))
		binary.LittleEndian.PutUint32(terms[4:], math.Float32bits(float32(-scale*zeros[i])))
	}
	return packed
}

// matrix lets the kernel use LOAD_UNIT.
func (l *launch) matrix(m *matrix) {
	l.defines = join(l.defines, m.source)
	l.pointer("w", "unsigned char", m.array, 0)
	p := generic.Pick(m.planes != nil, m.planes, &planes{})
	l.wide("high", int64(p.high))
	l.wide("terms", int64(p.terms))
	l.wide("factors", int64(p.factors))
	l.int("k", m.inputs)
	l.int("units", m.pitch/unitLength)
}

// decode writes some rows as floats of y's type. They are those from a first on, or those that ids list.
func (m *matrix) decode(q *queue, y *graph.Array, first int, ids *graph.Array, origin string) {
	l := q.begin("decode")
	l.matrix(m)
	l.define("STORE(v)", elements[y.DType].narrowed("v"))
	l.array("y", y)
	l.int("first", first)
	if ids != nil {
		l.define("BY_IDS", "")
		l.array("ids", ids)
		l.int("outputs", m.outputs)
		l.int("wraps", 0)
		l.mayFail(site{origin, ops.UnknownID})
	}
	l.each(y.Size() / m.inputs * (m.pitch / unitLength))
}

func newTiedRows(op ops.TiedRows, n *graph.Node, s *backend.Setup) *backend.Kernel {
	w := weightsOf(op.Product, n.In[0])
	if !isMatrix(w.Value) {
		return nil
	}
	m, origin := packMatrix(w, 0, s), n.Origin
	k := kernel("rows of a matrix", func(q *queue, c *ops.Call) { m.decode(q, c.Out[0], 0, c.In[1], origin) })
	k.Reads = []ops.Access{ops.Packed}
	return k
}

func isMatrix(v *graph.Value) bool {
	return v.Constant != nil && v.Rank() == 2 && v.Size() != graph.Int(0)
}
