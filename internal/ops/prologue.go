package ops

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
)

// Prologue is work on a product's input that needs one more operand, a factor.
type Prologue struct {
	// Norms says that it is an RMS norm of the last axis, whose scale is the factor.
	Norms   bool
	Epsilon float64
	// Gate is otherwise applied to the input, and multiplied by a factor of the same shape.
	Gate Unary
}

// Prologued is a product with a prologue. Its inputs are the product's, and then the factor.
// Only the compiler makes one, for a device on which each step has a cost of its own.
type Prologued struct {
	Prologue
	Product Fused
}

func (o Prologued) Name() string {
	return generic.Pick(o.Norms, "RMSNorm", o.Gate.Name()+"Gate") + "+" + o.Product.Name()
}

func (o Prologued) Infer(r *graph.Rule) {
	r.Tensors(3, 7)
	all := r.In
	x, factor := all[0], all[len(all)-1]
	if x.Ranked && factor.Ranked {
		want := generic.Pick(o.Norms, x.Dims[max(x.Rank()-1, 0):], x.Dims)
		if !graph.MayEqual(factor.Dims, want) {
			graph.Failf("the factor is %v, want %s", factor, graph.FormatDims(want))
		}
	}
	defer func() { r.In = all }()
	r.In = all[:len(all)-1]
	o.Product.Infer(r)
}

func (o Prologued) Expand(b *Builder, in []Value) []Value {
	last := len(in) - 1
	var x Value
	if o.Norms {
		x = b.Op(Norm{Axes: 1, Epsilon: o.Epsilon, RMS: true}, in[0], in[last])
	} else {
		x = b.Mul(b.Op(o.Gate, in[0]), in[last])
	}
	return b.Node(o.Product, append([]Value{x}, in[1:last]...)...)
}
