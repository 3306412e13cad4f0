package paddle

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/formula"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// These operators sort their input, or search one that is sorted.

func init() {
	axis, keep := attr("axis", -1), attr("keepdim", false)
	defineForModels("kthvalue", "X -> Out Indices", kthValue, attr("k", 1).atLeast(1), axis, keep)
	defineForModels("mode", "X -> Out Indices", mode, axis, keep)
	middle := []Attr{ints("axis"), attr("keepdim", true), word("mode", "avg", "min")}
	defineForModels("median", "x -> out medians", func(n *node) []value {
		return n.median(n.in("x"), false)
	}, middle...)
	defineForModels("nanmedian", "X -> Out MedianIndex", func(n *node) []value {
		return n.median(n.in("X"), true)
	}, middle...)
	defineForModels("searchsorted", "SortedSequence Values -> Out", searchSorted,
		attr("out_int32", false), attr("right", false))
	axes, indexType := ints("axis").atLeast(-tensor.MaxRank, 0, 1), elementType("dtype", 3)
	defineForModels("unique", "X -> Out Indices? Index? Counts?", unique, axes, indexType, attr("is_sorted", false))
	defineForModels("unique_consecutive", "X -> Out Index? Counts?", uniqueConsecutive, axes, indexType)
}

// sort returns the elements along an axis from the least on, with NaN last, and where each was.
func (n *node) sort(x value, axis int) (sorted, order value) {
	results := n.Node(ops.TopK{Axis: axis, Least: true}, x, n.Dim(x, axis))
	return results[0], results[1]
}

// pick takes one element along an axis, at indices that have that axis with length 1.
func (n *node) pick(x, indices value, axis int, keep bool) value {
	y := n.Op(ops.GatherElements{Axis: axis}, x, indices)
	if keep {
		return y
	}
	return n.Squeeze(y, axis)
}

func kthValue(n *node) []value {
	x, axis := n.in("X"), n.int("axis")
	results := n.alongAxis(ops.TopK{Axis: axis, Least: true}, x, n.integers("k"))
	if x.Rank() == 0 {
		return results
	}
	return generic.Map(results, func(least value) value {
		last := n.Slice(least, axis, -1, toEnd)
		return generic.Pick(n.flag("keepdim"), last, n.Squeeze(last, axis))
	})
}

// mode gives the least of the most frequent elements, and the last place where it is.
func mode(n *node) []value {
	axis, keep := n.int("axis"), n.flag("keepdim")
	sorted, order := n.sort(n.in("X"), axis)
	positions := n.positions(sorted, axis)
	before := n.Op(ops.Max, n.plus(n.flat(positions), -1), ops.Int(0))
	startsRun := n.Op(ops.NotEqual, sorted, n.Op(ops.Gather{Axis: axis}, sorted, before))
	intoRun := n.Sub(positions, n.lastWhere(startsRun, axis))
	endOfLongest := n.Op(ops.ArgMax{Axis: axis, Keep: true}, intoRun)
	return []value{n.pick(sorted, endOfLongest, axis, keep), n.pick(order, endOfLongest, axis, keep)}
}

// median gives the lower of the two middle elements and its index, or their mean and both indices.
// Unless it skips NaN, the first NaN stands for both.
func (n *node) median(x value, skipsNaN bool) []value {
	axes := graph.Axes(n.ints("axis"), x.KnownRank())
	if len(axes) == 0 {
		axes = ops.Sequence(x.Rank())
	}
	rows := n.axesLast(x, axes...)
	kept := x.Rank() - len(axes)
	length := n.ProductOf(n.Dims(rows, kept, toEnd))
	rows = n.ReshapeTo(rows, n.Dims(rows, 0, kept), length)
	sorted, order := n.sort(rows, -1)
	numbers := n.Reduce(ops.Sum, n.Cast(n.Op(ops.Equal, rows, rows), tensor.Int64), -1)
	lower := n.Div(n.plus(numbers, -1), ops.Int(2))
	upper := n.Div(numbers, ops.Int(2))
	if skipsNaN {
		order = n.Where(n.equals(numbers, 0), ops.Int(-1), order)
	} else {
		hasNaN := n.Op(ops.Less, numbers, length)
		lower = n.Where(hasNaN, numbers, lower)
		upper = n.Where(hasNaN, numbers, upper)
	}
	middle := func(list, at value) value {
		y := n.pick(list, at, -1, false)
		return generic.Pick(n.flag("keepdim"), n.Unsqueeze(y, axes...), y)
	}
	if n.text("mode") == "min" {
		return []value{middle(sorted, lower), middle(order, lower)}
	}
	sorted = n.Cast(sorted, generic.Pick(x.DType.IsFloat(), x.DType, tensor.Float32))
	mean := n.Scale(n.Add(middle(sorted, lower), middle(sorted, upper)), 0.5)
	indices := n.Concat(-1, n.Unsqueeze(middle(order, lower), -1), n.Unsqueeze(middle(order, upper), -1))
	return []value{mean, indices}
}

func searchSorted(n *node) value {
	sorted, sought := n.in("SortedSequence"), n.in("Values")
	if sorted.DType != sought.DType {
		sorted, sought = n.Cast(sorted, tensor.Float64), n.Cast(sought, tensor.Float64)
	}
	points := n.insertionPoints(sorted, sought, generic.Pick(n.flag("right"), ops.LessOrEqual, ops.Less))
	points = n.Where(n.isFinite(sought), points, n.Reshape(n.Dim(sorted, -1))) // as in Paddle, -∞ too
	return n.Cast(points, generic.Pick(n.flag("out_int32"), tensor.Int32, tensor.Int64))
}

// insertionPoints counts, by binary search, the elements along the last axis of sorted that precede
// each sought one. A list serves all of those, and otherwise the two have their rows in common.
func (n *node) insertionPoints(sorted, sought value, precedes ops.Compare) value {
	var read graph.Op = ops.GatherElements{Axis: -1}
	if sorted.KnownRank() == 1 {
		read = ops.Gather{}
	}
	// Each answer is from its low to low + open, and each trip halves open.
	halve := func(c *format.Closure, _, _ value, carried []value) []value {
		low, open := carried[0], carried[1]
		rest := n.Div(open, ops.Int(2))
		raised := n.Add(low, n.Sub(open, rest))
		probed := n.Op(read, c.Capture(sorted), n.plus(raised, -1))
		next := n.Where(n.Op(precedes, probed, c.Capture(sought)), raised, low)
		return []value{n.Op(ops.Less, ops.Int(0), rest), next, rest}
	}
	length := n.Reshape(n.Dim(sorted, -1))
	zeros := n.filled(length, 0, n.Shape(sought))
	going := n.Op(ops.Less, ops.Int(0), length)
	points := format.Loop(n.Builder, length, going, []value{zeros, length}, halve)[0]
	return n.ReshapeTo(points, n.Shape(sought))
}

// slicesToGroup returns the input and its axis. With no axis, it is taken as a list.
func (n *node) slicesToGroup() (x value, axis int) {
	if axes := n.ints("axis"); len(axes) > 0 {
		return n.in("X"), axes[0]
	}
	return n.flat(n.in("X")), 0
}

// groupResults returns a slice for each group, and then some lists in the type for indices.
func (n *node) groupResults(g formula.Groups, lists ...value) []value {
	x, axis := n.slicesToGroup()
	results := []value{n.Op(ops.Gather{Axis: axis}, x, g.Firsts)}
	for _, list := range lists {
		results = append(results, n.Cast(list, n.dtype("dtype", tensor.Int64)))
	}
	return results
}

func unique(n *node) []value {
	x, axis := n.slicesToGroup()
	g := formula.Unique(n.Builder, x, axis, n.flag("is_sorted"))
	return n.groupResults(g, g.Firsts, g.Inverse, g.Counts)
}

func uniqueConsecutive(n *node) []value {
	x, axis := n.slicesToGroup()
	g := formula.Runs(n.Builder, x, axis)
	return n.groupResults(g, g.Inverse, g.Counts)
}
