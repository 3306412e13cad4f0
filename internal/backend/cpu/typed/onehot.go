package typed

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// OneHot returns the kernel of an [ops.OneHot].
func OneHot(n *graph.Node, _ *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.OneHot)
	one := ops.Scalar(op.DType, 1).Data.Bytes
	return &backend.Kernel{Name: "one-hot", New: func() backend.Runner { return oneHot{op.Length, one} }}
}

type oneHot struct {
	length int
	one    []byte
}

func (oneHot) Bind(*ops.Call) {}

func (r oneHot) Run(c *ops.Call) {
	size := len(r.one)
	// Clearing a few rows at a time leaves them in the cache for their ones.
	step := max(work.BlockFloats/(r.length*size), 1)
	y := c.Out[0].Bytes
	for indices := range slices.Chunk(c.Indices(0), step) {
		clear(y[:len(indices)*r.length*size])
		for _, index := range indices {
			copy(y[ops.Position(index, r.length)*size:], r.one)
			y = y[r.length*size:]
		}
	}
}
