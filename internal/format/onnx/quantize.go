package onnx

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("QuantizeLinear", 10, quantizeLinear),
		define("DequantizeLinear", 10, dequantizeLinear),
		define("DynamicQuantizeLinear", 11, func(n *node) []value { return n.Node(ops.DynamicQuantize{}, n.in(0)) }),
		define("MatMulInteger", 10, func(n *node) value { return n.integerMatMul(n.in(0), n.optional(2), n.in(1), n.optional(3)) }),
		define("ConvInteger", 10, func(n *node) value { return n.integerConv(n.in(0), n.optional(2), n.in(1), n.optional(3), nil) }),
		define("QLinearMatMul", 10, qlinearMatMul),
		define("QLinearConv", 10, qlinearConv),
	)
}

// castTo is Cast with the node's settings for narrow floats.
func (n *node) castTo(x value, to tensor.DType) value {
	if !graph.IsNarrow(to) || !to.IsFloat() || x.DType == to {
		return n.Cast(x, to)
	}
	if n.opset < 24 && x.DType.IsFloat() && (to == tensor.Float8E4M3FNUZ || to == tensor.Float8E5M2FNUZ) {
		x = n.widen(x) // infinities did not saturate in these types
		x = n.Where(n.Op(ops.Equal, n.Apply(ops.Abs, x), ops.Like(x, math.Inf(1))), ops.Like(x, math.NaN()), x)
	}
	rounding := choice(n, "round_mode", "up", map[string]graph.Rounding{"up": graph.RoundUp, "down": graph.RoundDown, "nearest": graph.RoundNearest})
	return n.Op(ops.Cast{To: to, Saturate: n.int("saturate", 1) != 0, Rounding: rounding}, x)
}

func quantizeLinear(n *node) value {
	x, scale := n.in(0), n.in(1)
	point := n.inOr(2, zero(n.dtype("output_dtype", tensor.Uint8)))
	if n.dtype("output_dtype", point.DType) != point.DType {
		graph.Failf("output_dtype is %v, but the zero point is %v", n.dtype("output_dtype", 0), point.DType)
	}
	precision := n.dtype("precision", generic.Pick(scale.DType.IsFloat() && graph.IsReal(scale.DType), scale.DType, tensor.Float32))
	return n.perSlice(ops.Quantize{Overflows: n.int("saturate", 1) == 0}, n.Cast(x, precision), n.Cast(scale, precision), point)
}

func dequantizeLinear(n *node) value {
	x, scale := n.in(0), n.in(1)
	result := n.dtype("output_dtype", generic.Pick(graph.IsReal(scale.DType), scale.DType, tensor.Float32))
	return n.Cast(n.perSlice(ops.Dequantize{}, x, n.Cast(scale, tensor.Float32), n.inOr(2, zero(x.DType))), result)
}

// perSlice applies an operator whose scale and zero point are for all of x, for
// each place along an axis, or for each block of places.
func (n *node) perSlice(op graph.Op, x, scale, point value) value {
	axis := n.int("axis", 1)
	block := n.int("block_size", 0)
	spread := func(v value) value { return n.along(n.list(v), x, axis) }
	result := func(y value) value { return y }
	switch {
	case block < 0 || block > math.MaxInt32:
		graph.Failf("block_size is %d", block)
	case block > 0 && scale.Size() != graph.Int(1):
		axis = graph.Axis(axis, x.KnownRank())
		if blocks := n.Ranked(scale, x.Rank()).Dims[axis]; x.Static() && blocks.Mul(graph.Int(block)) == x.Dims[axis] {
			dims := ops.MustBeKnown(x.Type)
			x = n.Reshape(x, slices.Concat(dims[:axis], []int{blocks.Int(), block}, dims[axis+1:])...)
			spread = func(v value) value { return n.Unsqueeze(v, axis+1) }
			result = func(y value) value { return n.Reshape(y, dims...) }
			break
		}
		owners := n.Div(n.UpTo(n.Dim(x, axis)), ops.Int(block))
		spread = func(v value) value { return n.Op(ops.Gather{Axis: axis}, v, owners) }
	case x.Rank() == 0 || x.Rank() == 1 && axis == 1:
		spread = n.list // with no such axis, a list can only be one number
	}
	y := n.Op(op, x, n.oneOr(scale, spread), n.oneOr(point, spread))
	if x.Ranked && y.Ranked && !slices.EqualFunc(x.Dims, y.Dims, func(a, b graph.Dim) bool { return !a.Differs(b) }) {
		graph.Failf("the scale %v or the zero point %v does not fit %v", scale.Type, point.Type, x.Type)
	}
	return result(y)
}

// oneOr returns a tensor of one element as a scalar, and any other as spread has it.
func (n *node) oneOr(v value, spread func(value) value) value {
	if v.Size() == graph.Int(1) {
		return n.scalar(v)
	}
	return spread(v)
}

// perRow shapes the scale or zero point of the left side of a product to broadcast.
func (n *node) perRow(v value) value {
	return n.oneOr(v, func(v value) value { return generic.Pick(v.Rank() == 1, n.Unsqueeze(v, -1), v) })
}

// perColumn is perRow for the right side.
func (n *node) perColumn(v value) value { return n.oneOr(v, func(v value) value { return v }) }

func pointOrZero(point, x value) value { return generic.Pick(point == nil, zero(x.DType), point) }

func (n *node) integerMatMul(a, aPoint, b, bPoint value) value {
	return n.Op(ops.Integer{Core: ops.MatMul{}}, a, b, n.perRow(pointOrZero(aPoint, a)), n.perColumn(pointOrZero(bPoint, b)))
}

// integerConv gives the sums to finish, if it is not nil, with the channels last.
func (n *node) integerConv(x, xPoint, w, wPoint value, finish func(sums value) value) value {
	rank, last := w.KnownRank(), n.flag("channels_last")
	if !last {
		x = n.channelsLast(x, rank)
	}
	wPoint = n.oneOr(pointOrZero(wPoint, w), func(v value) value { return n.along(n.list(v), w, 0) })
	y := n.Op(ops.Integer{Core: ops.Conv{Window: n.window(), Groups: n.int("group", 1)}}, x, w, n.scalar(pointOrZero(xPoint, x)), wPoint)
	if finish != nil {
		y = finish(y)
	}
	return generic.Pick(last, y, n.channelsFirst(y))
}

// requantize turns sums into codes, with the scales of two factors and of the result.
func (n *node) requantize(sums, left, right, scale, point value) value {
	factor := n.Div(n.Mul(n.widen(left), n.widen(right)), n.widen(n.perColumn(scale)))
	return n.Op(ops.Quantize{}, n.Mul(n.Cast(sums, tensor.Float32), factor), ops.Like(factor, 1), n.perColumn(point))
}

func qlinearMatMul(n *node) value {
	a, b := n.in(0), n.in(3)
	if !ops.IsByte(a.DType) || !ops.IsByte(b.DType) {
		x := n.Op(ops.Dequantize{}, a, n.widen(n.perRow(n.in(1))), n.perRow(n.in(2)))
		w := n.Op(ops.Dequantize{}, b, n.widen(n.perColumn(n.in(4))), n.perColumn(n.in(5)))
		return n.Op(ops.Quantize{}, n.Op(ops.MatMul{}, x, w), n.widen(n.perRow(n.in(6))), n.perRow(n.in(7)))
	}
	return n.requantize(n.integerMatMul(a, n.in(2), b, n.in(5)), n.perRow(n.in(1)), n.perColumn(n.in(4)), n.in(6), n.in(7))
}

func qlinearConv(n *node) value {
	return n.integerConv(n.in(0), n.in(2), n.in(3), n.in(5), func(sums value) value {
		return n.requantize(n.Plus(sums, n.optional(8)), n.scalar(n.in(1)), n.perColumn(n.in(4)), n.in(6), n.in(7))
	})
}
