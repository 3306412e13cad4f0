package gemm

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// A ColumnReader writes the weights of one output, from a kernel's packing of them.
type ColumnReader func(dst []float32, column int)

// TiedRows is the kernel of [ops.TiedRows], given that of its product.
func TiedRows(k *Kernel, n *graph.Node, s *backend.Setup) *backend.Kernel {
	if k == nil || k.Columns == nil {
		return nil
	}
	read := k.Columns(n.Op.(ops.TiedRows).Product, n.In[0], s)
	newRunner := func() backend.Runner { return &tiedRows{read: read} }
	return &backend.Kernel{Name: "tied embedding", Reads: []ops.Access{ops.Packed}, New: newRunner}
}

type tiedRows struct {
	read         ColumnReader
	ids          []int64
	y            []float32
	width, parts int
}

func (r *tiedRows) Bind(c *ops.Call) {
	r.width = block.Width(c.Out[0])
	r.parts = work.Split(c.Workspace, c.In[1].Size(), r.width, work.MinElements/4)
}

func (r *tiedRows) Run(c *ops.Call) {
	r.ids = ops.Scratch[int64](c.Workspace, c.In[1].Size())
	graph.Widen(r.ids, c.In[1].DType, c.In[1].Bytes)
	for _, id := range r.ids {
		if count := int64(c.In[0].Dims[0]); id < 0 || id >= count {
			graph.Failf("%s", ops.UnknownID(id, count))
		}
	}
	r.y = c.Out[0].Floats()
	c.Team.For(r.parts, r)
}

func (r *tiedRows) Do(_, part int) {
	for i, end := parallel.Share(len(r.ids), r.parts, part); i < end; i++ {
		r.read(r.y[i*r.width:][:r.width], int(r.ids[i]))
	}
}

// floatColumns reads the outputs' weights from a matrix of floats. A copy of it serves another worker.
type floatColumns struct {
	filterShape
	dtype tensor.DType
	bands graph.BandReader
	whole []byte // of a matrix whose outputs are its columns

	buffer          []byte
	widened, turned []float32
}

func newFloatColumns(s *backend.Setup, v *graph.Value, outputAxis int) floatColumns {
	c := floatColumns{dtype: v.DType}
	c.filterShape = filterShapeOf(ops.MatMul{TransposeB: outputAxis == 0}, ops.MustBeKnown(v.Type))
	if outputAxis == 0 {
		c.bands = v.Constant.Bands(s.Budget)
	} else {
		c.whole = s.Borrow(v).Bytes
	}
	return c
}

// read returns those of some outputs, one after another.
func (c *floatColumns) read(first, count int) []float32 {
	c.widened = resized(c.widened, count*c.channels)
	if c.whole == nil {
		stored := &graph.Array{DType: c.dtype, Bytes: c.bands(&c.buffer, first, count)}
		widen(c.widened, stored, 0, c.channels, count, c.channels)
		return c.widened
	}
	widen(c.widened, &graph.Array{DType: c.dtype, Bytes: c.whole}, first, c.outputs, c.channels, count)
	c.turned = resized(c.turned, count*c.channels)
	block.Transpose(c.turned, c.channels, c.widened, count, c.channels, count)
	return c.turned
}

// widen writes some rows of floats, which start at an element and are a stride apart, as float32 with no gaps.
func widen(dst []float32, src *graph.Array, start, stride, rows, cols int) {
	if src.DType == tensor.Float32 {
		block.Copy(dst, cols, src.Floats()[start:], stride, rows, cols)
		return
	}
	k := simd.Widen{Conversion: simd.Conversion{
		Format: block.Formats[src.DType], Rows: rows, Cols: cols,
		Floats: dst, FloatStride: cols, Codes: src.Bytes[2*start:], CodeStride: 2 * stride,
	}}
	k.Run()
}
