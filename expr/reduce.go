package expr

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// reduce folds x as some type, which is that of the result.
func reduce(name string, fn ops.Reduction, x *Var, axes []int, typeOf func(tensor.DType) tensor.DType) *Var {
	var op graph.Op = ops.Reduce{Fn: fn}
	if x != nil && typeOf(x.DType()) != x.DType() {
		op = ops.CastReduce{Reduce: ops.Reduce{Fn: fn}, To: typeOf(x.DType())}
	}
	if len(axes) == 0 {
		return apply(name, op, x)
	}
	o := operation{name: name, op: op, in: []*Var{x, Ints(axes...)}}
	return o.along(axes...).result()
}

// sumType has booleans and integers in 64 bits, so that they can be added up.
func sumType(dtype tensor.DType) tensor.DType {
	switch {
	case dtype.IsUnsigned():
		return tensor.Uint64
	case dtype.IsInteger() || dtype == tensor.Bool:
		return tensor.Int64
	}
	return dtype
}

func meanType(dtype tensor.DType) tensor.DType {
	return generic.Pick(dtype.IsFloat(), dtype, tensor.Float64)
}
func sameType(dtype tensor.DType) tensor.DType { return dtype }
func boolType(tensor.DType) tensor.DType       { return tensor.Bool }

// Sum adds up the elements along some axes, or with none along all, and drops
// those axes. As in NumPy, booleans and integers give an int64, and unsigned
// integers a uint64.
func Sum(x *Var, axes ...int) *Var { return reduce("Sum", ops.Sum, x, axes, sumType) }

// Prod is [Sum] for the product.
func Prod(x *Var, axes ...int) *Var { return reduce("Prod", ops.Product, x, axes, sumType) }

// Mean is [Sum] for the mean. That of integers or booleans is a float64.
func Mean(x *Var, axes ...int) *Var { return reduce("Mean", ops.Mean, x, axes, meanType) }

// Variance is [Mean] for the mean squared distance from the mean.
func Variance(x *Var, axes ...int) *Var {
	mean := KeepDims(Mean, x, axes...)
	centred := Sub(Cast(x, mean.DType()), mean)
	return Mean(Square(centred), axes...)
}

// Max is [Sum] for the greatest element. Of no elements it is the type's least value.
func Max(x *Var, axes ...int) *Var { return reduce("Max", ops.Maximum, x, axes, sameType) }

// Min is [Sum] for the least element. Of no elements it is the type's greatest value.
func Min(x *Var, axes ...int) *Var { return reduce("Min", ops.Minimum, x, axes, sameType) }

// Any is [Sum] for whether any element is true or not zero.
func Any(x *Var, axes ...int) *Var { return reduce("Any", ops.Maximum, x, axes, boolType) }

// All is [Sum] for whether all elements are true or not zero.
func All(x *Var, axes ...int) *Var { return reduce("All", ops.Minimum, x, axes, boolType) }

// KeepDims applies a reduction such as [Sum], and leaves its axes in place with
// length 1, so that the result broadcasts with x.
func KeepDims(reduction func(*Var, ...int) *Var, x *Var, axes ...int) *Var {
	axes = slices.Clone(axes)
	o := compose("KeepDims", func(b *ops.Builder, in []value) value {
		if len(axes) == 0 {
			return b.Unsqueeze(in[0], ops.Sequence(rankOf(in[1]))...)
		}
		return b.Unsqueeze(in[0], axes...)
	}, reduction(x, axes...), x)
	o.images = o.in[1:]
	return o.along().result()
}

func alongAxis(name string, op graph.Op, axis int, in ...*Var) []*Var {
	o := operation{name: name, op: op, in: in}
	return o.along(axis).keepingAxes().results()
}

// ArgMax returns the int64 index of the first greatest element along an axis.
func ArgMax(x *Var, axis int) *Var { return alongAxis("ArgMax", ops.ArgMax{Axis: axis}, axis, x)[0] }

// ArgMin returns the int64 index of the first least element along an axis.
func ArgMin(x *Var, axis int) *Var {
	return alongAxis("ArgMin", ops.ArgMax{Axis: axis, Least: true}, axis, x)[0]
}

// CumSum returns the running sums along an axis, in the type that [Sum] gives.
func CumSum(x *Var, axis int) *Var {
	if x != nil {
		x = Cast(x, sumType(x.DType()))
	}
	return alongAxis("CumSum", ops.CumSum{}, axis, x, Ints(axis))[0]
}

// TopK returns the k greatest elements along an axis, greatest first, and their
// int64 indices. Equal elements keep their order.
func TopK(x *Var, k, axis int) (values, indices *Var) {
	out := alongAxis("TopK", ops.TopK{Axis: axis}, axis, x, Ints(k))
	return out[0], out[1]
}

// Sort returns the elements along an axis in ascending order, with NaN last.
func Sort(x *Var, axis int) *Var { return alongAxis("Sort", ops.Sort{Axis: axis}, axis, x)[0] }

// ArgSort returns the int64 indices that sort an axis. Equal elements keep their order.
func ArgSort(x *Var, axis int) *Var {
	return compose("ArgSort", func(b *ops.Builder, in []value) value {
		length := b.Dim(in[0], graph.Axis(axis, rankOf(in[0])))
		return b.Node(ops.TopK{Axis: axis, Least: true}, in[0], length)[1]
	}, x).along(axis).keepingAxes().result()
}

// NonZero returns the int64 indices of the elements that are not zero, with a row
// for each axis.
func NonZero(x *Var) *Var { return apply("NonZero", ops.NonZero{}, x) }
