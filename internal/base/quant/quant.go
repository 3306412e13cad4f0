// Package quant describes the block formats in which GGUF files store quantised weights.
//
// They all come to one formula. A block has a scale and a minimum, each group of its weights
// has a whole factor for both, and each weight has a code:
//
//	weight = scale·factor·level(code) + minimum·minFactor
package quant

import (
	"encoding/binary"

	"github.com/x448/float16"
)

// Format is one of them. Its zero value is none.
type Format uint8

// The formats, by their names in GGUF.
const (
	Q4_0 Format = iota + 1
	Q4_1
	Q5_0
	Q5_1
	Q8_0
	Q2_K
	Q3_K
	Q4_K
	Q5_K
	Q6_K
	IQ4_NL
	IQ4_XS
)

// Formats lists them all.
var Formats = []Format{Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, IQ4_NL, IQ4_XS}

const (
	// Run is the weights in the shortest block. Longer ones are whole runs.
	Run = 32
	// MaxWeights are in the longest.
	MaxWeights = 8 * Run
)

// Layout is the sizes of a format.
type Layout struct {
	Name string
	// Weights and Bytes are those of a block in a file.
	Weights, Bytes int
	Bits           int // of a code
	Group          int // the weights that share a factor
	// Zero is the code whose level is 0. Other levels count on from it, unless they are Nonlinear.
	Zero              int
	Nonlinear, HasMin bool

	unpack func(b *Block, data []byte)
}

var layouts = [...]Layout{
	Q4_0:   {Name: "Q4_0", Weights: 32, Bytes: 18, Bits: 4, Group: 32, Zero: 8, unpack: unpackQ40},
	Q4_1:   {Name: "Q4_1", Weights: 32, Bytes: 20, Bits: 4, Group: 32, HasMin: true, unpack: unpackQ41},
	Q5_0:   {Name: "Q5_0", Weights: 32, Bytes: 22, Bits: 5, Group: 32, Zero: 16, unpack: unpackQ50},
	Q5_1:   {Name: "Q5_1", Weights: 32, Bytes: 24, Bits: 5, Group: 32, HasMin: true, unpack: unpackQ51},
	Q8_0:   {Name: "Q8_0", Weights: 32, Bytes: 34, Bits: 8, Group: 32, Zero: 128, unpack: unpackQ80},
	Q2_K:   {Name: "Q2_K", Weights: 256, Bytes: 84, Bits: 2, Group: 16, HasMin: true, unpack: unpackQ2K},
	Q3_K:   {Name: "Q3_K", Weights: 256, Bytes: 110, Bits: 3, Group: 16, Zero: 4, unpack: unpackQ3K},
	Q4_K:   {Name: "Q4_K", Weights: 256, Bytes: 144, Bits: 4, Group: 32, HasMin: true, unpack: unpackQ4K},
	Q5_K:   {Name: "Q5_K", Weights: 256, Bytes: 176, Bits: 5, Group: 32, HasMin: true, unpack: unpackQ5K},
	Q6_K:   {Name: "Q6_K", Weights: 256, Bytes: 210, Bits: 6, Group: 16, Zero: 32, unpack: unpackQ6K},
	IQ4_NL: {Name: "IQ4_NL", Weights: 32, Bytes: 18, Bits: 4, Group: 32, Nonlinear: true, unpack: unpackQ40},
	IQ4_XS: {Name: "IQ4_XS", Weights: 256, Bytes: 136, Bits: 4, Group: 32, Nonlinear: true, unpack: unpackIQ4XS},
}

// Layout returns the format's, which the caller must not change.
func (f Format) Layout() *Layout { return &layouts[f] }

func (f Format) String() string { return layouts[f].Name }

// HasFactors reports whether they vary. In a block of one run they are 1, and are not stored.
func (l *Layout) HasFactors() bool { return l.Weights > Run }

// nonlinearLevels lie closer together near 0, where most weights are.
var nonlinearLevels = [16]int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}

// Level returns what a code stands for.
func (l *Layout) Level(code byte) int {
	if l.Nonlinear {
		return int(nonlinearLevels[code])
	}
	return int(code) - l.Zero
}

// Block is the terms of the formula, for a block of any format.
type Block struct {
	Scale, Min          float16.Float16
	Factors, MinFactors [MaxWeights / 16]int8
	// Codes has a byte for each weight, eight to a word, the first lowest.
	Codes [MaxWeights / 8]uint64
}

// Unpack reads the block at the start of a file's data. It sets only the terms that the format has.
func (l *Layout) Unpack(b *Block, data []byte) { l.unpack(b, data[:l.Bytes]) }

// Terms returns the scale and the minimum of one group of a block, with their factors.
func (l *Layout) Terms(b *Block, group int) (scale, least float32) {
	scale, least = b.Scale.Float32(), b.Min.Float32()
	if l.HasFactors() {
		scale *= float32(b.Factors[group])
		least *= float32(b.MinFactors[group])
	}
	return scale, least
}

// Weigh writes the weights of a block.
func (l *Layout) Weigh(dst []float32, b *Block) {
	var codes [MaxWeights]byte
	for i, word := range b.Codes[:l.Weights/8] {
		binary.LittleEndian.PutUint64(codes[8*i:], word)
	}
	for group := range l.Weights / l.Group {
		scale, least := l.Terms(b, group)
		for i := group * l.Group; i < (group+1)*l.Group; i++ {
			dst[i] = scale * float32(l.Level(codes[i]))
			if l.HasMin {
				dst[i] += least
			}
		}
	}
}

// Decode writes the weights of whole blocks of a file's data.
func (l *Layout) Decode(dst []float32, data []byte) {
	var b Block
	for ; len(data) > 0; dst, data = dst[l.Weights:], data[l.Bytes:] {
		l.Unpack(&b, data)
		l.Weigh(dst, &b)
	}
}
