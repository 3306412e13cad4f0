package gpu

import (
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// core queues a product whose x, y and epilogue are set.
type core func(q *queue, c *ops.Call, p product)

func newProduct[T graph.Op](_ T, n *graph.Node, s *backend.Setup) *backend.Kernel {
	op, _ := ops.AsFused(n.Op)
	if activations[op.Activation.Fn] == "" {
		return nil
	}
	name, reads, run := newCore(op.Core, weights{Value: n.In[1]}, s)
	if run == nil {
		return nil
	}
	k := kernel(name, fusedWork(op, run, s.Shortcuts))
	k.Reads = []ops.Access{ops.Dense, reads}
	return k
}

// newCore returns a nil core for a product that has no kernel.
func newCore(op graph.Op, w weights, s *backend.Setup) (name string, reads ops.Access, _ core) {
	switch op := op.(type) {
	case ops.MatMul:
		return newMatMul(op, w, s)
	case ops.EncodedProduct:
		if op.Weights.IsPlain() || takesBlocks(op) && isMatrix(w.Value) {
			return newCore(op.Core, weightsOf(op, w.Value), s)
		}
	case ops.Conv:
		return newConv(convolution{form: forward, groups: op.Groups, sweeps: op.Sweeps}, w, s)
	case ops.ConvTranspose:
		return newConv(convolution{form: transposed, groups: op.Groups, sweeps: op.Sweeps}, w, s)
	}
	return "", 0, nil
}

// floatChain returns that of an operator on some float32 arrays.
func floatChain(op graph.Op, inputs int) *chain {
	in := make([]*graph.Value, inputs)
	for i := range in {
		in[i] = &graph.Value{Type: graph.Type{DType: tensor.Float32}}
	}
	return newChain(graph.NewNode("", op, in...))
}

func fusedWork(op ops.Fused, run core, shortcuts backend.Shortcuts) work {
	return func(q *queue, c *ops.Call) {
		p := productOf(op, c.In, c.Out[0], shortcuts)
		if op.Gate {
			gated := q.scratch(tensor.Float32, p.x.Dims...)
			floatChain(ops.Mul, 2).run(q, []*graph.Array{p.x, ops.OperandsOf(op, c.In).Gate}, gated)
			p.x = gated
		}
		run(q, c, p)
	}
}

func productOf(op ops.Fused, inputs []*graph.Array, y *graph.Array, shortcuts backend.Shortcuts) product {
	in := ops.OperandsOf(op, inputs)
	return product{
		x: in.X, w: in.W, y: y, half: shortcuts.HalfFactors, split: shortcuts.SplitFactors,
		epilogue: epilogue{in.Bias, in.Residual, op.Activation, op.Then},
	}
}

// weights are a product's second input.
type weights struct {
	*graph.Value
	encoding ops.Encoding
	// halves says that they are float32, and are to be held as float16.
	halves bool
}

func weightsOf(op ops.EncodedProduct, w *graph.Value) weights {
	halves := w.DType == tensor.Float32 && op.Arithmetic.Weights == tensor.Float16 && w.Constant != nil
	return weights{Value: w, encoding: op.Weights, halves: halves}
}

// minHalfWeights is the size from which a matrix gains by staying in 16 bits.
const minHalfWeights = 16 << 10

// products are the arithmetics of the kernels, other than plain float32. All take their input so.
func products() []backend.ProductKernel {
	holding := func(weights tensor.DType, takes func(p ops.EncodedProduct, dims []int) bool) backend.ProductKernel {
		arithmetic := ops.Arithmetic{Input: tensor.Float32, Weights: weights, Sums: tensor.Float32}
		return backend.ProductKernel{Arithmetic: arithmetic, Takes: takes, ServesRows: true}
	}
	staysNarrow := func(p ops.EncodedProduct, dims []int) bool {
		return p.Weights.DType == p.Arithmetic.Weights && (p.FewRows || graph.Size(dims) >= minHalfWeights)
	}
	return []backend.ProductKernel{
		holding(tensor.Int8, func(p ops.EncodedProduct, dims []int) bool { return takesBlocks(p) && len(dims) == 2 }),
		holding(tensor.Float16, func(p ops.EncodedProduct, dims []int) bool {
			return p.Weights.DType == tensor.Float32 || staysNarrow(p, dims)
		}),
		holding(tensor.BFloat16, staysNarrow),
		// This one only lets a tied embedding be held once.
		holding(tensor.Float32, func(p ops.EncodedProduct, _ []int) bool {
			return p.Weights.DType == tensor.Float32 && p.SharesWeights
		}),
	}
}

// takesBlocks reports whether a [matrix] can hold a product's quantised weights.
func takesBlocks(p ops.EncodedProduct) bool {
	_, multiplies := p.Core.(ops.MatMul)
	e := p.Weights
	hasWholeUnits := e.Block > 0 && e.Block%unitLength == 0 && e.DType.Bits() <= 8
	return multiplies && p.Input == nil && (e.Format != 0 || hasWholeUnits)
}

// halved returns weights as float16, unless one is too large for that.
func halved(w *graph.Array, budget memory.Budget) *graph.Array {
	const largest = 65504
	narrow := graph.NewArray(tensor.Float16, w.Dims, budget)
	for i, x := range w.Floats() {
		if x > largest || x < -largest {
			return w
		}
		memory.Cast[tensor.F16](narrow.Bytes)[i] = tensor.F16Of(x)
	}
	return &narrow
}
