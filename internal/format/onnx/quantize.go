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
		define("MatMulInteger", 10, matMulInteger),
		define("ConvInteger", 10, convInteger),
		define("QLinearMatMul", 10, qlinearMatMul),
		define("QLinearConv", 10, qlinearConv),
	)
}

var roundModes = map[string]graph.Rounding{"up": graph.RoundUp, "down": graph.RoundDown, "nearest": graph.RoundNearest}

// castTo is Cast with the node's settings for narrow floats.
func (n *node) castTo(x value, to tensor.DType) value {
	if !graph.IsNarrow(to) || !to.IsFloat() || x.DType == to {
		return n.Cast(x, to)
	}
	if n.opset < 24 && x.DType.IsFloat() && (to == tensor.Float8E4M3FNUZ || to == tensor.Float8E5M2FNUZ) {
		x = n.widen(x) // infinities did not saturate in these types
		infinite := n.Op(ops.Equal, n.Apply(ops.Abs, x), ops.Like(x, math.Inf(1)))
		x = n.Where(infinite, ops.Like(x, math.NaN()), x)
	}
	rounding := choice(n, "round_mode", "up", roundModes)
	return n.Op(ops.Cast{To: to, Saturate: n.int("saturate", 1) != 0, Rounding: rounding}, x)
}

func quantizeLinear(n *node) value {
	x, scale := n.in(0), n.in(1)
	point := n.inOr(2, ops.Zero(n.dtype("output_dtype", tensor.Uint8)))
	if n.dtype("output_dtype", point.DType) != point.DType {
		graph.Failf("output_dtype is %v, but the zero point is %v", n.dtype("output_dtype", 0), point.DType)
	}
	wideEnough := scale.DType.IsFloat() && graph.IsReal(scale.DType)
	precision := n.dtype("precision", generic.Pick(wideEnough, scale.DType, tensor.Float32))
	op := ops.Quantize{Overflows: n.int("saturate", 1) == 0}
	return n.perSlice(op, n.Cast(x, precision), n.Cast(scale, precision), point)
}

func dequantizeLinear(n *node) value {
	x, scale := n.in(0), n.in(1)
	result := n.dtype("output_dtype", generic.Pick(graph.IsReal(scale.DType), scale.DType, tensor.Float32))
	point := n.inOr(2, ops.Zero(x.DType))
	y := n.perSlice(ops.Dequantize{}, x, n.Cast(scale, tensor.Float32), point)
	return n.Cast(y, result)
}

// perSlice applies an operator whose scale and zero point are for all of x, for
// each position along an axis, or for each block of positions.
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
		blocks := n.Ranked(scale, x.Rank()).Dims[axis]
		if x.Static() && blocks.Mul(graph.Int(block)) == x.Dims[axis] {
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
	if x.Ranked && y.Ranked && !mayMatch(x.Dims, y.Dims) {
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

func pointOrZero(point, x value) value { return generic.Pick(point == nil, ops.Zero(x.DType), point) }

func matMulInteger(n *node) value {
	return n.integerMatMul(n.in(0), n.optional(2), n.in(1), n.optional(3))
}

func convInteger(n *node) value {
	return n.integerConv(n.in(0), n.optional(2), n.in(1), n.optional(3), nil)
}

func (n *node) integerMatMul(a, aPoint, b, bPoint value) value {
	aPoint = n.perRow(pointOrZero(aPoint, a))
	bPoint = n.perColumn(pointOrZero(bPoint, b))
	return n.Op(ops.IntegerProduct{Core: ops.MatMul{}}, a, b, aPoint, bPoint)
}

// integerConv gives the sums to finish, if it is not nil, with the channels last.
func (n *node) integerConv(x, xPoint, w, wPoint value, finish func(sums value) value) value {
	rank := w.KnownRank()
	last := n.flag("channels_last")
	if !last {
		x = n.channelsLast(x, rank)
	}
	wPoint = n.oneOr(pointOrZero(wPoint, w), func(v value) value { return n.along(n.list(v), w, 0) })
	op := ops.IntegerProduct{Core: n.conv()}
	xPoint = n.scalar(pointOrZero(xPoint, x))
	y := n.Op(op, x, w, xPoint, wPoint)
	if finish != nil {
		y = finish(y)
	}
	return generic.Pick(last, y, n.channelsFirst(y))
}

// requantize turns sums into codes, with the scales of two factors and of the result.
func (n *node) requantize(sums, left, right, scale, point value) value {
	ofSums := n.Mul(n.widen(left), n.widen(right))
	factor := n.Div(ofSums, n.widen(n.perColumn(scale)))
	scaled := n.Mul(n.Cast(sums, tensor.Float32), factor)
	return n.Op(ops.Quantize{}, scaled, ops.Like(factor, 1), n.perColumn(point))
}

func qlinearMatMul(n *node) value {
	a, b := n.in(0), n.in(3)
	if !ops.IsByte(a.DType) || !ops.IsByte(b.DType) {
		// Each zero point is the input after its scale.
		scaled := func(op graph.Op, x value, scaleInput int, spread func(value) value) value {
			scale := n.widen(spread(n.in(scaleInput)))
			return n.Op(op, x, scale, spread(n.in(scaleInput+1)))
		}
		x := scaled(ops.Dequantize{}, a, 1, n.perRow)
		w := scaled(ops.Dequantize{}, b, 4, n.perColumn)
		return scaled(ops.Quantize{}, n.Op(ops.MatMul{}, x, w), 6, n.perRow)
	}
	sums := n.integerMatMul(a, n.in(2), b, n.in(5))
	return n.requantize(sums, n.perRow(n.in(1)), n.perColumn(n.in(4)), n.in(6), n.in(7))
}

func qlinearConv(n *node) value {
	return n.integerConv(n.in(0), n.in(2), n.in(3), n.in(5), func(sums value) value {
		sums = n.Plus(sums, n.optional(8))
		return n.requantize(sums, n.scalar(n.in(1)), n.perColumn(n.in(4)), n.in(6), n.in(7))
	})
}
