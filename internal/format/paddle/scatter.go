package paddle

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	defineForModels("put_along_axis", "Input Index Value -> Result", putAlongAxis, attr("Axis", 0).required(),
		word("Reduce", "assign", "add", "mul", "multiply", "mean", "amax", "amin"), attr("Include_self", true))
	defineForModels("scatter", "X Ids Updates -> Out", scatterRows, attr("overwrite", true))
	defineForModels("scatter_nd_add", "X Index Updates -> Out", func(n *node) value {
		return n.Op(ops.ScatterND{Scattering: adding}, n.in("X"), n.in("Index"), n.in("Updates"))
	})
	defineForModels("index_add", "X Index AddValue -> Out", indexAdd, attr("axis", 0))
	defineForModels("index_put", "x indices* value -> out", indexPut, attr("accumulate", false))
	defineForModels("bincount", "X Weights? -> Out", binCount, attr("minlength", 0).atLeast(0).computed())
	defineForModels("histogram", "X Weight? -> Out", histogram,
		attr("bins", 100).atLeast(1), attr("min", 0.0), attr("max", 0.0), attr("density", false))
}

var adding = ops.Scattering{Combine: true, By: ops.Add}

var combiners = map[string]ops.Binary{
	"add": ops.Add, "mean": ops.Add, "mul": ops.Mul, "multiply": ops.Mul, "amax": ops.Max, "amin": ops.Min,
}

// identityOf returns the number, with the type of x, by which an operator changes no other.
func (n *node) identityOf(op ops.Binary, x value) value {
	switch op {
	case ops.Add:
		return ops.Like(x, 0)
	case ops.Mul:
		return ops.Like(x, 1)
	}
	extreme := ops.Scalar(tensor.Float64, math.Inf(generic.Pick(op == ops.Max, -1, 1)))
	saturated := ops.Evaluate(ops.Cast{To: x.DType, Saturate: x.DType.IsInteger()},
		[]*graph.Array{extreme.Data}, memory.DefaultBudget())
	return graph.Const(saturated[0])
}

func putAlongAxis(n *node) value {
	x, index := n.in("Input"), n.in("Index")
	shape := n.Shape(index)
	updates := n.corner(n.in("Value"), shape)
	put := func(how ops.Scattering, into, elements value) value {
		op := ops.ScatterElements{Axis: n.int("Axis"), Scattering: how}
		return n.Op(op, into, index, n.Op(ops.Expand{}, elements, shape))
	}
	by, combines := combiners[n.text("Reduce")]
	if !combines {
		return put(ops.Scattering{}, x, updates)
	}
	combined := func(into, elements value) value {
		if !n.flag("Include_self") {
			into = put(ops.Scattering{}, into, n.identityOf(by, x))
		}
		return put(ops.Scattering{Combine: true, By: by}, into, elements)
	}
	y := combined(x, updates)
	if n.text("Reduce") != "mean" {
		return y
	}
	counts := combined(n.filled(x, 1, n.Shape(x)), ops.Like(x, 1))
	if x.DType.IsInteger() { // Paddle rounds down
		y = n.Sub(y, n.Op(ops.Mod, y, counts))
	}
	return n.Div(y, counts)
}

// scatterRows replaces rows: by the last update for each, or else by the sum of them.
func scatterRows(n *node) value {
	x, updates := n.in("X"), n.in("Updates")
	rows := n.Unsqueeze(n.flat(n.in("Ids")), 1)
	if n.in("Ids").Rank() == 0 {
		updates = n.ReshapeTo(updates, ops.Ints(1), n.Dims(x, 1, toEnd))
	}
	updates = n.span(updates, 0, ops.Ints(0), n.Dim(rows, 0))
	if n.flag("overwrite") {
		return n.Op(ops.ScatterND{}, x, rows, updates)
	}
	cleared := n.Op(ops.ScatterND{}, x, rows, n.filled(x, 0, n.Shape(updates)))
	return n.Op(ops.ScatterND{Scattering: adding}, cleared, rows, updates)
}

func indexAdd(n *node) value {
	rank, axis := n.in("X").KnownRank(), n.int("axis")
	x := n.MoveAxis(n.in("X"), rank, axis, 0)
	terms := n.MoveAxis(n.in("AddValue"), rank, axis, 0)
	y := n.Op(ops.ScatterND{Scattering: adding}, x, n.Unsqueeze(n.flat(n.in("Index")), 1), terms)
	return n.MoveAxis(y, rank, 0, axis)
}

// indexPut is NumPy's x[indices] = value. A mask stands for the indices of its true elements.
func indexPut(n *node) value {
	x := n.in("x")
	var indices []value
	for _, index := range n.inputs["indices"] {
		if index.DType != tensor.Bool {
			indices = append(indices, n.ReshapeTo(n.join(index), n.Shape(index)))
			continue
		}
		positions := n.Op(ops.NonZero{}, index)
		for axis := range index.KnownRank() {
			indices = append(indices, n.At(positions, 0, axis))
		}
	}
	if len(indices) == 0 || len(indices) > x.KnownRank() {
		graph.Failf("cannot index %v along %d axes", x.Type, len(indices))
	}
	columns := generic.Map(n.together(indices), func(index value) value { return n.Unsqueeze(index, -1) })
	tuples := n.Concat(-1, columns...)
	shape := n.Concat(0, n.Dims(tuples, 0, -1), n.Dims(x, len(indices), toEnd))
	updates := n.ReshapeTo(n.Op(ops.Expand{}, n.Cast(n.in("value"), x.DType), shape), shape)
	how := generic.Pick(n.flag("accumulate"), adding, ops.Scattering{})
	return n.Op(ops.ScatterND{Scattering: how}, x, tuples, updates)
}

// addIntoBins adds each weight, which may be one for all, into its bin.
func (n *node) addIntoBins(bins, weights, count value) value {
	terms := n.Op(ops.Expand{}, weights, n.Shape(bins))
	return n.Op(ops.ScatterElements{Scattering: adding}, n.filled(weights, 0, count), bins, terms)
}

func binCount(n *node) value {
	x := n.join(n.in("X"))
	x = n.unless(n.below(x, 0), "cannot count a negative number", x)
	count := n.Reduce(ops.Maximum, n.Concat(0, n.plus(x, 1), n.integers("minlength")), 0)
	weights := ops.Int(1)
	if given := n.in("Weights"); given != nil {
		weights = n.Cast(given, generic.Pick(given.DType == tensor.Float32, tensor.Float32, tensor.Float64))
	}
	return n.addIntoBins(x, weights, count)
}

// histogram has the greatest number in its last bin, and leaves out those beyond its range.
func histogram(n *node) value {
	x := n.flat(n.in("X"))
	x = n.Cast(x, generic.Pick(x.DType == tensor.Float32, tensor.Float32, tensor.Float64))
	bins := float64(n.int("bins"))
	low, high := n.histogramRange(x)
	width := n.Sub(high, low)
	isInside := n.Op(ops.And, n.Op(ops.LessOrEqual, low, x), n.Op(ops.LessOrEqual, x, high))
	scaled := n.Div(n.Scale(n.Sub(x, low), bins), width)
	bin := n.Where(isInside, n.Op(ops.Min, scaled, ops.Like(x, bins-1)), ops.Like(x, 0))
	weights := ops.Int(1)
	if given := n.in("Weight"); given != nil {
		weights = n.Cast(n.flat(given), tensor.Float32)
	}
	weights = n.Where(isInside, weights, ops.Like(weights, 0))
	counts := n.addIntoBins(n.Cast(bin, tensor.Int64), weights, n.integers("bins"))
	if !n.flag("density") {
		return counts
	}
	counts = n.Cast(counts, tensor.Float32)
	shares := n.Div(counts, n.Reduce(ops.Sum, counts, 0))
	return n.Div(n.Scale(shares, bins), n.Cast(width, tensor.Float32))
}

// histogramRange is that of x if "min" and "max" are equal. One of no width gains 1 on each side.
func (n *node) histogramRange(x value) (low, high value) {
	least, most := n.float("min"), n.float("max")
	switch {
	case least < most:
		return ops.Like(x, least), ops.Like(x, most)
	case least != most:
		graph.Failf("min %v is not below max %v", least, most)
	}
	x = n.unless(n.isNaN(n.Sub(x, x)), "the range of the numbers is not finite", x)
	low, high = n.Reduce(ops.Minimum, x, 0), n.Reduce(ops.Maximum, x, 0)
	margin := n.Cast(n.Op(ops.Equal, low, high), x.DType)
	return n.Sub(low, margin), n.Add(high, margin)
}
