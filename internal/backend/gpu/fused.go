package gpu

import (
	"sync"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	registerProduct[ops.MatMul]()
	registerProduct[ops.Coded]()
	registerProduct[ops.Conv]()
	registerProduct[ops.ConvTranspose]()
	registerProduct[ops.Fused]()
}

// core queues a product whose x, y and tail are set.
type core func(q *queue, c *ops.Call, p product)

func registerProduct[T graph.Op]() {
	register(tensor.Float32, func(_ T, n *graph.Node, s *ops.Setup) *ops.Kernel {
		op, _ := ops.AsFused(n.Op)
		if activations[op.Activation.Fn] == "" {
			return nil
		}
		name, w, run := newCore(op.Core, n.In[1], s)
		if run == nil {
			return nil
		}
		k := kernel(name, fusedRunner(op, run, s.Precision == device.Low))
		k.Reads = []ops.Access{ops.Dense, w}
		return k
	})
}

// newCore returns a nil core for a product that has no kernel.
func newCore(op graph.Op, w *graph.Value, s *ops.Setup) (name string, reads ops.Access, _ core) {
	switch op := op.(type) {
	case ops.MatMul:
		return newMatMul(op, w, s)
	case ops.Coded:
		if op.Block == 0 {
			return newMatMul(op.MatMul, w, s)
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

func fusedRunner(op ops.Fused, run core, low bool) runner {
	return func(q *queue, c *ops.Call) {
		in := ops.OperandsOf(op, c.In)
		if op.Gate {
			gated, release := q.scratch(tensor.Float32, in.X.Dims...)
			defer release()
			gating().run(q, []*graph.Array{in.X, in.Gate}, gated)
			in.X = gated
		}
		run(q, c, product{x: in.X, w: in.W, y: c.Out[0], half: low, tail: tail{in.Bias, in.Residual, op.Activation, op.Then}})
	}
}

// halves reports whether a plan keeps weights in half precision. The vendor's
// library wants both factors in one type, and rounds them itself.
func halves(w *graph.Value, s *ops.Setup) bool {
	if s.Precision != device.Low || w.Constant == nil || w.DType != tensor.Float32 {
		return false
	}
	_, delegates := unitOf(s.Place).device.(driver.Multiplier)
	return !delegates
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
