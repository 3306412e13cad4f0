package ops

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Softmax turns the elements along an axis into probabilities.
type Softmax struct {
	Axis int
	Log  bool // give their logarithms
}

func (o Softmax) Name() string { return generic.Pick(o.Log, "LogSoftmax", "Softmax") }

func (o Softmax) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(needFloat(r.In[0].DType))
	if r.ShapeLike(0, 0) {
		graph.Axis(o.Axis, len(r.Dims(0)))
	}
}

func (o Softmax) Expand(b *Builder, in []Value) []Value {
	return inFloat32(b, in, func(in []Value) Value {
		shifted := b.Sub(in[0], b.Reduce(Maximum, in[0], o.Axis))
		powers := b.Apply(Exp, shifted)
		total := b.Reduce(Sum, powers, o.Axis)
		if o.Log {
			return b.Sub(shifted, b.Apply(Log, total))
		}
		return b.Div(powers, total)
	})
}

// Norm scales its first input to zero mean and unit variance over its last
// Axes. It then multiplies by a second input and adds a third, if there are
// such, which must not enlarge the result.
type Norm struct {
	Axes    int
	Epsilon float64
	RMS     bool // leave the mean in
}

func (o Norm) Name() string { return generic.Pick(o.RMS, "RMSNorm", "LayerNorm") }

func (o Norm) Infer(r *graph.Rule) {
	r.Tensors(1, 3)
	r.Declare(needFloat(r.SameDType(0)))
	if !r.ShapeLike(0, 0) {
		return
	}
	x := r.Dims(0)
	if o.Axes < 1 || o.Axes > len(x) {
		graph.Failf("cannot normalise the last %d axes of %v", o.Axes, r.In[0])
	}
	for i := 1; i < len(r.In); i++ {
		mustFit(r, i, x, "the scale or bias")
	}
}

func (o Norm) Expand(b *Builder, in []Value) []Value {
	return inFloat32(b, in, func(in []Value) Value {
		x, axes := in[0], Sequence(in[0].Rank())[in[0].Rank()-o.Axes:]
		if !o.RMS {
			x = b.Sub(x, b.Reduce(Mean, x, axes...))
		}
		variance := b.Reduce(Mean, b.Apply(Square, x), axes...)
		y := b.Div(x, b.Apply(Sqrt, b.Add(variance, Scalar(x.DType, o.Epsilon))))
		if len(in) > 1 {
			y = b.Mul(y, in[1])
		}
		if len(in) > 2 {
			y = b.Add(y, in[2])
		}
		return y
	})
}

// mustFit fails if an input is known not to broadcast to dims, or to enlarge them.
func mustFit(r *graph.Rule, input int, dims []graph.Dim, what string) {
	if !r.Ranked(input) {
		return
	}
	joined := BroadcastDims(dims, r.Dims(input))
	fits := len(joined) == len(dims)
	for i := 0; fits && i < len(dims); i++ {
		fits = !joined[i].Differs(dims[i])
	}
	if !fits {
		graph.Failf("%s is %v, which does not fit %s", what, r.In[input], graph.FormatDims(dims))
	}
}

// inFloat32 keeps the steps of a formula on narrow floats from rounding.
func inFloat32(b *Builder, in []Value, formula func([]Value) Value) []Value {
	dtype := in[0].DType
	if dtype.Bits() >= 32 {
		return []Value{formula(in)}
	}
	wide := make([]Value, len(in))
	for i, v := range in {
		wide[i] = b.Cast(v, tensor.Float32)
	}
	return []Value{b.Cast(formula(wide), dtype)}
}
