package onnx

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("Abs", 1, unary(ops.Abs)),
		define("Acos", 7, unary(ops.Acos)),
		define("Acosh", 9, unary(ops.Acosh)),
		define("Asin", 7, unary(ops.Asin)),
		define("Asinh", 9, unary(ops.Asinh)),
		define("Atan", 7, unary(ops.Atan)),
		define("Atanh", 9, unary(ops.Atanh)),
		define("Ceil", 1, unary(ops.Ceil)),
		define("Cos", 7, unary(ops.Cos)),
		define("Cosh", 9, unary(ops.Cosh)),
		define("Erf", 9, unary(ops.Erf)),
		define("Exp", 1, unary(ops.Exp)),
		define("Floor", 1, unary(ops.Floor)),
		define("Log", 1, unary(ops.Log)),
		define("Neg", 1, unary(ops.Neg)),
		define("Reciprocal", 1, unary(ops.Reciprocal)),
		define("Round", 11, unary(ops.Round)),
		define("Sign", 9, unary(ops.Sign)),
		define("Sin", 7, unary(ops.Sin)),
		define("Sinh", 9, unary(ops.Sinh)),
		define("Sqrt", 1, unary(ops.Sqrt)),
		define("Tan", 7, unary(ops.Tan)),

		define("Add", 1, binary(ops.Add)),
		define("Sub", 1, binary(ops.Sub)),
		define("Mul", 1, binary(ops.Mul)),
		define("Div", 1, binary(ops.Div)),
		define("Pow", 1, pow),
		define("Mod", 10, func(n *node) value { return n.apply(generic.Pick(n.flag("fmod"), ops.Rem, ops.Mod), 2) }),
		define("Max", 1, variadic(ops.Max)),
		define("Min", 1, variadic(ops.Min)),
		define("Sum", 1, variadic(ops.Add)),
		define("Mean", 1, meanOfInputs),

		define("And", 1, binary(ops.And)),
		define("Or", 1, binary(ops.Or)),
		define("Xor", 1, binary(ops.Xor)),
		define("Not", 1, func(n *node) value { return n.Op(ops.Equal, n.in(0), truth(false)) }),
		define("BitwiseAnd", 18, binary(ops.And)),
		define("BitwiseOr", 18, binary(ops.Or)),
		define("BitwiseXor", 18, binary(ops.Xor)),
		define("BitwiseNot", 18, bitwiseNot),
		define("BitShift", 11, bitShift),

		define("Equal", 1, binary(ops.Equal)),
		define("Less", 1, binary(ops.Less)),
		define("LessOrEqual", 12, binary(ops.LessOrEqual)),
		define("Greater", 1, swapped(ops.Less)),
		define("GreaterOrEqual", 12, swapped(ops.LessOrEqual)),
		define("IsNaN", 9, func(n *node) value { return n.Op(ops.NotEqual, n.in(0), n.in(0)) }),
		define("IsInf", 10, isInf),
		define("Where", 9, direct(ops.Where{}, 3)),

		define("Cast", 6, func(n *node) value { return n.castTo(n.in(0), n.need("to").dtype("to", 0)) }),
		define("BitCast", 26, bitCast),
		define("CastLike", 15, func(n *node) value { return n.castTo(n.in(0), n.in(1).DType) }),
	)
}

func unary(fn ops.Function) func(*node) value { return direct(ops.Unary{Fn: fn}, 1) }

// operands returns two inputs that broadcast as in NumPy. Before opset 7, the
// second could be aligned with any axis of the first.
func (n *node) operands() (x, y value) {
	x, y = n.in(0), n.in(1)
	if n.opset < 7 && n.flag("broadcast") && n.has("axis") {
		axesLeft := x.KnownRank() - graph.Axis(n.int("axis", 0), x.Rank())
		if axesLeft > y.KnownRank() {
			y = n.Unsqueeze(y, ops.Sequence(axesLeft)[y.Rank():]...)
		}
	}
	return x, y
}

func binary(op graph.Op) func(*node) value {
	return func(n *node) value {
		x, y := n.operands()
		return n.Op(op, x, y)
	}
}

func swapped(op graph.Op) func(*node) value {
	return func(n *node) value {
		x, y := n.operands()
		return n.Op(op, y, x)
	}
}

func variadic(op ops.Binary) func(*node) value {
	return func(n *node) value {
		result := n.in(0)
		for _, x := range n.rest(1) {
			result = n.Op(op, result, x)
		}
		return result
	}
}

func meanOfInputs(n *node) value {
	sum := variadic(ops.Add)(n)
	count := float64(len(n.inputs))
	return n.Div(sum, ops.Like(n.in(0), count))
}

func bitwiseNot(n *node) value {
	x := n.in(0)
	return n.Op(ops.Xor, x, ops.Filled(x.DType, []int64{-1}))
}

func bitShift(n *node) value {
	op := choice(n, "direction", "", map[string]ops.Binary{"LEFT": ops.ShiftLeft, "RIGHT": ops.ShiftRight})
	return n.apply(op, 2)
}

func bitCast(n *node) value {
	to := n.need("to").dtype("to", 0)
	return n.Op(ops.BitCast{To: to}, n.in(0))
}

// pow computes in a type that holds both the base and the exponent.
func pow(n *node) value {
	x, y := n.operands()
	common := tensor.Float64
	exponent, fixed := y.Scalar()
	exponentFits := y.DType.Bits() < 32 || y.DType == tensor.Float32 || fixed && float64(float32(exponent)) == exponent
	switch {
	case x.DType == y.DType:
		common = x.DType
	case x.DType.IsInteger() && y.DType.IsInteger():
		common = tensor.Int64
	case x.DType.IsFloat() && x.DType != tensor.Float64 && exponentFits:
		common = tensor.Float32
	}
	power := n.Op(ops.Pow, n.Cast(x, common), n.Cast(y, common))
	return n.Cast(power, x.DType)
}

func isInf(n *node) value {
	x := n.in(0)
	// Nothing equals NaN, which so stands for a sign that is not looked for.
	infinity := func(attribute string, sign int) value {
		sought := generic.Pick(n.int(attribute, 1) != 0, math.Inf(sign), math.NaN())
		return n.Op(ops.Equal, x, ops.Like(x, sought))
	}
	return n.Op(ops.Or, infinity("detect_positive", 1), infinity("detect_negative", -1))
}
