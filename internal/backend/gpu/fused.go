package gpu

import (
	"sync"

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
	k := kernel(name, fusedRunner(op, run, s.HalfFactors))
	k.Reads = []ops.Access{ops.Dense, reads}
	return k
}

// newCore returns a nil core for a product that has no kernel.
func newCore(op graph.Op, w weights, s *backend.Setup) (name string, reads ops.Access, _ core) {
	switch op := op.(type) {
	case ops.MatMul:
		return newMatMul(op, w, s)
	case ops.EncodedProduct:
		if op.Weights.DType.IsFloat() {
			w.halves = w.DType == tensor.Float32 && op.Arithmetic.Weights == tensor.Float16 && w.Constant != nil
			return newCore(op.Core, w, s)
		}
	case ops.Conv:
		return newConv(convolution{form: forward, groups: op.Groups, sweeps: op.Sweeps}, w, s)
	case ops.ConvTranspose:
		return newConv(convolution{form: transposed, groups: op.Groups, sweeps: op.Sweeps}, w, s)
	}
	return "", 0, nil
}

var gating = sync.OnceValue(func() *chain {
	floats := graph.Type{DType: tensor.Float32}
	return newChain(graph.NewNode("", ops.Mul, &graph.Value{Type: floats}, &graph.Value{Type: floats}))
})

func fusedRunner(op ops.Fused, run core, halfFactors bool) runner {
	return func(q *queue, c *ops.Call) {
		in := ops.OperandsOf(op, c.In)
		if op.Gate {
			gated, release := q.scratch(tensor.Float32, in.X.Dims...)
			defer release()
			gating().run(q, []*graph.Array{in.X, in.Gate}, gated)
			in.X = gated
		}
		after := epilogue{in.Bias, in.Residual, op.Activation, op.Then}
		run(q, c, product{x: in.X, w: in.W, y: c.Out[0], half: halfFactors, epilogue: after})
	}
}

// weights are a product's second input.
type weights struct {
	*graph.Value
	// halves says that they are float32, and are to be held as float16.
	halves bool
}

// minHalfWeights is the size from which a matrix gains by staying in 16 bits.
const minHalfWeights = 16 << 10

// halfWeights describes the products by weights that are held in 16 bits. Rounding float32
// weights to that is no gain beside a vendor's library, which wants both factors in one type.
func halfWeights(held tensor.DType, roundsFloats bool) backend.ProductKernel {
	return backend.ProductKernel{
		Arithmetic: ops.Arithmetic{Input: tensor.Float32, Weights: held, Sums: tensor.Float32},
		Takes: func(p ops.EncodedProduct, dims []int) bool {
			if p.Weights.DType == tensor.Float32 {
				return roundsFloats
			}
			return p.Weights.DType == held && (p.FewRows || graph.Size(dims) >= minHalfWeights)
		},
	}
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
