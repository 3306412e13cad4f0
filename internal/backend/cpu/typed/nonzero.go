package typed

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// NonZero returns the kernel of an [ops.NonZero].
func NonZero(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if !simd.Computes(n.In[0].DType) {
		return nil
	}
	return &backend.Kernel{Name: work.KernelName("non-zero"), New: func() backend.Runner { return nonZero{} }}
}

type nonZero struct{}

func (nonZero) Bind(*ops.Call) {}

func (nonZero) Run(c *ops.Call) {
	x := c.In[0]
	truths := x.Bytes
	if x.DType != tensor.Bool {
		truths = ops.Scratch[byte](c.Workspace, x.Size())
		block.Cast(truths, tensor.Bool, x.Bytes, x.DType, len(truths))
	}
	count := bytes.Count(truths, []byte{1})
	y := elements[int64](c.Allocate(0, len(x.Dims), count))
	if len(y) == 0 {
		return
	}
	last := len(x.Dims) - 1
	width, found := x.Dims[last], 0
	for row := 0; found < count; row++ {
		end := found + listTruths(y[last*count+found:], truths[row*width:][:width])
		for axis, rest := last-1, row; axis >= 0 && end > found; axis-- {
			fill(y[axis*count:][found:end], int64(rest%x.Dims[axis]))
			rest /= x.Dims[axis]
		}
		found = end
	}
}

// listTruths writes the index of each 1. It takes 64 at a time, as the bits of a word.
func listTruths(indices []int64, truths []byte) (count int) {
	for first := 0; first < len(truths); first += 64 {
		for word := bitsOf(truths[first:min(first+64, len(truths))]); word != 0; word &= word - 1 {
			indices[count] = int64(first + bits.TrailingZeros64(word))
			count++
		}
	}
	return count
}

func bitsOf(truths []byte) (word uint64) {
	const toTopByte = 0x0102040810204080 // as a factor, moves the low bit of each byte there
	i := 0
	for ; i+8 <= len(truths); i += 8 {
		word |= binary.LittleEndian.Uint64(truths[i:]) * toTopByte >> 56 << i
	}
	for ; i < len(truths); i++ {
		word |= uint64(truths[i]) << i
	}
	return word
}

func fill[T any](y []T, value T) {
	for i := range y {
		y[i] = value
	}
}
