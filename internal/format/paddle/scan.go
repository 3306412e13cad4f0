package paddle

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/formula"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	exclusive, reverse := attr("exclusive", false), attr("reverse", false)
	defineForModels("cumprod", "X -> Out", cumProd, attr("dim", 0).required(), exclusive, reverse)
	defineForModels("logcumsumexp", "X -> Out", logCumSumExp,
		attr("axis", -1), attr("flatten", false), exclusive, reverse)
	for name, op := range map[string]ops.Binary{"cummax": ops.Max, "cummin": ops.Min} {
		defineForModels(name, "x -> out indices", func(n *node) []value { return n.cumExtreme(op) },
			attr("axis", -1), elementType("dtype", 3))
	}
}

// scan takes a scalar as a list of one.
func (n *node) scan(s formula.Scan, x value, axis int) value {
	list := generic.Pick(x.KnownRank() == 0, n.flat(x), x)
	y := s.Along(n.Builder, list, ops.Ints(graph.Axis(axis, list.Rank())))
	return n.ReshapeTo(y, n.Shape(x))
}

// scanOf returns the scan that combines elements like those of x by an operator.
func (n *node) scanOf(op ops.Binary, x value) formula.Scan {
	combine := func(b *ops.Builder, x, y value) value { return b.Op(op, x, y) }
	return formula.Scan{Combine: combine, Identity: n.identityOf(op, x)}
}

func cumProd(n *node) value {
	return n.widened(n.in("X"), func(x value) value {
		s := n.scanOf(ops.Mul, x)
		s.Exclusive, s.Reverse = n.flag("exclusive"), n.flag("reverse")
		return n.scan(s, x, n.int("dim"))
	})
}

func logCumSumExp(n *node) value {
	x := n.floats("X")
	if n.flag("flatten") {
		x = n.flat(x)
	}
	return n.widened(x, func(x value) value {
		s := formula.Scan{
			Combine: logAddExp, Identity: ops.Like(x, math.Inf(-1)),
			Exclusive: n.flag("exclusive"), Reverse: n.flag("reverse"),
		}
		return n.scan(s, x, n.int("axis"))
	})
}

// logAddExp is max + softplus(min - max).
func logAddExp(b *ops.Builder, x, y value) value {
	greater := b.Op(ops.Max, x, y)
	gap := b.Sub(b.Op(ops.Min, x, y), greater)
	gap = b.Where(b.Op(ops.Equal, x, y), ops.Like(x, 0), gap) // for equal infinities
	return b.Add(greater, b.Apply(ops.Softplus, gap))
}

// cumExtreme gives running maxima or minima, and where each was last met. NaN beats all numbers.
func (n *node) cumExtreme(op ops.Binary) []value {
	given, axis := n.in("x"), n.int("axis")
	x := generic.Pick(given.KnownRank() == 0, n.flat(given), given)
	extremes := n.scan(n.scanOf(op, x), x, axis)
	isRecord := n.Op(ops.Or, n.Op(ops.Equal, x, extremes), n.isNaN(x))
	indices := n.Cast(n.lastWhere(isRecord, axis), n.dtype("dtype", tensor.Int64))
	return []value{n.ReshapeTo(extremes, n.Shape(given)), n.ReshapeTo(indices, n.Shape(given))}
}

// lastWhere returns the latest position so far along an axis at which a truth holds, or else 0.
func (n *node) lastWhere(holds value, axis int) value {
	marked := n.Where(holds, n.positions(holds, axis), ops.Int(0))
	return n.scan(n.scanOf(ops.Max, marked), marked, axis)
}
