package gpu

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

const (
	// fewRows are the most for which reading the weights is a product's main cost.
	fewRows = 32
	// These are the results that one group of few_rows.cl makes.
	fewRowsTile, fewRowsColumns = 8, 16
	// bandWeights are the most that are decoded at once for a tiled product.
	bandWeights = 32 << 20
)

// prologue is the work on a product's input that comes just before it.
type prologue struct {
	// factor is the scale of an RMS norm, or what multiplies a gate. It is nil if there is no prologue.
	factor *graph.Array
	ops.Prologue
}

// newLinear is the core of a product by a constant matrix.
func newLinear(m *matrix) core {
	return func(q *queue, _ *ops.Call, p product) {
		p.m, p.n, p.k = p.y.Size()/m.outputs, m.outputs, m.inputs
		if p.m <= fewRows {
			m.multiplyFew(q, p, nil, "")
			return
		}
		p.x = p.prologue.apply(q, p.x)
		p.xPitch, p.yPitch, p.wTransposed = p.k, p.n, true
		p.batch = newNest(nil, nil, nil, nil)
		if dtype := m.tiledType(q, p); dtype != m.array.DType {
			m.multiplyInBands(q, p, dtype)
			return
		}
		p.w, p.wPitch = m.array, m.pitch
		p.run(q)
	}
}

// tiledType returns the type in which a product of many rows reads the weights.
func (m *matrix) tiledType(q *queue, p product) tensor.DType {
	hasLibrary := q.unit.library != nil
	switch {
	case m.planes != nil && hasLibrary && p.half:
		return tensor.BFloat16 // which rounds far less than the codes did
	case m.planes != nil, hasLibrary && !p.suitsLibrary(m.array.DType):
		return tensor.Float32
	}
	return m.array.DType
}

// multiplyInBands decodes some of the outputs' weights at a time, which costs little beside many rows.
func (m *matrix) multiplyInBands(q *queue, whole product, dtype tensor.DType) {
	height := min(max(bandWeights/m.inputs, 1), m.outputs)
	band := q.scratch(dtype, height, m.inputs)
	for first := 0; first < m.outputs; first += height {
		p := whole
		p.n = min(height, m.outputs-first)
		p.w, p.wPitch = &graph.Array{DType: dtype, Dims: []int{p.n, m.inputs}, Remote: band.Remote}, m.inputs
		p.y = from(p.y, first)
		p.epilogue.bias, p.epilogue.residual = from(p.epilogue.bias, first), from(p.epilogue.residual, first)
		m.decode(q, p.w, first, nil, "")
		p.run(q)
	}
}

// from returns the elements of a dense array, which may be nil, from one on.
func from(a *graph.Array, first int) *graph.Array {
	if a == nil {
		return nil
	}
	at := *a.Remote
	at.Offset += first * a.DType.Bits() / 8
	return &graph.Array{DType: a.DType, Dims: []int{a.Size() - first}, Remote: &at}
}

// multiplyFew gives each row the same bits, whatever rows are beside it.
// With choices, the matrix is a stack of experts' matrices, and each row has its own.
func (m *matrix) multiplyFew(q *queue, p product, choices *graph.Array, origin string) {
	l := q.begin("few_rows")
	l.matrix(m)
	l.epilogue(p.epilogue, p.y)
	l.array("x", p.x)
	l.int("m", p.m)
	l.int("n", p.n)
	l.int("xPitch", pitchOf(p.x))

	before := p.prologue
	l.array("factor", cmp.Or(before.factor, p.x))
	l.flag("norms", before.factor != nil && before.Norms)
	l.flag("gates", before.factor != nil && !before.Norms)
	l.int("factorPitch", generic.Pick(before.Norms, 0, pitchOf(cmp.Or(before.factor, p.x))))
	l.int("gate", int(before.Gate.Fn))
	l.float("gateAlpha", before.Gate.Alpha)
	l.float("gateBeta", before.Gate.Beta)
	l.float("epsilon", before.Epsilon)

	tileRows := generic.Pick(choices != nil, 1, min(p.m, fewRowsTile))
	l.int("tileRows", tileRows)
	if choices != nil {
		l.define("CHOSEN", "")
		l.array("choices", choices)
		l.int("experts", m.outputs/p.n)
		l.int("wraps", 0)
		l.mayFail(site{origin, ops.UnknownID})
	}
	l.run(generic.CeilDiv(p.m, tileRows) * generic.CeilDiv(p.n, fewRowsColumns))
}

// pitchOf returns the elements from one row of a dense or a pitched array to the next.
func pitchOf(a *graph.Array) int {
	last := len(a.Dims) - 1
	rows := newNest(a.Dims[:last], ops.ViewOf(a).Strides)
	if len(rows.sizes) == 0 {
		return a.Dims[last]
	}
	return rows.strides[0][0]
}

// apply does the prologue as a step of its own.
func (p prologue) apply(q *queue, x *graph.Array) *graph.Array {
	if p.factor == nil {
		return x
	}
	y := q.scratch(tensor.Float32, x.Dims...)
	if p.Norms {
		normalize(q, ops.Norm{Axes: 1, Epsilon: p.Epsilon, RMS: true}, []*graph.Array{x, p.factor}, y)
		return y
	}
	gated := ops.Chain{Links: []ops.Link{
		{Op: p.Gate, Args: []int{0}, DType: tensor.Float32}, {Op: ops.Mul, Args: []int{2, 1}, DType: tensor.Float32},
	}}
	floatChain(gated, 2).run(q, []*graph.Array{x, p.factor}, y)
	return y
}

func newPrologued(op ops.Prologued, n *graph.Node, s *backend.Setup) *backend.Kernel {
	isUsual := func(fn ops.Unary) bool { return slices.Contains(usual, fn.Fn) }
	if !isLinear(op.Product.Core, n.In[1]) || op.Product.Gate || !isUsual(op.Gate) || !isUsual(op.Product.Activation) {
		return nil
	}
	name, _, run := newCore(op.Product.Core, weights{Value: n.In[1]}, s)
	if run == nil {
		return nil
	}
	last, shortcuts := len(n.In)-1, s.Shortcuts
	k := kernel(name, func(q *queue, c *ops.Call) {
		p := productOf(op.Product, c.In[:last], c.Out[0], shortcuts)
		p.prologue = prologue{c.In[last], op.Prologue}
		run(q, c, p)
	})
	k.Reads = make([]ops.Access, len(n.In))
	k.Reads[1] = ops.Packed
	if !op.Norms { // a gate and its factor are usually halves of one product's result
		k.Reads[0], k.Reads[last] = ops.Pitched, ops.Pitched
	}
	return k
}

// isLinear reports whether a core is a product by a constant matrix, which [newLinear] computes.
func isLinear(core graph.Op, w *graph.Value) bool {
	if encoded, ok := core.(ops.EncodedProduct); ok {
		core = encoded.Core
	}
	_, multiplies := core.(ops.MatMul)
	return multiplies && isMatrix(w)
}

// newTransposedBlocks is the core of the gradient of a product by GGUF's blocks, whose sums run across them.
func newTransposedBlocks(m *matrix) core {
	return func(q *queue, _ *ops.Call, p product) {
		p.m, p.n, p.k = p.y.Size()/m.inputs, m.inputs, m.outputs
		p.xPitch, p.wPitch, p.yPitch = p.k, p.n, p.n
		p.batch = newNest(nil, nil, nil, nil)
		p.x = p.prologue.apply(q, p.x)
		p.w = q.scratch(tensor.Float32, m.outputs, m.inputs)
		m.decode(q, p.w, 0, nil, "")
		p.run(q)
	}
}

func newChosenProduct(op ops.ChosenProduct, n *graph.Node, s *backend.Setup) *backend.Kernel {
	if !isMatrix(n.In[1]) {
		return nil
	}
	m, origin := packMatrix(weights{Value: n.In[1], encoding: op.Weights}, 0, s), n.Origin
	k := kernel("gemm by experts", func(q *queue, c *ops.Call) {
		y := c.Out[0]
		m.multiplyFew(q, product{x: c.In[0], y: y, m: y.Dims[0], n: y.Dims[1]}, c.In[2], origin)
	})
	k.Reads = []ops.Access{ops.Pitched, ops.Packed}
	return k
}
