package ops

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Quantize gives round(x/scale) + zero in the type of zero, or the nearest number
// that the type holds. Its inputs are x, scale and zero.
type Quantize struct {
	// Overflows lets a narrow float become NaN or infinite instead.
	Overflows bool
}

func (Quantize) elementwise() {}

func (Quantize) Infer(r *graph.Rule) {
	r.Tensors(3, 3)
	if needFloat(r.In[0].DType) != r.In[1].DType {
		graph.Failf("the input is %v, but the scale is %v", r.In[0].DType, r.In[1].DType)
	}
	r.Declare(needCodes(r.In[2].DType))
	broadcastAll(r)
}

func (o Quantize) Expand(b *Builder, in []Value) []Value {
	to := in[2].DType
	y := b.Cast(b.Div(in[0], in[1]), holding(to, in[0].DType))
	if to.IsInteger() {
		y = b.Apply(Round, y)
	}
	return b.Node(Cast{To: to, Saturate: to.IsInteger() || !o.Overflows}, b.Add(y, b.Cast(in[2], y.DType)))
}

// Dequantize gives (x - zero)·scale in the type of scale. Its inputs are x, scale
// and zero, which is of the type of x or is float32.
type Dequantize struct{}

func (Dequantize) elementwise() {}

func (Dequantize) Infer(r *graph.Rule) {
	r.Tensors(3, 3)
	if needCodes(r.In[0].DType) != r.In[2].DType && r.In[2].DType != tensor.Float32 {
		graph.Failf("the input is %v, but the zero point is %v", r.In[0].DType, r.In[2].DType)
	}
	r.Declare(needFloat(r.In[1].DType))
	broadcastAll(r)
}

func (Dequantize) Expand(b *Builder, in []Value) []Value {
	codes, scale, zero := in[0], in[1], in[2]
	wide := holding(tensor.Uint8, scale.DType)
	// Codes of 32 bits may be close to their zero point and far from 0. Without one, they need not be exact.
	exact := holding(codes.DType, scale.DType)
	if k, known := zero.Scalar(); known && k == 0 {
		exact = wide
	}
	centred := b.Cast(b.Sub(b.Cast(codes, exact), b.Cast(zero, exact)), wide)
	return []Value{b.Cast(b.Mul(centred, b.Cast(scale, wide)), scale.DType)}
}

// holding returns a floating-point type that holds all values of two others.
func holding(codes, floats tensor.DType) tensor.DType {
	return generic.Pick(codes.Bits() > 16 || floats == tensor.Float64, tensor.Float64, tensor.Float32)
}

func needCodes(dtype tensor.DType) tensor.DType {
	if !graph.IsNarrow(dtype) && (!dtype.IsInteger() || dtype.Bits() > 32) {
		graph.Failf("%v is not a quantised type", dtype)
	}
	return dtype
}

// IsByte reports whether a type is uint8 or int8.
func IsByte(dtype tensor.DType) bool { return dtype == tensor.Uint8 || dtype == tensor.Int8 }

// DynamicQuantize spreads the range of its float32 input, widened to take in 0,
// over uint8. Its outputs are the codes, their scale and their zero point.
type DynamicQuantize struct{}

func (DynamicQuantize) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	if r.In[0].DType != tensor.Float32 {
		graph.Failf("the input is %v, want float32", r.In[0].DType)
	}
	r.Declare(tensor.Uint8, tensor.Float32, tensor.Uint8)
	r.Shape(1, nil)
	r.Shape(2, nil)
	r.ShapeLike(0, 0)
}

func (DynamicQuantize) Expand(b *Builder, in []Value) []Value {
	x := in[0]
	number := func(k float64) Value { return Scalar(tensor.Float32, k) }
	low := b.Op(Min, b.Op(Reduce{Fn: Minimum}, x), number(0))
	high := b.Op(Max, b.Op(Reduce{Fn: Maximum}, x), number(0))
	scale := b.Where(b.Op(Equal, low, high), number(1), b.Div(b.Sub(high, low), number(255)))
	zero := b.Op(Quantize{}, b.Apply(Neg, low), scale, Scalar(tensor.Uint8, 0))
	return []Value{b.Op(Quantize{}, x, scale, zero), scale, zero}
}
