package gemm

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// MatMul is the kernel of a float32 [ops.MatMul] whose right side is w.
func MatMul(op ops.Fused, core ops.MatMul, w *graph.Value, s *backend.Setup) *backend.Kernel {
	if w.Constant == nil || w.Rank() != 2 {
		return batchedKernel(op, core, s.Shortcuts)
	}
	packed := NewWeights(s, w, panels{core.TransposeB})
	return &backend.Kernel{
		Name:   work.KernelName("packed gemm"),
		Reads:  FusedReads(op, ops.Pitched, packed.Access()),
		Writes: ops.Pitched,
		New:    func() backend.Runner { return &linear{op: op, tiling: Tiling{Weights: packed.Constant}} },
	}
}

// tiedKernel is MatMul's own, for a decoder's weights that are its embeddings too.
var tiedKernel = Kernel{
	Arithmetic: ops.Arithmetic{Input: tensor.Float32, Weights: tensor.Float32, Sums: tensor.Float32},
	Takes: func(p ops.EncodedProduct, dims []int) bool {
		return isLinear(p, dims) && p.FewRows && p.SharesWeights && p.Weights.DType == tensor.Float32
	},
	New: func(op ops.Fused, p ops.EncodedProduct, w *graph.Value, s *backend.Setup) *backend.Kernel {
		return MatMul(op, p.Core.(ops.MatMul), w, s)
	},
	Columns: func(_ ops.EncodedProduct, w *graph.Value, s *backend.Setup) ColumnReader {
		dims := ops.MustBeKnown(w.Type)
		return Packed(NewWeights(s, w, panels{true}).Constant, dims[1], dims[0]).readColumn
	},
}

// panels is the form of a matrix.
type panels struct{ transposed bool }

func (p panels) Size(dims []int) int {
	if p.transposed {
		return PackedSize(dims[1], dims[0])
	}
	return PackedSize(dims[0], dims[1])
}

func (p panels) Pack(dst []float32, w *graph.Array) { p.PackRows(dst, w.Dims, 0, w) }

func (p panels) PackRows(dst []float32, dims []int, first int, band *graph.Array) {
	if p.transposed {
		Pack(dst[first*dims[1]:], band.Floats(), dims[1], band.Dims[0], dims[1], true)
	} else {
		Packed(dst, dims[0], dims[1]).fill(first, band.Dims[0], band.Floats(), dims[1])
	}
}

// linear multiplies by constant weights.
type linear struct {
	op     ops.Fused
	tiling Tiling
}

func (l *linear) Bind(c *ops.Call) {
	width := block.Width(c.Out[0])
	l.tiling.Cut(c.Workspace, c.Out[0].Size()/width, block.Width(c.In[0]), width, 1)
}

func (l *linear) Run(c *ops.Call) {
	l.tiling.Whole = Of(l.op, c)
	l.tiling.Compute(c.Workspace)
}
