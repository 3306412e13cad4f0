package quant

import (
	"encoding/binary"

	"github.com/x448/float16"
)

// Loading a model goes through every weight here, so codes are moved eight at a time.

const (
	eachByte    = 0x0101010101010101
	wordsPerRun = Run / 8
)

func half(data []byte) float16.Float16 { return float16.Frombits(binary.LittleEndian.Uint16(data)) }

// negated is for the K formats, which subtract their minimum.
func negated(h float16.Float16) float16.Float16 { return h ^ 0x8000 }

// field returns some bits of each of eight bytes.
func field(data []byte, shift, bits int) uint64 {
	return binary.LittleEndian.Uint64(data) >> (shift & 7) & (eachByte * (1<<bits - 1))
}

func (b *Block) run(i int) *[wordsPerRun]uint64 {
	return (*[wordsPerRun]uint64)(b.Codes[i*wordsPerRun:])
}

// addField gives the codes of a run some bits, from a place up, that are in 32 bytes.
func addField(codes *[wordsPerRun]uint64, place int, data []byte, shift, bits int) {
	data = data[:Run]
	for i := range codes {
		codes[i] |= field(data[8*i:], shift, bits) << (place & 7)
	}
}

// setNibbles takes a run from 16 bytes, whose low halves come first.
func setNibbles(codes *[wordsPerRun]uint64, data []byte) {
	codes[0], codes[1] = field(data, 0, 4), field(data[8:], 0, 4)
	codes[2], codes[3] = field(data, 4, 4), field(data[8:], 4, 4)
}

// fifthBits has, for a byte, each of its bits as the fifth of a byte of its own.
var fifthBits = func() (table [256]uint64) {
	for bits := range table {
		for i := range 8 {
			table[bits] |= uint64(bits>>i&1) << (8*i + 4)
		}
	}
	return table
}()

func addFifthBits(codes *[wordsPerRun]uint64, data []byte) {
	for i := range codes {
		codes[i] |= fifthBits[data[i]]
	}
}

func unpackQ40(b *Block, data []byte) {
	b.Scale = half(data)
	setNibbles(b.run(0), data[2:])
}

func unpackQ41(b *Block, data []byte) {
	b.Scale, b.Min = half(data), half(data[2:])
	setNibbles(b.run(0), data[4:])
}

func unpackQ50(b *Block, data []byte) {
	b.Scale = half(data)
	setNibbles(b.run(0), data[6:])
	addFifthBits(b.run(0), data[2:])
}

func unpackQ51(b *Block, data []byte) {
	b.Scale, b.Min = half(data), half(data[2:])
	setNibbles(b.run(0), data[8:])
	addFifthBits(b.run(0), data[4:])
}

func unpackQ80(b *Block, data []byte) {
	b.Scale = half(data)
	for i := range wordsPerRun {
		b.Codes[i] = binary.LittleEndian.Uint64(data[2+8*i:]) ^ eachByte*0x80
	}
}

// setTwoBits starts the codes of a K block from 64 bytes, of which each 32 hold four runs.
func (b *Block) setTwoBits(place int, data []byte) {
	clear(b.Codes[:])
	for run := range MaxWeights / Run {
		addField(b.run(run), place, data[run/4*Run:], run%4*2, 2)
	}
}

func unpackQ2K(b *Block, data []byte) {
	factors, codes := data[:16], data[16:]
	b.Scale, b.Min = half(data[80:]), negated(half(data[82:]))
	for group, both := range factors {
		b.Factors[group], b.MinFactors[group] = int8(both&15), int8(both>>4)
	}
	b.setTwoBits(0, codes)
}

func unpackQ3K(b *Block, data []byte) {
	thirdBits, codes, factors := data[:32], data[32:], data[96:]
	b.Scale = half(data[108:])
	for group := range b.Factors {
		low, high := factors[group%8]>>(group/8*4)&15, factors[8+group%4]>>(group/4*2)&3
		b.Factors[group] = int8(low|high<<4) - 32
	}
	b.setTwoBits(0, codes)
	for run := range MaxWeights / Run {
		addField(b.run(run), 2, thirdBits, run, 1)
	}
}

// setK4 reads what Q4_K and Q5_K have alike: their first 16 bytes, and four bits of each code.
func (b *Block) setK4(head, codes []byte) {
	b.Scale, b.Min = half(head), negated(half(head[2:]))
	// The first four factors of each kind have a byte's low six bits. The rest have the other two, and a nibble.
	factors, minFactors, nibbles := head[4:8], head[8:12], head[12:16]
	for i := range 4 {
		b.Factors[i], b.MinFactors[i] = int8(factors[i]&63), int8(minFactors[i]&63)
		b.Factors[4+i] = int8(nibbles[i]&15 | factors[i]>>6<<4)
		b.MinFactors[4+i] = int8(nibbles[i]>>4 | minFactors[i]>>6<<4)
	}
	clear(b.Codes[:])
	for run := range MaxWeights / Run {
		addField(b.run(run), 0, codes[run/2*Run:], run%2*4, 4)
	}
}

func unpackQ4K(b *Block, data []byte) { b.setK4(data, data[16:]) }

func unpackQ5K(b *Block, data []byte) {
	b.setK4(data, data[48:])
	for run := range MaxWeights / Run {
		addField(b.run(run), 4, data[16:], run, 1)
	}
}

func unpackQ6K(b *Block, data []byte) {
	low, high, factors := data[:128], data[128:], data[192:208]
	b.Scale = half(data[208:])
	for group, factor := range factors {
		b.Factors[group] = int8(factor)
	}
	b.setTwoBits(4, high)
	for run := range MaxWeights / Run {
		addField(b.run(run), 0, low[(run/4*2+run%2)*Run:], run%4/2*4, 4)
	}
}

func unpackIQ4XS(b *Block, data []byte) {
	b.Scale = half(data)
	high, low, codes := binary.LittleEndian.Uint16(data[2:]), data[4:8], data[8:]
	for run := range MaxWeights / Run {
		b.Factors[run] = int8(low[run/2]>>(run%2*4)&15|byte(high>>(2*run)&3)<<4) - 32
		setNibbles(b.run(run), codes[16*run:])
	}
}
