package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Integer is a MatMul or a Conv of bytes less their zero points, summed exactly
// in int32. Its inputs are x, w, and their zero points, which broadcast to them.
type Integer struct{ Core graph.Op }

func (o Integer) Name() string { return graph.OpName(o.Core) + "Integer" }

func (o Integer) Infer(r *graph.Rule) {
	r.Tensors(4, 4)
	for i := range 2 {
		if !IsByte(r.In[i].DType) || r.In[i+2].DType != r.In[i].DType {
			graph.Failf("want bytes and a zero point of their type, got %v and %v", r.In[i].DType, r.In[i+2].DType)
		}
	}
	inferAs(r, o.Core, tensor.Int32)
	for i := range 2 {
		mustFit(r, i+2, r.Dims(i), "the zero point")
	}
}

// inferAs runs the rule of a product as if its two inputs had one element type.
func inferAs(r *graph.Rule, core graph.Op, dtype tensor.DType) {
	all := r.In
	defer func() { r.In = all }()
	r.In = slices.Clone(all[:2])
	r.In[0].DType, r.In[1].DType = dtype, dtype
	core.Infer(r)
}

// exactTerms is how many products of two numbers in ±255 a float32 sums exactly.
const exactTerms = 1 << 24 / (255 * 255)

// Expand sums in float32 where that is exact, since those kernels are fast.
func (o Integer) Expand(b *Builder, in []Value) []Value {
	centred := func(i int, dtype tensor.DType) Value { return b.Sub(b.Cast(in[i], dtype), b.Cast(in[i+2], dtype)) }
	product := func(x, w Value) Value { return b.Cast(b.Op(o.Core, x, w), tensor.Int32) }
	core, multiplies := o.Core.(MatMul)
	depth := in[0].Dims[len(in[0].Dims)-1]
	if !multiplies {
		// With one channel to a filter there is no Winograd, which would round.
		depth = generic.Pick(in[1].Dims[1] == graph.Int(1), graph.Product(in[1].Dims[2:]), graph.Unknown)
	}
	switch x, w := centred(0, tensor.Float32), centred(1, tensor.Float32); {
	case graph.Int(exactTerms).AtLeast(depth):
		return []Value{product(x, w)}
	case multiplies && depth.IsConst() && depth.Int() <= 64*exactTerms:
		sum, axis := Scalar(tensor.Int32, 0), generic.Pick(core.TransposeB || w.Rank() == 1, -1, -2)
		for at := 0; at < depth.Int(); at += exactTerms {
			sum = b.Add(sum, product(b.Slice(x, -1, at, at+exactTerms), b.Slice(w, axis, at, at+exactTerms)))
		}
		return []Value{sum}
	}
	return []Value{product(centred(0, tensor.Int32), centred(1, tensor.Int32))}
}

// Quantized is an Integer product whose weights, zero points and scales are all
// constants: (x - Zero)·(w - Zeros) + Offsets, times Scales, in float32. The lists
// have a number for each output.
//
// If x is float32, it goes through DynamicQuantize first, and its scale multiplies Scales.
type Quantized struct {
	Core           graph.Op
	Zero           int
	Zeros, Offsets []int64
	Scales         []float64
}

func (o Quantized) Name() string { return "Quantized" + graph.OpName(o.Core) }

func (o Quantized) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	inferAs(r, o.Core, tensor.Float32)
}

func (o Quantized) Expand(b *Builder, in []Value) []Value {
	x, w, n := in[0], in[1], len(o.Scales)
	scales, zero := Filled(tensor.Float32, o.Scales, n), Scalar(x.DType, float64(o.Zero))
	if x.DType == tensor.Float32 {
		out := b.Node(DynamicQuantize{}, x)
		x, scales, zero = out[0], b.Mul(out[1], scales), out[2]
	}
	along := slices.Repeat([]int{1}, w.Rank())
	along[OutputAxis(o.Core)] = n
	sums := b.Op(Integer{o.Core}, x, w, zero, Filled(w.DType, o.Zeros, along...))
	return []Value{b.Mul(b.Cast(b.Add(sums, Filled(tensor.Int32, o.Offsets, n)), tensor.Float32), scales)}
}

// OutputAxis returns the axis of a product's weights that its outputs are along.
func OutputAxis(core graph.Op) int {
	switch core := core.(type) {
	case MatMul:
		return generic.Pick(core.TransposeB, 0, 1)
	case ConvTranspose:
		return 1
	}
	return 0
}
