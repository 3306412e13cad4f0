package gguftest

import (
	"maps"
	"math"
	"math/rand/v2"

	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/format/gguf"
	"github.com/skiff/skiff/tensor"
)

// TypeOf returns the number that a file has for a format.
func TypeOf(format quant.Format) uint32 {
	for t := gguf.Type(0); ; t++ {
		if found, _ := t.Blocks(); found == format {
			return uint32(t)
		}
	}
}

// SeedBlocks replaces each matrix whose rows can be whole blocks with seeded blocks, and returns the file.
func (f *File) SeedBlocks(format quant.Format) *File {
	layout := format.Layout()
	r := rand.New(rand.NewPCG(uint64(format), 0))
	pool := make([][]byte, 64)
	for i := range pool {
		pool[i] = seededBlock(r, layout)
	}
	for _, t := range f.Tensors {
		if len(t.Dims) != 2 || t.Dims[1]%layout.Weights != 0 {
			continue
		}
		t.Type, t.Data = TypeOf(format), nil
		for range t.Dims[0] * t.Dims[1] / layout.Weights {
			t.Data = append(t.Data, pool[r.IntN(len(pool))]...)
		}
	}
	return f
}

// seededBlock draws bytes until their weights are of a size that a network could have.
func seededBlock(r *rand.Rand, layout *quant.Layout) []byte {
	block, weights := make([]byte, layout.Bytes), make([]float32, layout.Weights)
	for {
		for i := range block {
			block[i] = byte(r.Uint32())
		}
		layout.Decode(weights, block)
		squares := 0.0
		for _, w := range weights {
			squares += float64(w) * float64(w)
		}
		if size := math.Sqrt(squares / float64(len(weights))); size > 0.02 && size < 0.1 {
			return block
		}
	}
}

// Decoded returns a copy of the file in which quantised weights are float32.
func (f *File) Decoded() *File {
	decoded := &File{Metadata: maps.Clone(f.Metadata)}
	for _, t := range f.Tensors {
		if format, isQuantised := gguf.Type(t.Type).Blocks(); isQuantised {
			weights := make([]float32, tensor.ShapeOf(t.Dims...).Size())
			format.Layout().Decode(weights, t.Data)
			t = Floats(t.Name, weights, t.Dims...)
		}
		decoded.Tensors = append(decoded.Tensors, t)
	}
	return decoded
}
