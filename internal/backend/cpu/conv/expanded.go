package conv

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Expanded is the kernel of [ops.ExpandedDepthwise].
func Expanded(n *graph.Node, s *backend.Setup) *backend.Kernel {
	op := n.Op.(ops.ExpandedDepthwise)
	core, taps := op.Depthwise.Core.(ops.Conv), ops.MustBeKnown(n.In[3].Type)
	if !simd.HasDepthwise(taps[3], lastOrOne(core.Strides), taps[0]) {
		return nil
	}
	model := expanded{op: op, pointwise: gemm.NewWeights(s, n.In[1], filters{1}).Constant}
	model.w = gemm.NewWeights(s, n.In[3], tapsFirst{}).Constant
	newRunner := func() backend.Runner {
		r := model
		return &r
	}
	return &backend.Kernel{
		Name:  work.KernelName("expansion and depthwise"),
		Reads: []ops.Access{ops.Pitched, ops.Packed, ops.Dense, ops.Packed}, Writes: ops.Pitched,
		New: newRunner,
	}
}

// expanded gives each worker one run of output rows, and a band of the expanded image that slides down with them.
type expanded struct {
	op        ops.ExpandedDepthwise
	pointwise []float32
	depthwise

	// first and second are the calls of the two convolutions.
	first, second       ops.Call
	rowFloats, bandRows int
	product             gemm.Product
	bands               work.PerWorker[float32]
}

func (r *expanded) Bind(c *ops.Call) {
	// Only the sides of the second's input are read, and those of the first's are the same.
	r.first = ops.Call{In: c.In[:3], Out: c.Out}
	r.second = ops.Call{In: append(r.second.In[:0], c.In[0], c.In[3], c.In[4]), Out: c.Out, Workspace: c.Workspace}
	r.bind(&r.second, r.op.Depthwise.Core.(ops.Conv).Sweeps(&r.second))
	r.xPitch = r.channels
	r.spans = r.appendSpans(r.spans[:0])
	r.rowFloats = r.across.In * r.channels
	r.bandRows = max(work.BlockFloats/r.rowFloats, r.down.Kernel+r.down.Stride)
	r.parts = min(r.parts, c.Team.Size()) // the rows where two parts meet are expanded twice
}

func (r *expanded) Run(c *ops.Call) {
	r.product = gemm.Of(r.op.Pointwise, &r.first)
	r.product.B = gemm.Packed(r.pointwise, c.In[1].Dims[1], r.channels)
	r.product.CStride = r.channels
	r.y = c.Out[0].Floats()
	r.epilogue = gemm.NewEpilogue(r.op.Depthwise, &r.second)
	r.bands = work.NewPerWorker[float32](c.Workspace, r.bandRows*r.rowFloats)
	c.Team.For(r.parts, r)
}

// inputRows returns those that an output row reads. They count on through the batch.
func (r *expanded) inputRows(row int) (first, end int) {
	_, taps, offset := r.inputRow(row)
	return offset / r.rowFloats, offset/r.rowFloats + taps
}

func (r *expanded) Do(worker, part int) {
	firstRow, endRow := parallel.Share(r.rows, r.parts, part)
	limit := 0
	for row := firstRow; row < endRow; row++ {
		_, end := r.inputRows(row)
		limit = max(limit, end)
	}
	band, top, bottom := r.bands.Of(worker), 0, 0
	for row := firstRow; row < endRow; row++ {
		first, end := r.inputRows(row)
		if end > bottom {
			kept := max(bottom-first, 0)
			copy(band, band[(bottom-top-kept)*r.rowFloats:][:kept*r.rowFloats])
			top, bottom = first, min(first+r.bandRows, limit)
			r.expand(band[kept*r.rowFloats:], top+kept, bottom)
		}
		r.convolveRow(row, band, top*r.rowFloats)
	}
}

// expand computes some rows of the expanded image.
func (r *expanded) expand(dst []float32, first, end int) {
	p := r.product
	p.A = p.A[first*r.across.In*p.AStride:]
	p.C = dst
	p.RunAll((end - first) * r.across.In)
}
