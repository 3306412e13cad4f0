package typed

import (
	"bytes"
	"encoding/binary"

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

// listTruths writes the index of each 1. It does not branch on each, but skips runs of zeros.
func listTruths(indices []int64, truths []byte) (count int) {
	truths = truths[:bytes.LastIndexByte(truths, 1)+1] // so that each write has a place
	first := 0
	for ; first+8 <= len(truths); first += 8 {
		some := binary.LittleEndian.Uint64(truths[first:])
		if some == 0 {
			continue
		}
		if count+8 > len(indices) {
			break
		}
		room, index := (*[8]int64)(indices[count:]), int64(first)
		// Each byte of before counts the truths before that one.
		before := some << 8 * 0x0101010101010101
		room[0] = index
		room[before>>8&7] = index + 1
		room[before>>16&7] = index + 2
		room[before>>24&7] = index + 3
		room[before>>32&7] = index + 4
		room[before>>40&7] = index + 5
		room[before>>48&7] = index + 6
		room[before>>56&7] = index + 7
		count += int(before>>56 + some>>56)
	}
	for i := first; i < len(truths); i++ {
		indices[count] = int64(i)
		count += int(truths[i])
	}
	return count
}
