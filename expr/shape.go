package expr

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// ShapeOf returns the dimensions of x as a list of int64, which follows resizes.
func ShapeOf(x *Var) *Var { return apply("ShapeOf", ops.Shape{}, x) }

// Reshape gives x other dimensions. One may be -1, and takes what is left.
func Reshape(x *Var, dims ...int) *Var { return ReshapeTo(x, Ints(dims...)) }

// ReshapeTo is [Reshape] for dimensions that are a list of integers.
func ReshapeTo(x, shape *Var) *Var {
	o := operation{name: "Reshape", op: ops.Reshape{}, in: []*Var{x, shape}, shaping: 1, rows: []*Var{x}}
	return o.result()
}

// Flatten makes a matrix, whose rows are the axes before axis.
func Flatten(x *Var, axis int) *Var { return applyToRows("Flatten", ops.Flatten{Axis: axis}, x) }

// Squeeze drops some axes of length 1, or with none given all of them.
func Squeeze(x *Var, axes ...int) *Var {
	if len(axes) == 0 {
		return applyToRows("Squeeze", ops.Squeeze{}, x)
	}
	return applyToRows("Squeeze", ops.Squeeze{}, x, Ints(axes...))
}

// Unsqueeze inserts axes of length 1 at positions in the result.
func Unsqueeze(x *Var, axes ...int) *Var {
	return applyToRows("Unsqueeze", ops.Unsqueeze{}, x, Ints(axes...))
}

// Transpose makes axis order[i] of x axis i. With no order it reverses the axes.
func Transpose(x *Var, order ...int) *Var {
	o := operation{name: "Transpose", op: ops.Transpose{}, in: []*Var{x}}
	if len(order) > 0 {
		o.op = ops.Transpose{Perm: slices.Clone(order)}
		if order[0] == 0 {
			o.rows = o.in
		}
	}
	return o.result()
}

// BroadcastTo repeats x along its axes of length 1, and new ones in front, to fill dims.
func BroadcastTo(x *Var, dims ...int) *Var {
	return compose("BroadcastTo", func(b *ops.Builder, in []value) value {
		y := b.Op(ops.Expand{}, in...)
		if shape, _ := in[1].Contents(); y.Ranked && dimsDiffer(y.Dims, shape) {
			graph.Failf("%v does not broadcast to %s", in[0].Type, graph.FormatDims(shape))
		}
		return y
	}, x, Ints(dims...)).keepingAxes().result()
}

// Tile repeats x along each axis as often as a list of integers says. The shorter
// of the list and the shape gains ones in front.
func Tile(x, repeats *Var) *Var {
	o := compose("Tile", func(b *ops.Builder, in []value) value {
		x, repeats := in[0], in[1]
		if repeats.Rank() != 1 || !repeats.Static() || !repeats.DType.IsInteger() {
			graph.Failf("the repeats are %v, want a list of integers", repeats.Type)
		}
		extra := repeats.Dims[0].Int() - rankOf(x)
		if extra < 0 {
			ones := slices.Repeat([]int{1}, -extra)
			repeats = b.Concat(0, ops.Ints(ones...), b.Cast(repeats, tensor.Int64))
		}
		newAxes := ops.Sequence(min(max(extra, 0), tensor.MaxRank+1))
		return b.Op(ops.Tile{}, b.Unsqueeze(x, newAxes...), repeats)
	}, x, repeats)
	o.shaping = 1
	return o.keepingAxes().result()
}

// Split cuts x along an axis into parts of the given lengths. One may be -1, and
// takes what is left.
func Split(x *Var, lengths []int, axis int) []*Var {
	return alongAxis("Split", ops.Split{Axis: axis, Parts: len(lengths)}, axis, x, Ints(lengths...))
}

// SplitEqual cuts x along an axis into count parts of one length.
func SplitEqual(x *Var, count, axis int) []*Var {
	return alongAxis("SplitEqual", ops.Split{Axis: axis, Parts: count}, axis, x)
}

// Concat joins parts along an axis.
func Concat(parts []*Var, axis int) *Var {
	if len(parts) == 0 {
		panic(misuse("Concat", "there are no parts"))
	}
	o := operation{name: "Concat", op: ops.Concat{Axis: axis}, in: slices.Clone(parts)}
	o.images = o.in
	return o.along(axis).result()
}

// Stack joins parts of one shape along a new axis.
func Stack(parts []*Var, axis int) *Var {
	return compose("Stack", func(b *ops.Builder, in []value) value {
		widened := generic.Map(in, func(v value) value { return b.Unsqueeze(v, axis) })
		return b.Concat(axis, widened...)
	}, parts...).result()
}

// End is past the end of any axis, and -End before its start.
const End = math.MaxInt

// Slice returns the part of an axis from start up to, but without, stop. Negative
// bounds count from the end, and bounds out of range are clamped.
func Slice(x *Var, start, stop, axis int) *Var { return SliceStep(x, start, stop, 1, axis) }

// SliceStep is [Slice] in steps, which may go backwards.
func SliceStep(x *Var, start, stop, step, axis int) *Var {
	return alongAxis("Slice", ops.Slice{}, axis, x, Ints(start), Ints(stop), Ints(axis), Ints(step))[0]
}

// SliceAt is [Slice] for bounds that may be computed. Each is one integer.
func SliceAt[A, B Operand](x *Var, start A, stop B, axis int) *Var {
	const name = "SliceAt"
	first, limit := pair(name, start, stop)
	o := compose(name, func(b *ops.Builder, in []value) value {
		bounds := generic.Map(in[1:], func(bound value) value {
			if !bound.DType.IsInteger() || bound.Size().Differs(graph.Int(1)) {
				graph.Failf("a bound is %v, want one integer", bound.Type)
			}
			return b.Reshape(b.Cast(bound, tensor.Int64), 1)
		})
		return b.Op(ops.Slice{}, in[0], bounds[0], bounds[1], ops.Ints(axis), ops.Ints(1))
	}, x, first, limit)
	o.shaping = 2
	return o.along(axis).keepingAxes().result()
}

// Dim returns the length of one axis of x as an int64, which follows resizes.
func Dim(x *Var, axis int) *Var {
	return compose("Dim", func(b *ops.Builder, in []value) value {
		return b.At(b.Shape(in[0]), 0, graph.Axis(axis, rankOf(in[0])))
	}, x).result()
}

// Flip reverses an axis.
func Flip(x *Var, axis int) *Var { return SliceStep(x, -1, -End, -1, axis) }

// Pad adds elements of fill before and after each axis. A negative amount crops.
func Pad[F Operand](x *Var, before, after []int, fill F) *Var {
	x, constant := pair("Pad", x, fill)
	return pad("Pad", ops.PadConstant, x, before, after, constant)
}

// PadEdge is [Pad] with copies of the element at the edge: 1 1 | 1 2 3 | 3 3.
func PadEdge(x *Var, before, after []int) *Var {
	return padFromWithin("PadEdge", ops.PadEdge, x, before, after)
}

// PadReflect is [Pad] with the elements mirrored: 3 2 | 1 2 3 | 2 1.
func PadReflect(x *Var, before, after []int) *Var {
	return padFromWithin("PadReflect", ops.PadReflect, x, before, after)
}

// PadWrap is [Pad] with the elements repeated: 2 3 | 1 2 3 | 1 2.
func PadWrap(x *Var, before, after []int) *Var {
	return padFromWithin("PadWrap", ops.PadWrap, x, before, after)
}

func padFromWithin(name string, mode ops.PadMode, x *Var, before, after []int) *Var {
	x, unused := pair(name, x, 0)
	return pad(name, mode, x, before, after, unused)
}

func pad(name string, mode ops.PadMode, x *Var, before, after []int, fill *Var) *Var {
	if len(before) != len(after) {
		panic(misuse(name, "%d amounts before, but %d after", len(before), len(after)))
	}
	if rank := x.Rank(); rank >= 0 && len(before) != rank {
		panic(misuse(name, "before is %v and after %v, but each needs an amount for all %d axes", before, after, rank))
	}
	amounts := Ints(slices.Concat(before, after)...)
	o := operation{name: name, op: ops.Pad{Mode: mode}, in: []*Var{x, amounts, fill}}
	return o.keepingAxes().result()
}
