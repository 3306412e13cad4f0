package paddle

import (
	"math"
	"strconv"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// These operators tell NaN, the infinities and the two zeros from other numbers.

func init() {
	for name, test := range map[string]func(*node, value) value{
		"isnan_v2": (*node).isNaN, "isinf_v2": (*node).isInf, "isfinite_v2": (*node).isFinite,
	} {
		defineForModels(name, "X -> Out", func(n *node) value { return test(n, n.in("X")) }).keepsLoD("X")
	}
	defineForModels("elementwise_fmax", "X Y -> Out", skippingNaN(ops.Max)).keepsLoD("X")
	defineForModels("elementwise_fmin", "X Y -> Out", skippingNaN(ops.Min)).keepsLoD("X")
	defineForModels("copysign", "x y -> out", func(n *node) value { return n.copySign(n.in("x"), n.in("y")) })
	defineForModels("nextafter", "x y -> out", nextAfter)
	tolerances := []Attr{attr("rtol", "1e-5"), attr("atol", "1e-8"), attr("equal_nan", false)}
	defineForModels("isclose", "Input Other Rtol@? Atol@? -> Out", isClose, tolerances...)
	defineForModels("allclose", "Input Other Rtol@? Atol@? -> Out", func(n *node) value {
		return n.Op(ops.Reduce{Fn: ops.Minimum}, isClose(n))
	}, tolerances...)
	defineForModels("equal_all", "X Y -> Out", equalAll)
}

func (n *node) isNaN(x value) value { return n.Op(ops.NotEqual, x, x) }

func (n *node) isInf(x value) value { return n.equals(n.magnitude(x), math.Inf(1)) }

func (n *node) isFinite(x value) value { return n.below(n.magnitude(x), math.Inf(1)) }

// magnitude returns the absolute value of a number of any type, as a float.
func (n *node) magnitude(x value) value {
	return n.Apply(ops.Abs, n.Cast(x, generic.Pick(x.DType.IsFloat(), x.DType, tensor.Float32)))
}

// skippingNaN gives the other input where one is NaN.
func skippingNaN(op ops.Binary) func(*node) value {
	return func(n *node) value {
		x, y := n.in("X"), n.in("Y")
		return n.Op(op, n.Where(n.isNaN(x), y, x), n.Where(n.isNaN(y), x, y))
	}
}

var signedTypes = map[int]tensor.DType{16: tensor.Int16, 32: tensor.Int32, 64: tensor.Int64}

// bits returns the bits of floats as signed integers.
func (n *node) bits(x value) value { return n.Op(ops.BitCast{To: signedTypes[x.DType.Bits()]}, x) }

// hasSign holds for -0 too.
func (n *node) hasSign(x value) value {
	if x.DType.IsFloat() {
		x = n.bits(x)
	}
	return n.below(x, 0)
}

func (n *node) copySign(x, from value) value {
	size := n.Apply(ops.Abs, x)
	return n.Where(n.hasSign(from), n.Apply(ops.Neg, size), size)
}

// nextAfter steps the bits of the magnitude, which are in the order of the numbers.
func nextAfter(n *node) value {
	x, toward := n.floats("x"), n.in("y")
	signed := n.Where(n.equals(x, 0), n.copySign(x, toward), x)
	bits := n.bits(signed)
	grows := n.Op(ops.Xor, n.Op(ops.Less, signed, toward), n.hasSign(signed))
	stepped := n.Where(grows, n.plus(bits, 1), n.plus(bits, -1))
	y := n.Where(n.Op(ops.Equal, x, toward), toward, n.Op(ops.BitCast{To: x.DType}, stepped))
	return n.Where(n.Op(ops.Or, n.isNaN(x), n.isNaN(toward)), ops.Like(x, math.NaN()), y)
}

// tolerance returns a float64 from a slot, or else from an attribute that spells it.
func (n *node) tolerance(name, slot string) value {
	if given := n.in(slot); given != nil {
		return n.Cast(n.Reshape(given), tensor.Float64)
	}
	number, err := strconv.ParseFloat(n.text(name), 64)
	if err != nil {
		graph.Failf("%s is %q, want a number", name, n.text(name))
	}
	return ops.Scalar(tensor.Float64, number)
}

// isClose is |x - y| ≤ atol + rtol·|y|.
func isClose(n *node) value {
	x := n.Cast(n.in("Input"), tensor.Float64)
	y := n.Cast(n.in("Other"), tensor.Float64)
	relative := n.Mul(n.tolerance("rtol", "Rtol"), n.Apply(ops.Abs, y))
	allowed := n.Add(n.tolerance("atol", "Atol"), relative)
	isNear := n.Op(ops.LessOrEqual, n.Apply(ops.Abs, n.Sub(x, y)), allowed)
	agree := n.Op(ops.Or, isNear, n.Op(ops.Equal, x, y))
	if !n.flag("equal_nan") {
		return agree
	}
	return n.Op(ops.Or, agree, n.Op(ops.And, n.isNaN(x), n.isNaN(y)))
}

// equalAll is false for tensors of two shapes, and does not broadcast.
func equalAll(n *node) value {
	x, y := n.in("X"), n.in("Y")
	if x.KnownRank() != y.KnownRank() {
		return ops.Scalar(tensor.Bool, 0)
	}
	allEqual := func(a, b value) value { return n.Op(ops.Reduce{Fn: ops.Minimum}, n.Op(ops.Equal, a, b)) }
	common := n.Op(ops.Min, n.Shape(x), n.Shape(y))
	sameElements := allEqual(n.corner(x, common), n.corner(y, common))
	return n.Op(ops.And, allEqual(n.Shape(x), n.Shape(y)), sameElements)
}

// corner returns the part of x that starts at its first element and has some shape.
func (n *node) corner(x, shape value) value {
	rank := x.KnownRank()
	return n.Op(ops.Slice{}, x, repeat(0, rank), shape, ops.Ints(ops.Sequence(rank)...), repeat(1, rank))
}
