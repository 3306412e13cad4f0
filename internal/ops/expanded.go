package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
)

// ExpandedDepthwise is how a MobileNet's block begins: a pointwise convolution to many more channels,
// and then a depthwise one. Both have a bias and no other operand. The inputs are the image, and
// then the weights and the bias of each. Only the compiler makes one.
type ExpandedDepthwise struct{ Pointwise, Depthwise Fused }

func (o ExpandedDepthwise) Name() string { return o.Pointwise.Name() + "+" + o.Depthwise.Name() }

func (o ExpandedDepthwise) Infer(r *graph.Rule) {
	r.Tensors(5, 5)
	all := r.In
	defer func() { r.In = all }()
	r.In = all[:3]
	o.Pointwise.Infer(r)
	expanded := r.Out[0]
	expanded.Dims = slices.Clone(expanded.Dims)
	r.In = []graph.Type{expanded, all[3], all[4]}
	r.Out = r.Out[:0]
	o.Depthwise.Infer(r)
}

func (o ExpandedDepthwise) Expand(b *Builder, in []Value) []Value {
	return b.Node(o.Depthwise, b.Op(o.Pointwise, in[:3]...), in[3], in[4])
}
