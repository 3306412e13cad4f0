package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// IntegerProduct is a MatMul or a Conv of bytes less their zero points, summed exactly
// in int32. Its inputs are x, w, and their zero points, which broadcast to them. It is
// how files spell such products: the compiler makes an [EncodedProduct] of those it can.
type IntegerProduct struct{ Core graph.Op }

func (o IntegerProduct) Name() string { return graph.OpName(o.Core) + "Integer" }

func (o IntegerProduct) Infer(r *graph.Rule) {
	r.Tensors(4, 4)
	for i := range 2 {
		if !IsByte(r.In[i].DType) || r.In[i+2].DType != r.In[i].DType {
			graph.Failf("want bytes and a zero point of their type, got %v and %v", r.In[i].DType, r.In[i+2].DType)
		}
	}
	inferAs(r, o.Core, tensor.Int32)
	if r.Ranked(0, 1) {
		mustFit(r, 2, r.Dims(0), "the zero point")
		mustFit(r, 3, r.Dims(1), "the zero point")
	}
}

// inferAs runs the rule of a product on the first two inputs, as if they had one element type.
func inferAs(r *graph.Rule, core graph.Op, dtype tensor.DType) {
	all := r.In
	defer func() { r.In = all }()
	r.In = slices.Clone(all[:2])
	r.In[0].DType = dtype
	r.In[1].DType = dtype
	core.Infer(r)
}

// exactTerms is how many products of two numbers in ±255 a float32 sums exactly.
const exactTerms = 1 << 24 / (255 * 255)

// Expand sums in float32 where that is exact, since those kernels are fast.
func (o IntegerProduct) Expand(b *Builder, in []Value) []Value {
	centred := func(i int, dtype tensor.DType) Value { return b.Sub(b.Cast(in[i], dtype), b.Cast(in[i+2], dtype)) }
	product := func(x, w Value) Value { return b.Cast(b.Op(o.Core, x, w), tensor.Int32) }
	core, multiplies := o.Core.(MatMul)
	depth := in[0].Dims[len(in[0].Dims)-1]
	if !multiplies {
		// With one channel to a filter there is no Winograd, which would round.
		depth = generic.Pick(in[1].Dims[1] == graph.Int(1), graph.Product(in[1].Dims[2:]), graph.Unknown)
	}
	x, w := centred(0, tensor.Float32), centred(1, tensor.Float32)
	switch {
	case graph.Int(exactTerms).AtLeast(depth):
		return []Value{product(x, w)}
	case multiplies && depth.IsConst() && depth.Int() <= 64*exactTerms:
		sum := Scalar(tensor.Int32, 0)
		axis := generic.Pick(core.TransposeB || w.Rank() == 1, -1, -2)
		for at := 0; at < depth.Int(); at += exactTerms {
			sum = b.Add(sum, product(b.Slice(x, -1, at, at+exactTerms), b.Slice(w, axis, at, at+exactTerms)))
		}
		return []Value{sum}
	}
	return []Value{product(centred(0, tensor.Int32), centred(1, tensor.Int32))}
}
