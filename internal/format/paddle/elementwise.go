package paddle

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	axis := attr("axis", -1)
	for name, op := range map[string]ops.Binary{
		"add": ops.Add, "sub": ops.Sub, "mul": ops.Mul, "div": ops.Div,
		"mod": ops.Mod, "pow": ops.Pow, "max": ops.Max, "min": ops.Min,
	} {
		define("elementwise_"+name, "X Y -> Out", binary(op, "X", "Y"), axis).keepsLoD("X")
	}
	define("elementwise_floordiv", "X Y -> Out", floorDivide, axis).keepsLoD("X")
	for name, convert := range map[string]func(*node) value{
		"equal": binary(ops.Equal, "X", "Y"), "not_equal": binary(ops.NotEqual, "X", "Y"),
		"less_than": binary(ops.Less, "X", "Y"), "less_equal": binary(ops.LessOrEqual, "X", "Y"),
		"greater_than": binary(ops.Less, "Y", "X"), "greater_equal": binary(ops.LessOrEqual, "Y", "X"),
	} {
		define(name, "X Y -> Out", convert, axis, attr("force_cpu", false)).keepsLoD("X")
	}
	for name, op := range map[string]ops.Binary{"and": ops.And, "or": ops.Or, "xor": ops.Xor} {
		logical := func(n *node) value { return n.Op(op, n.truths("X"), n.truths("Y")) }
		bitwise := func(n *node) value { return n.Op(op, n.in("X"), n.in("Y")) }
		define("logical_"+name, "X Y -> Out", logical).keepsLoD("X")
		define("bitwise_"+name, "X Y -> Out", bitwise).keepsLoD("X")
	}
	define("bitwise_not", "X -> Out", func(n *node) value {
		return n.Op(ops.Xor, n.in("X"), ops.Filled(n.in("X").DType, []int64{-1}))
	}).keepsLoD("X")
	defineForModels("bitwise_left_shift", "x y -> out", func(n *node) value { return n.shift(ops.ShiftLeft) })
	defineForModels("bitwise_right_shift", "x y -> out", shiftRight, attr("is_arithmetic", true))
	defineForModels("masked_fill", "x mask value -> out", func(n *node) value {
		return n.Where(n.truths("mask"), n.Cast(n.in("value"), n.in("x").DType), n.in("x"))
	})
	define("increment", "X -> Out", increment, attr("step", 1.0)).keepsLoD("X")
	define("logical_not", "X -> Out", func(n *node) value {
		return n.Op(ops.Xor, n.truths("X"), ops.Scalar(tensor.Bool, 1))
	}).keepsLoD("X")
	define("where", "X Y Condition -> Out", func(n *node) value {
		return n.Where(n.in("Condition"), n.in("X"), n.in("Y"))
	}).keepsLoD("X")

	define("sum", "X* -> Out", sum).keepsLoD("X")
	define("cast", "X -> Out", func(n *node) value { return n.Cast(n.in("X"), n.dtype("out_dtype", n.in("X").DType)) },
		elementType("out_dtype", 5).required(), elementType("in_dtype", unset)).keepsLoD("X")
	define("scale", "X ScaleTensor@? -> Out", scale,
		attr("scale", 1.0), attr("bias", 0.0), attr("bias_after_scale", true)).keepsLoD("X")
	define("pow", "X FactorTensor@? -> Out", func(n *node) value {
		return n.Op(ops.Pow, n.in("X"), n.number(n.in("X").DType, "factor", "FactorTensor"))
	}, attr("factor", 1.0)).keepsLoD("X")
	define("clip", "X Min@? Max@? -> Out", clip, attr("min", math.Inf(-1)), attr("max", math.Inf(1))).keepsLoD("X")
	define("dropout", "X Seed@? -> Out Mask~", dropout,
		attr("dropout_prob", 0.5).within(0, 1).computed(), attr("is_test", false),
		word("dropout_implementation", "downgrade_in_infer", "upscale_in_train")).keepsLoD("X")
}

func binary(op graph.Op, left, right string) func(*node) value {
	return func(n *node) value { return n.Op(op, n.operand(left, right), n.operand(right, left)) }
}

// operand returns one of two inputs. If it has the lower rank, it is lined up
// with the other from "axis" on.
func (n *node) operand(slot, other string) value {
	x, axis := n.in(slot), n.int("axis")
	if axis == -1 || x.KnownRank() >= n.in(other).KnownRank() {
		return x
	}
	return n.align(x, axis, n.in(other).Rank())
}

func (n *node) truths(slot string) value { return n.Cast(n.in(slot), tensor.Bool) }

func floorDivide(n *node) value {
	x, y := n.operand("X", "Y"), n.operand("Y", "X")
	remainder := n.Op(ops.Mod, x, y)
	if x.DType.IsFloat() {
		return n.Apply(ops.Round, n.Div(n.Sub(x, remainder), y))
	}
	// The two remainders differ just where rounding toward zero rounds up.
	quotient := n.Div(x, y)
	roundedUp := n.Op(ops.NotEqual, remainder, n.Op(ops.Rem, x, y))
	return n.Sub(quotient, n.Cast(roundedUp, x.DType))
}

var unsignedTypes = map[int]tensor.DType{8: tensor.Uint8, 16: tensor.Uint16, 32: tensor.Uint32, 64: tensor.Uint64}

// shift moves bits with no regard to a sign. A negative count moves them all out.
func (n *node) shift(op ops.Binary) value {
	x := n.in("x")
	if !x.DType.IsInteger() {
		graph.Failf("want integers, got %v", x.DType)
	}
	unsigned := ops.BitCast{To: unsignedTypes[x.DType.Bits()]}
	shifted := n.Op(op, n.Op(unsigned, x), n.Op(unsigned, n.in("y")))
	return n.Op(ops.BitCast{To: x.DType}, shifted)
}

// shiftRight keeps a sign by shifting the complement of a negative number.
func shiftRight(n *node) value {
	x := n.in("x")
	if !n.flag("is_arithmetic") {
		return n.shift(ops.ShiftRight)
	}
	signBits := n.Where(n.below(x, 0), ops.Filled(x.DType, []int64{-1}), ops.Like(x, 0))
	n.inputs["x"] = []value{n.Op(ops.Xor, x, signBits)}
	return n.Op(ops.Xor, n.shift(ops.ShiftRight), signBits)
}

func increment(n *node) value {
	x := n.in("X")
	return n.Add(x, ops.Like(x, n.float("step")))
}

func sum(n *node) value {
	total := n.in("X")
	for _, x := range n.inputs["X"][1:] {
		total = n.Add(total, x)
	}
	return total
}

func scale(n *node) value {
	x := n.in("X")
	shift := func(x value) value {
		if n.float("bias") == 0 {
			return x
		}
		return n.Add(x, ops.Like(x, n.float("bias")))
	}
	multiply := func(x value) value { return n.Mul(x, n.number(x.DType, "scale", "ScaleTensor")) }
	if n.flag("bias_after_scale") {
		return shift(multiply(x))
	}
	return multiply(shift(x))
}

func clip(n *node) value {
	x := n.in("X")
	bound := func(name, slot string) (float64, bool) {
		if v := n.in(slot); v != nil {
			return v.Scalar()
		}
		return n.float(name), true
	}
	low, hasLow := bound("min", "Min")
	high, hasHigh := bound("max", "Max")
	if hasLow && hasHigh {
		if low > high {
			graph.Failf("min %v is above max %v", low, high)
		}
		if x.DType.IsFloat() {
			return n.Op(ops.Unary{Fn: ops.Clip, Alpha: low, Beta: high}, x)
		}
	}
	// Programs say "no bound" with a number that an integer type cannot hold.
	least, limit := rangeOf(x.DType)
	if !hasLow || low > least {
		x = n.Op(ops.Max, x, n.number(x.DType, "min", "Min"))
	}
	if !hasHigh || high < limit {
		x = n.Op(ops.Min, x, n.number(x.DType, "max", "Max"))
	}
	return x
}

// rangeOf returns the least number of a type, and the first that is too large for it.
func rangeOf(dtype tensor.DType) (least, limit float64) {
	switch {
	case dtype.IsFloat():
		return math.Inf(-1), math.Inf(1)
	case dtype.IsUnsigned():
		return 0, math.Ldexp(1, dtype.Bits())
	}
	limit = math.Ldexp(1, dtype.Bits()-1)
	return -limit, limit
}

func dropout(n *node) value {
	x := n.in("X")
	if !n.flag("is_test") {
		graph.Failf(`only the form for inference is supported: set "is_test"`)
	}
	if n.text("dropout_implementation") == "upscale_in_train" {
		return x
	}
	dropped := n.number(x.DType, "dropout_prob", "")
	return n.Mul(x, n.Sub(ops.Like(x, 1), dropped))
}
