package simd

import (
	"encoding/binary"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/x448/float16"
)

// Quantized is panels of a matrix in one of GGUF's formats, which take about as many bits as in a file.
//
// A panel has the columns of [QuantTile], side by side in each of its fields. Each block begins with
// its scales as float16, and then its minimums if it has any. Each run of the block follows:
//
//   - If the format has factors, those of each group: a byte for the scale, and then one for the
//     minimum. In Q2_K the two share a byte.
//   - The codes, as rows of quads. A quad has a byte for each of the four weights of a step. A code is
//     cut into planes of 4, 2 and 1 bits, the lowest first. A plane of n bits has n rows, and step s is
//     in its row s%n, from the bit s/n·n up. Codes of 8 bits are signed, unless [QuantZero] is 128.
type Quantized struct {
	Format quant.Format
	// Runs is how many of each panel are used, which is whole blocks.
	Panels, Runs int
	Data         []byte
	PanelStride  int

	levels *[16]byte // of nonlinear codes, as the kernel multiplies by them
}

// QuantTile returns the tile of [QuantGemm].
func QuantTile() Tile {
	tile := quantgemmFamily.tile
	tile.Rows = 4 // for the twin too
	return tile
}

const runSteps = quant.Run / 4

// sumsInShorts reports whether the kernel adds up narrow codes as two int16 in each lane.
func sumsInShorts() bool { return quantgemmFamily.needs == AVX2 }

// QuantZero returns what the kernel takes from each code, by way of the start of its sum. Sums of
// 16 bits need it to stay in range, and x86's dot product takes bytes with no sign.
func QuantZero(f quant.Format) int {
	switch l := f.Layout(); {
	case l.Bits == 8 || l.Nonlinear:
		if quantgemmFamily.needs&(AVXVNNI|AVX512VNNI) == 0 {
			return 0
		}
		return 128
	case l.HasMin && l.Bits > 4:
		return 1 << l.Bits / 2
	default:
		return l.Zero
	}
}

// nonlinearLevels has them as they are, and with 128 added.
var nonlinearLevels = func() (tables [2][16]byte) {
	for code := range byte(16) {
		tables[0][code] = byte(quant.IQ4_NL.Layout().Level(code))
		tables[1][code] = tables[0][code] ^ 0x80
	}
	return tables
}()

// PanelLayout says where things are in the panels of one format.
type PanelLayout struct {
	*quant.Layout
	Columns int
	// BlockBytes are those of one block of a panel.
	BlockBytes int

	// These count the bytes of one column.
	headBytes, factorBytes, runBytes int
	flip                             uint64 // what makes codes of 8 bits signed
}

// PanelsOf returns the layout of a format's.
func PanelsOf(f quant.Format) PanelLayout {
	p := PanelLayout{Layout: f.Layout(), Columns: QuantTile().Columns}
	p.headBytes = 2 * p.terms()
	if f == quant.Q2_K {
		p.factorBytes = 1
	} else if p.HasFactors() {
		p.factorBytes = p.terms()
	}
	p.runBytes = p.groups()*p.factorBytes + 4*p.Bits
	p.BlockBytes = (p.headBytes + p.Weights/quant.Run*p.runBytes) * p.Columns
	if p.Bits == 8 && QuantZero(f) == 0 {
		p.flip = eachByte * 0x80
	}
	return p
}

const eachByte = 0x0101010101010101

// groups returns how many a run has, and terms how many numbers scale each.
func (p *PanelLayout) groups() int { return quant.Run / p.Group }

func (p *PanelLayout) terms() int {
	if p.HasMin {
		return 2
	}
	return 1
}

// StoredBytes returns the size of some runs of a panel.
func (p *PanelLayout) StoredBytes(runs int) int { return runs * quant.Run / p.Weights * p.BlockBytes }

// WidenedBytes returns that of some runs as [Widening] writes them.
func (p *PanelLayout) WidenedBytes(runs int) int {
	return runs * (quant.Run + 4*p.groups()*p.terms()) * p.Columns
}

// Put writes one column of the block that a panel's data starts with.
func (p *PanelLayout) Put(data []byte, column int, b *quant.Block) {
	width := p.Columns
	binary.LittleEndian.PutUint16(data[2*column:], b.Scale.Bits())
	if p.HasMin {
		binary.LittleEndian.PutUint16(data[2*(width+column):], b.Min.Bits())
	}
	data = data[p.headBytes*width:]
	for run := range p.Weights / quant.Run {
		for group := run * p.groups(); p.factorBytes > 0 && group < (run+1)*p.groups(); group++ {
			data[column] = byte(b.Factors[group])
			if p.factorBytes == 2 {
				data[width+column] = byte(b.MinFactors[group])
			} else if p.HasMin {
				data[column] |= byte(b.MinFactors[group]) << 4
			}
			data = data[p.factorBytes*width:]
		}
		p.putCodes(data[4*column:], (*[4]uint64)(b.Codes[4*run:]))
		data = data[4*p.Bits*width:]
	}
}

// PutBytes is Put for Q8_0, whose codes are signed bytes. Loading such a file is little else, so it has its own loop.
func (p *PanelLayout) PutBytes(data []byte, column int, scale float16.Float16, codes *[quant.Run]byte) {
	width := p.Columns
	memory.Cast[float16.Float16](data)[column] = scale
	rows, flip := memory.Cast[uint32](data)[width/2+column:], p.flip^eachByte*0x80
	for i := range runSteps / 2 {
		two := binary.LittleEndian.Uint64(codes[8*i:]) ^ flip
		rows[2*i*width], rows[(2*i+1)*width] = uint32(two), uint32(two>>32)
	}
}

// putCodes takes two steps in each word.
func (p *PanelLayout) putCodes(data []byte, codes *[4]uint64) {
	stride, row := 4*p.Columns, 0
	putTwo := func(rows uint64) {
		binary.LittleEndian.PutUint32(data[row*stride:], uint32(rows))
		binary.LittleEndian.PutUint32(data[(row+1)*stride:], uint32(rows>>32))
		row += 2
	}
	a, b, c, d := codes[0], codes[1], codes[2], codes[3]
	if p.Bits == 8 {
		for _, word := range codes {
			putTwo(word ^ p.flip)
		}
	}
	if p.Bits&4 != 0 {
		const mask = eachByte * 15
		putTwo(a&mask | c&mask<<4)
		putTwo(b&mask | d&mask<<4)
		a, b, c, d = a>>4, b>>4, c>>4, d>>4
	}
	if p.Bits&2 != 0 {
		const mask = eachByte * 3
		putTwo(a&mask | b&mask<<2 | c&mask<<4 | d&mask<<6)
		a, b, c, d = a>>2, b>>2, c>>2, d>>2
	}
	if p.Bits&1 != 0 {
		even := a&eachByte | b&eachByte<<2 | c&eachByte<<4 | d&eachByte<<6
		binary.LittleEndian.PutUint32(data[row*stride:], uint32(even|even>>31))
	}
}

// Get undoes [PanelLayout.Put].
func (p *PanelLayout) Get(b *quant.Block, data []byte, column int) {
	width := p.Columns
	b.Scale = float16.Frombits(binary.LittleEndian.Uint16(data[2*column:]))
	if p.HasMin {
		b.Min = float16.Frombits(binary.LittleEndian.Uint16(data[2*(width+column):]))
	}
	data = data[p.headBytes*width:]
	for run := range p.Weights / quant.Run {
		for group := run * p.groups(); p.factorBytes > 0 && group < (run+1)*p.groups(); group++ {
			b.Factors[group] = int8(data[column])
			if p.factorBytes == 2 {
				b.MinFactors[group] = int8(data[width+column])
			} else if p.HasMin {
				b.Factors[group], b.MinFactors[group] = int8(data[column]&15), int8(data[column]>>4)
			}
			data = data[p.factorBytes*width:]
		}
		for i := range 4 {
			b.Codes[4*run+i] = (p.step(data[4*column:], 2*i) | p.step(data[4*column:], 2*i+1)<<32) ^ p.flip
		}
		data = data[4*p.Bits*width:]
	}
}

// step returns the four codes of one, from a column's planes.
func (p *PanelLayout) step(data []byte, step int) uint64 {
	var codes uint32
	place := 0
	for width := 8; width > 0; width /= 2 {
		if p.Bits&width != 0 {
			row := binary.LittleEndian.Uint32(data[4*p.Columns*(place+step%width):])
			codes |= row >> (step / width * width) & (0x01010101 * (1<<width - 1)) << place
			place += width
		}
	}
	return uint64(codes)
}

// check reports whether there is work to do, on panels that take some bytes.
func (k *Quantized) check(p *PanelLayout, bytes int) bool {
	if k.Panels <= 0 || k.Runs <= 0 {
		return false
	}
	if k.Runs*quant.Run%p.Weights != 0 {
		panic("simd: Quantized needs whole blocks")
	}
	reach(k.Data, (k.Panels-1)*k.PanelStride, bytes)
	k.levels = &nonlinearLevels[QuantZero(k.Format)/128]
	return true
}
