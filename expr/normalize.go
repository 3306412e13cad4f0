package expr

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Softmax turns the elements along an axis into probabilities.
func Softmax(x *Var, axis int) *Var { return alongAxis("Softmax", ops.Softmax{Axis: axis}, axis, x)[0] }

// LogSoftmax returns the logarithms of [Softmax], without its underflow.
func LogSoftmax(x *Var, axis int) *Var {
	return alongAxis("LogSoftmax", ops.Softmax{Axis: axis, Log: true}, axis, x)[0]
}

// LayerNorm gives the last axes of x zero mean and unit variance, and then applies
// scale and bias. Either may be nil. The axes are as many as those two have, or one.
func LayerNorm(x, scale, bias *Var, epsilon float64) *Var {
	return norm("LayerNorm", ops.Norm{Epsilon: epsilon}, x, scale, bias)
}

// RMSNorm is [LayerNorm] that leaves the mean in, and has no bias.
func RMSNorm(x, scale *Var, epsilon float64) *Var {
	return norm("RMSNorm", ops.Norm{Epsilon: epsilon, RMS: true}, x, scale, nil)
}

func norm(name string, op ops.Norm, x, scale, bias *Var) *Var {
	in := []*Var{x}
	op.Axes = 1
	if scale == nil && bias != nil {
		scale = FullLike(bias, 1)
	}
	for _, v := range []*Var{scale, bias} {
		if v == nil {
			continue
		}
		if v.Rank() < 0 {
			panic(misuse(name, "the rank of %v is not known: reshape it first", v))
		}
		in = append(in, v)
		op.Axes = max(op.Axes, v.Rank())
	}
	o := operation{name: name, op: op, in: in}
	return o.along().keepingAxes().result()
}

// BatchNorm applies (x - mean) / sqrt(variance + epsilon) · scale + bias, where
// all but x have a number for each channel. Scale and bias may be nil.
func BatchNorm(x, mean, variance, scale, bias *Var, epsilon float64) *Var {
	gain := Reciprocal(Sqrt(Add(variance, epsilon)))
	if scale != nil {
		gain = Mul(gain, scale)
	}
	shift := Neg(Mul(mean, gain))
	if bias != nil {
		shift = Add(shift, bias)
	}
	return perChannel("BatchNorm", ops.Add, perChannel("BatchNorm", ops.Mul, x, gain), shift)
}

// GroupNorm is [LayerNorm] over each group of channels of each image. Scale and
// bias have a number for each channel, or are nil.
func GroupNorm(x *Var, groups int, scale, bias *Var, epsilon float64) *Var {
	y := compose("GroupNorm", func(b *ops.Builder, in []value) value {
		if groups < 1 || rankOf(in[0]) < 2 || in[0].Dims[1].IsConst() && in[0].Dims[1].Int()%groups != 0 {
			graph.Failf("cannot cut the channels of %v into %d groups", in[0].Type, groups)
		}
		grouped := b.Op(ops.Reshape{ZeroCopies: true}, in[0], ops.Ints(0, groups, -1))
		normalized := b.Op(ops.Norm{Axes: 1, Epsilon: epsilon}, grouped)
		return b.Op(ops.Reshape{}, normalized, b.Shape(in[0]))
	}, ToLayout(x, tensor.NCHW)).along().result()
	y = ToLayout(y, x.layout)
	if scale != nil {
		y = perChannel("GroupNorm", ops.Mul, y, scale)
	}
	if bias != nil {
		y = perChannel("GroupNorm", ops.Add, y, bias)
	}
	return y
}

// perChannel combines images with a list that has a number for each channel.
func perChannel(name string, op ops.Binary, x, list *Var) *Var {
	return compose(name, func(b *ops.Builder, in []value) value {
		if rankOf(in[0]) < 2 || rankOf(in[1]) != 1 {
			graph.Failf("want a batch with channels and a list, got %v and %v", in[0].Type, in[1].Type)
		}
		if x.layout == tensor.NHWC {
			return b.Op(op, in...)
		}
		dims := append([]int{-1}, slices.Repeat([]int{1}, in[0].Rank()-2)...)
		return b.Op(op, in[0], b.Reshape(in[1], dims...))
	}, x, list).along().keepingAxes().result()
}
