package ops

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Builder makes nodes. It reports misuse with [graph.Failf].
type Builder struct {
	// Origin is given to each new node.
	Origin string
}

// Node applies an operator, and returns its outputs.
func (b *Builder) Node(op graph.Op, in ...Value) []Value {
	return slices.Clone(graph.NewNode(b.Origin, op, in...).Out)
}

// Op applies an operator, and returns its first output.
func (b *Builder) Op(op graph.Op, in ...Value) Value {
	return graph.NewNode(b.Origin, op, in...).Out[0]
}

// Ints returns a constant list of int64.
func Ints(values ...int) Value {
	wide := make([]int64, len(values))
	for i, n := range values {
		wide[i] = int64(n)
	}
	return graph.Const(graph.ArrayOf(wide, len(wide)))
}

// Filled returns a constant of any real type with the given elements.
func Filled[T graph.Wide](dtype tensor.DType, values []T, dims ...int) Value {
	a := graph.NewArray(dtype, dims, memory.DefaultBudget())
	graph.Narrow(a.Bytes, dtype, values)
	return graph.Const(&a)
}

// Scalar returns a constant of rank 0.
func Scalar(dtype tensor.DType, value float64) Value { return Filled(dtype, []float64{value}) }

// Zero returns a constant of rank 0 of any type: 0, false or the empty string.
func Zero(dtype tensor.DType) Value { return graph.Const(new(graph.FromTensor(tensor.Zeros(dtype)))) }

// Like returns a constant of rank 0 with the element type of x.
func Like(x Value, value float64) Value { return Scalar(x.DType, value) }

// Int returns an int64 constant of rank 0.
func Int(n int) Value { return Filled(tensor.Int64, []int64{int64(n)}) }

// The methods below are shorthand for the operators that formulas use most.

func (b *Builder) Add(x, y Value) Value { return b.Op(Add, x, y) }
func (b *Builder) Sub(x, y Value) Value { return b.Op(Sub, x, y) }
func (b *Builder) Mul(x, y Value) Value { return b.Op(Mul, x, y) }
func (b *Builder) Div(x, y Value) Value { return b.Op(Div, x, y) }

// Apply applies a function that has no parameters to each element.
func (b *Builder) Apply(fn Function, x Value) Value { return b.Op(Unary{Fn: fn}, x) }

// Scale returns x times a number.
func (b *Builder) Scale(x Value, by float64) Value { return b.Mul(x, Scalar(x.DType, by)) }

// Cast returns x with another element type.
func (b *Builder) Cast(x Value, to tensor.DType) Value {
	if x.DType == to {
		return x
	}
	return b.Op(Cast{To: to}, x)
}

// Reduce folds the given axes of x to length 1.
func (b *Builder) Reduce(fn Reduction, x Value, axes ...int) Value {
	return b.Op(Reduce{Fn: fn, Keep: true}, x, Ints(axes...))
}

// Transpose returns x with axis perm[i] as its axis i.
func (b *Builder) Transpose(x Value, perm ...int) Value {
	if slices.Equal(perm, Sequence(len(perm))) && x.Rank() == len(perm) {
		return x
	}
	return b.Op(Transpose{Perm: perm}, x)
}

// MoveAxis returns x, whose rank is given, with one axis at another position.
func (b *Builder) MoveAxis(x Value, rank, from, to int) Value {
	from = graph.Axis(from, rank)
	to = graph.Axis(to, rank)
	return b.Transpose(x, slices.Insert(slices.Delete(Sequence(rank), from, from+1), to, from)...)
}

// Reshape returns x with other dimensions, of which one may be -1.
func (b *Builder) Reshape(x Value, dims ...int) Value { return b.Op(Reshape{}, x, Ints(dims...)) }

// Unsqueeze returns x with axes of length 1 at the given positions.
func (b *Builder) Unsqueeze(x Value, axes ...int) Value {
	if len(axes) == 0 {
		return x
	}
	return b.Op(Unsqueeze{}, x, Ints(axes...))
}

// Squeeze returns x without the given axes, which have length 1.
func (b *Builder) Squeeze(x Value, axes ...int) Value { return b.Op(Squeeze{}, x, Ints(axes...)) }

// Slice returns the part of x from start up to end along one axis.
func (b *Builder) Slice(x Value, axis, start, end int) Value {
	return b.Op(Slice{}, x, Ints(start), Ints(end), Ints(axis), Ints(1))
}

// Shape returns the dimensions of x as a list of int64.
func (b *Builder) Shape(x Value) Value { return b.Op(Shape{}, x) }

// Dim returns one dimension of x as a list of one int64.
func (b *Builder) Dim(x Value, axis int) Value { return b.Op(Gather{}, b.Shape(x), Ints(axis)) }

// Concat joins values along an axis.
func (b *Builder) Concat(axis int, values ...Value) Value { return b.Op(Concat{Axis: axis}, values...) }

// Ranked returns x, which must have some rank, with that rank known.
func (b *Builder) Ranked(x Value, rank int) Value {
	if x.Ranked && x.Rank() != rank {
		graph.Failf("want %d dimensions, got %v", rank, x.Type)
	}
	return b.Transpose(x, Sequence(rank)...)
}

// Dims returns a run of the dimensions of x as a list.
func (b *Builder) Dims(x Value, from, to int) Value { return b.Slice(b.Shape(x), 0, from, to) }

// ProductOf returns the product of a list, as a list.
func (b *Builder) ProductOf(list Value) Value { return b.Reduce(Product, list, 0) }

// ReshapeTo returns x with the dimensions in several lists.
func (b *Builder) ReshapeTo(x Value, lists ...Value) Value {
	return b.Op(Reshape{}, x, b.Concat(0, lists...))
}

// At returns the slice of x at an index, without that axis.
func (b *Builder) At(x Value, axis, index int) Value {
	return b.Op(Gather{Axis: axis}, x, Filled(tensor.Int64, []int64{int64(index)}))
}

// Reverse returns x with one axis backwards.
func (b *Builder) Reverse(x Value, axis int) Value {
	return b.Op(Slice{}, x, Ints(-1), Ints(math.MinInt), Ints(axis), Ints(-1))
}

// UpTo returns the list 0, 1, ... limit-1.
func (b *Builder) UpTo(limit Value) Value {
	return b.Op(Range{}, Scalar(tensor.Int64, 0), limit, Scalar(tensor.Int64, 1))
}

// Where takes each element from yes or from no.
func (b *Builder) Where(condition, yes, no Value) Value { return b.Op(Where{}, condition, yes, no) }

// Triangle zeroes the matrices in x on one side of the diagonal at an offset, which is an int64.
func (b *Builder) Triangle(x, offset Value, keepsUpper bool) Value {
	const far = 1 << 61 // past any axis, and safe to add to
	offset = b.Op(Min, b.Op(Max, offset, Int(-far)), Int(far))
	low := b.UpTo(b.Dim(x, -1))
	high := b.Unsqueeze(b.Add(b.UpTo(b.Dim(x, -2)), offset), 1)
	if keepsUpper {
		low, high = high, low
	}
	return b.Where(b.Op(LessOrEqual, low, high), x, Zero(x.DType))
}

// Frames cuts an axis into runs of some length that start some step apart, which become two axes.
func (b *Builder) Frames(x Value, axis int, length, step Value) Value {
	limit := b.Add(b.Sub(b.At(b.Shape(x), 0, axis), length), Int(1))
	starts := b.Op(Range{}, Int(0), limit, step)
	return b.Op(Gather{Axis: axis}, x, b.Add(b.Unsqueeze(starts, 1), b.UpTo(length)))
}

// Plus adds a term that may be nil.
func (b *Builder) Plus(x, term Value) Value {
	if term == nil {
		return x
	}
	return b.Add(x, term)
}

// Sequence returns 0, 1, ... n-1.
func Sequence(n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	return values
}
