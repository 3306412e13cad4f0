package mnn

import (
	"fmt"
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define("UnaryOp", "opType T tableInt8", func(n *node) value { return n.each(unaries[n.int("opType")]) })
	except("UnaryOp", unknownTo(unaries))
	define("BinaryOp", "opType T activationType", binaryOp)
	except("BinaryOp", unknownTo(binaries))
	define("Eltwise", "type coeff", eltwise)
	define("Select", "", func(n *node) value {
		// MNN's converter may pair floats with an integer zero.
		dtype := generic.Pick(n.in(1).DType.IsFloat(), n.in(1), n.in(2)).DType
		return n.Where(n.truth(n.in(0)), n.Cast(n.in(1), dtype), n.Cast(n.in(2), dtype))
	})
	define("Cast", "srcT dstT", func(n *node) value {
		if n.int("dstT") == typeBool {
			return n.number(n.truth(n.in(0)))
		}
		return n.cast(n.in(0), working(n.dtype("dstT")))
	})
	define("CastLike", "", func(n *node) value { return n.cast(n.in(0), n.in(1).DType) })

	define("Sigmoid", "", func(n *node) value { return n.each(function(ops.Sigmoid)) })
	define("TanH", "", func(n *node) value { return n.each(function(ops.Tanh)) })
	define("ReLU", "slope", func(n *node) value {
		if slope := n.float("slope"); slope != 0 {
			return n.each(unary(ops.Unary{Fn: ops.LeakyRelu, Alpha: slope}))
		}
		return n.each((*node).relu)
	})
	define("ReLU6", "minValue maxValue=6", func(n *node) value { return n.each((*node).clip) })
	define("ELU", "alpha", func(n *node) value {
		op := ops.Unary{Fn: ops.Elu, Alpha: n.float("alpha")}
		return n.each(unary(op))
	})
	define("Selu", "scale alpha", func(n *node) value {
		return n.Scale(n.Op(ops.Unary{Fn: ops.Elu, Alpha: n.float("alpha")}, n.in(0)), n.float("scale"))
	})
	define("Threshold", "alpha", func(n *node) value {
		x := n.in(0)
		above := n.Op(ops.Less, ops.Like(x, n.float("alpha")), x)
		return n.Cast(above, x.DType)
	})
	define("PReLU", "slopeCount slope", func(n *node) value {
		return n.Op(ops.PRelu, n.in(0), n.perChannel(n.needVector("slope", -1)))
	})
}

func unknownTo[T any](functions map[int]T) func(*operation) string {
	return func(o *operation) string {
		if _, ok := functions[o.parameters.int("opType")]; !ok {
			return fmt.Sprint("function ", o.parameters.int("opType"))
		}
		return ""
	}
}

// each applies a function to the elements of the first input.
func (n *node) each(f func(*node, value) value) value {
	return n.onRows([]value{n.in(0)}, func(in []value) value { return f(n, in[0]) })
}

// perChannel shapes a list to broadcast along the first input's channels.
func (n *node) perChannel(list value) value {
	if list.Size() == graph.Int(1) {
		return n.scalar(list)
	}
	return n.along(list, n.in(0), n.channelAxis())
}

// number returns booleans as MNN holds them, which is as integers.
func (n *node) number(truth value) value { return n.Cast(truth, tensor.Int64) }

// truthOf returns the booleans that x is the number of, or nil.
func truthOf(x value) value {
	if in := made(x, ops.Cast{To: tensor.Int64}); in != nil && in[0].DType == tensor.Bool {
		return in[0]
	}
	return nil
}

func (n *node) truth(x value) value {
	if truth := truthOf(x); truth != nil {
		return truth
	}
	return n.Cast(x, tensor.Bool)
}

func (n *node) cast(x value, to tensor.DType) value {
	if truth := truthOf(x); truth != nil && to != x.DType {
		x = truth
	}
	return n.Cast(x, to)
}

func (n *node) relu(x value) value {
	if x.DType.IsFloat() {
		return n.Op(ops.Relu, x)
	}
	return n.Op(ops.Max, x, ops.Like(x, 0))
}

func (n *node) clip(x value) value {
	low := n.float("minValue")
	high := n.float("maxValue")
	if !x.DType.IsFloat() {
		x = n.Op(ops.Max, x, ops.Like(x, max(low, math.MinInt32)))
		return n.Op(ops.Min, x, ops.Like(x, min(high, math.MaxInt32)))
	}
	if low == 0 && high == 1 {
		if y := n.hardSigmoid(x); y != nil {
			return y
		}
	}
	return n.Op(ops.Unary{Fn: ops.Clip, Alpha: low, Beta: high}, x)
}

// hardSigmoid returns the clip of x to [0, 1] as one operator if x is a product
// and a sum, which is how MNN spells it; or nil.
func (n *node) hardSigmoid(x value) value {
	sum := made(x, ops.Add)
	if sum == nil {
		return nil
	}
	product := made(sum[0], ops.Mul)
	if product == nil {
		return nil
	}
	alpha, scales := product[1].Scalar()
	beta, shifts := sum[1].Scalar()
	if !scales || !shifts || product[0].Rank() != x.Rank() {
		return nil
	}
	return n.Op(ops.Unary{Fn: ops.HardSigmoid, Alpha: alpha, Beta: beta}, product[0])
}

func unary(op ops.Unary) func(*node, value) value {
	return func(n *node, x value) value { return n.Op(op, x) }
}

func function(fn ops.Function) func(*node, value) value { return unary(ops.Unary{Fn: fn}) }

var unaries = map[int]func(*node, value) value{
	0: function(ops.Abs), 2: function(ops.Floor), 3: function(ops.Ceil), 4: function(ops.Square),
	5: function(ops.Sqrt), 7: function(ops.Exp), 8: function(ops.Log), 9: function(ops.Sin), 10: function(ops.Cos),
	11: function(ops.Tan), 12: function(ops.Asin), 13: function(ops.Acos), 14: function(ops.Atan),
	15: function(ops.Reciprocal), 16: function(ops.Log1p), 17: function(ops.Softplus), 18: function(ops.Acosh),
	19: function(ops.Sinh), 20: function(ops.Asinh), 21: function(ops.Atanh), 22: function(ops.Sign),
	24: function(ops.Cosh), 25: function(ops.Erf), 29: function(ops.Sigmoid), 30: function(ops.Tanh),
	32: function(ops.GeluTanh), 33: function(ops.Gelu), 34: function(ops.Silu),

	1:  negate,
	6:  func(n *node, x value) value { return n.Apply(ops.Reciprocal, n.Apply(ops.Sqrt, x)) },
	23: round,
	26: func(n *node, x value) value { return n.Sub(ops.Like(x, 1), n.Apply(ops.Erf, x)) },
	28: func(n *node, x value) value { return n.Sub(n.Apply(ops.Exp, x), ops.Like(x, 1)) },
	31: unary(ops.Unary{Fn: ops.HardSwish, Alpha: 1.0 / 6, Beta: 0.5}),
}

// round takes halves away from zero, as MNN does.
func round(n *node, x value) value {
	size := n.Apply(ops.Abs, x)
	whole := n.Apply(ops.Floor, size)
	up := n.Cast(n.Op(ops.LessOrEqual, ops.Like(x, 0.5), n.Sub(size, whole)), x.DType)
	return n.Mul(n.Apply(ops.Sign, x), n.Add(whole, up))
}

type formula = func(n *node, x, y value) value

func arithmetic(op ops.Binary) formula {
	return func(n *node, x, y value) value { return n.Op(op, x, y) }
}

func comparison(op ops.Compare, swapped bool) formula {
	return func(n *node, x, y value) value {
		if swapped {
			x, y = y, x
		}
		return n.number(n.Op(op, x, y))
	}
}

func logical(op ops.Binary) formula {
	return func(n *node, x, y value) value { return n.number(n.Op(op, n.truth(x), n.truth(y))) }
}

var binaries = map[int]formula{
	0: arithmetic(ops.Add), 1: arithmetic(ops.Sub), 2: multiply, 3: arithmetic(ops.Div),
	4: arithmetic(ops.Max), 5: arithmetic(ops.Min), 6: arithmetic(ops.Pow),
	7: arithmetic(ops.Div), 8: arithmetic(ops.Min), 9: arithmetic(ops.Max),
	10: comparison(ops.Less, true), 11: comparison(ops.LessOrEqual, true), 12: comparison(ops.Less, false),
	15: comparison(ops.Equal, false), 16: comparison(ops.LessOrEqual, false), 22: comparison(ops.NotEqual, false),
	13: floorDivide, 17: arithmetic(ops.Mod), 20: atan2, 21: logical(ops.Or), 26: logical(ops.Xor),
	23: arithmetic(ops.And), 24: arithmetic(ops.Or), 25: arithmetic(ops.Xor), 28: arithmetic(ops.ShiftRight),

	14: func(n *node, x, y value) value { return n.Apply(ops.Square, n.Sub(x, y)) },
	19: func(n *node, x, y value) value { return n.Op(generic.Pick(x.DType.IsFloat(), ops.Rem, ops.Mod), x, y) },
	27: func(n *node, x, y value) value {
		wrapped := n.Cast(n.Op(ops.ShiftLeft, x, y), tensor.Int32)
		return n.Cast(wrapped, x.DType)
	},
	29: func(n *node, x, y value) value { return n.Mul(x, n.Apply(ops.Silu, y)) },
}

// negate also finds "not", which MNN spells -(x - 1).
func negate(n *node, x value) value {
	difference := made(x, ops.Sub)
	if difference == nil || truthOf(difference[0]) == nil {
		return n.Apply(ops.Neg, x)
	}
	if one, _ := difference[1].Scalar(); one != 1 || difference[0].Rank() != x.Rank() {
		return n.Apply(ops.Neg, x)
	}
	truth := truthOf(difference[0])
	if sides := made(truth, ops.Equal); sides != nil {
		return n.number(n.Op(ops.NotEqual, sides...))
	}
	return n.number(n.Op(ops.Equal, truth, ops.Scalar(tensor.Bool, 0)))
}

// multiply also finds "and".
func multiply(n *node, x, y value) value {
	if truthOf(x) != nil && truthOf(y) != nil {
		return logical(ops.And)(n, x, y)
	}
	return n.Mul(x, y)
}

func floorDivide(n *node, x, y value) value {
	if x.DType.IsFloat() {
		return n.Apply(ops.Floor, n.Div(x, y))
	}
	return n.Div(n.Sub(x, n.Op(ops.Mod, x, y)), y)
}

func atan2(n *node, y, x value) value {
	zero := ops.Like(x, 0)
	ratio := n.Where(n.Op(ops.Equal, y, zero), zero, n.Div(y, x))
	turn := n.Where(n.Op(ops.Less, y, zero), ops.Like(x, -math.Pi), ops.Like(x, math.Pi))
	angle := n.Apply(ops.Atan, ratio)
	return n.Add(angle, n.Where(n.Op(ops.Less, x, zero), turn, zero))
}

func binaryOp(n *node) value {
	x, y := n.in(0), n.in(1)
	if y.Rank() > x.Rank() {
		n.tag = n.inputs[1].layout
	}
	return n.onRows([]value{x, y}, func(in []value) value {
		z := binaries[n.int("opType")](n, in[0], in[1])
		if n.int("activationType") == 1 {
			return n.relu(z)
		}
		return z
	})
}

func eltwise(n *node) value {
	op := among("type", n.byte("type"), ops.Mul, ops.Add, ops.Max, ops.Sub)
	factors := n.floats("coeff")
	return n.onRows(n.all(), func(in []value) (result value) {
		for i, x := range in {
			if i < len(factors) && factors[i] != 1 && op == ops.Add {
				x = n.Scale(x, float64(factors[i]))
			}
			if i > 0 {
				x = n.Op(op, result, x)
			}
			result = x
		}
		return result
	})
}
