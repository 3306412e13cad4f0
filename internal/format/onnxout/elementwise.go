package onnxout

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define((*node).unary)
	define((*node).binary)
	define((*node).compare)
	define((*node).cast)
	direct[ops.Where]("Where")
	define(func(n *node, op ops.BitCast) []value {
		n.since(26)
		return n.as("BitCast", attrs{"to": op.To}, n.in...)
	})
}

func (n *node) unary(op ops.Unary) []value {
	x := n.in[0]
	switch op.Fn {
	case ops.Same:
		return n.in
	case ops.Floor, ops.Ceil, ops.Round:
		if x.DType.IsInteger() {
			return n.in
		}
	case ops.Square:
		return just(n.Mul(x, x))
	case ops.Log1p:
		return just(n.log1p(x))
	case ops.Silu:
		return just(n.Mul(x, n.Apply(ops.Sigmoid, x)))
	case ops.Gelu, ops.GeluTanh:
		return just(n.gelu(x, op.Fn))
	case ops.Affine:
		if op.Alpha != 1 {
			x = n.Scale(x, op.Alpha)
		}
		shifted := n.Add(x, ops.Like(x, op.Beta))
		return just(generic.Pick(op.Beta == 0, x, shifted))
	case ops.Clip:
		if op == ops.Relu {
			break
		}
		return n.as("Clip", nil, x, ops.Like(x, op.Alpha), ops.Like(x, op.Beta))
	case ops.LeakyRelu, ops.ThresholdedRelu, ops.Elu:
		return n.as(op.Name(), attrs{"alpha": op.Alpha}, x)
	case ops.ScaledTanh:
		tanh := n.Apply(ops.Tanh, n.Scale(x, op.Beta))
		return just(n.Scale(tanh, op.Alpha))
	case ops.HardSigmoid:
		return n.as("HardSigmoid", attrs{"alpha": op.Alpha, "beta": op.Beta}, x)
	case ops.HardSwish:
		op.Fn = ops.HardSigmoid
		if float32(op.Alpha) != 1.0/6 || op.Beta != 0.5 {
			return just(n.Mul(x, n.Op(op, x)))
		}
		return n.as("HardSwish", nil, x)
	}
	return n.as(op.Name(), nil, x)
}

// log1p is Kahan's: the quotient makes up for the digits that 1 + x rounds away.
func (n *node) log1p(x value) value {
	sum := n.Add(x, ops.Like(x, 1))
	kept := n.Sub(sum, ops.Like(x, 1))
	exact := n.Op(ops.Equal, kept, x)
	ratio := n.Where(exact, ops.Like(x, 1), n.Div(x, kept))
	lost := n.Op(ops.Equal, kept, ops.Like(x, 0))
	corrected := n.Mul(n.Apply(ops.Log, sum), ratio)
	return n.Where(lost, x, corrected)
}

// gelu is spelled as PyTorch spells it, which is what runtimes know how to fuse.
func (n *node) gelu(x value, fn ops.Function) value {
	if n.opset >= 20 {
		return n.one(x.Type, "Gelu", attrs{"approximate": generic.Pick(fn == ops.Gelu, "none", "tanh")}, x)
	}
	odd := n.Apply(ops.Erf, n.Div(x, ops.Like(x, math.Sqrt2)))
	if fn == ops.GeluTanh {
		cube := n.Op(ops.Pow, x, ops.Like(x, 3))
		cubic := n.Add(x, n.Scale(cube, 0.044715))
		odd = n.Apply(ops.Tanh, n.Scale(cubic, math.Sqrt(2/math.Pi)))
	}
	gate := n.Add(odd, ops.Like(x, 1))
	return n.Scale(n.Mul(x, gate), 0.5)
}

func (n *node) binary(op ops.Binary) []value {
	x, y := n.in[0], n.in[1]
	switch op {
	case ops.Add:
		if out := n.biased(x, y); out != nil {
			return out
		}
	case ops.Rem:
		return n.as("Mod", attrs{"fmod": true}, x, y)
	case ops.Mod:
		if x.DType.IsFloat() {
			rest := n.Op(ops.Rem, x, y)
			signs := n.Mul(n.Apply(ops.Sign, rest), n.Apply(ops.Sign, y))
			opposed := n.isNegative(signs)
			return just(n.Where(opposed, n.Add(rest, y), rest))
		}
	case ops.PRelu:
		keepsShape := isOne(y, x) || x.Ranked && graph.EqualDims(x.Dims, n.out[0].Dims)
		if !keepsShape { // ONNX broadcasts only the slope
			return just(n.Where(n.isNegative(x), n.Mul(x, y), x))
		}
	case ops.And, ops.Or, ops.Xor:
		if x.DType != tensor.Bool {
			n.since(18)
			return n.as("Bitwise"+op.Name(), nil, x, y)
		}
	case ops.ShiftLeft, ops.ShiftRight:
		return n.shift(op, x, y)
	}
	return n.as(op.Name(), nil, x, y)
}

// shift takes signed numbers by way of unsigned ones, which are all that ONNX shifts.
func (n *node) shift(op ops.Binary, x, by value) []value {
	if x.DType.IsUnsigned() {
		return n.as("BitShift", attrs{"direction": generic.Pick(op == ops.ShiftLeft, "LEFT", "RIGHT")}, x, by)
	}
	shifted := func(v value) value {
		unsigned := n.Op(op, n.Cast(v, tensor.Uint64), n.Cast(by, tensor.Uint64))
		return n.Cast(unsigned, x.DType)
	}
	if op == ops.ShiftLeft {
		return just(shifted(x))
	}
	inverted := func(v value) value { return n.Sub(ops.Like(x, -1), v) }
	negative := n.isNegative(x)
	signExtended := inverted(shifted(inverted(x)))
	return just(n.Where(negative, signExtended, shifted(x)))
}

func (n *node) compare(op ops.Compare) []value {
	x, y := n.in[0], n.in[1]
	truth, known := y.Ints()
	withFalse := x.DType == tensor.Bool && known && y.Rank() == 0 && truth[0] == 0
	switch {
	case op == ops.NotEqual && x == y && x.DType.IsFloat():
		return n.as("IsNaN", nil, x)
	case op == ops.NotEqual:
		return n.as("Not", nil, n.Op(ops.Equal, x, y))
	case op == ops.Equal && withFalse:
		return n.as("Not", nil, x)
	case x.DType == tensor.String && op != ops.Equal:
		graph.Failf("of strings")
	case x.DType == tensor.String:
		n.since(19)
	}
	return n.as(op.Name(), nil, x, y)
}

var roundModes = map[graph.Rounding]string{
	graph.RoundUp: "up", graph.RoundDown: "down", graph.RoundNearest: "nearest",
}

func (n *node) cast(op ops.Cast) []value {
	x := n.in[0]
	a := attrs{"to": op.To}
	switch {
	case op.To.IsInteger() && op.Saturate:
		if op.To.Bits() > 32 {
			graph.Failf("saturating to %v", op.To)
		}
		low, high := ops.Limits(op.To)
		needsDouble := op.To.Bits() > 16 || x.DType == tensor.Float64
		x = n.Cast(x, generic.Pick(needsDouble, tensor.Float64, tensor.Float32))
		aboveLow := n.Op(ops.Less, ops.Like(x, low), x)
		capped := n.Op(ops.Min, x, ops.Like(x, high))
		x = n.Where(aboveLow, capped, ops.Like(x, low))
	case op.To.IsFloat() && graph.IsNarrow(op.To):
		a["saturate"] = op.Saturate
		if op.To == tensor.Float8E8M0 {
			a["round_mode"] = roundModes[op.Rounding]
		}
		if op.Saturate && (op.To == tensor.Float8E4M3FNUZ || op.To == tensor.Float8E5M2FNUZ) {
			n.since(24) // before it, infinities did not saturate
		}
	}
	return n.as("Cast", a, x)
}
