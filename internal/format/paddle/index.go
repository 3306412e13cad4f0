package paddle

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	const bounds = "Input StartsTensor@? EndsTensor@? StartsTensorList@*? EndsTensorList@*?"
	attrs := []Attr{ints("axes").required(), ints("starts"), ints("ends"), ints("decrease_axis"), ints("infer_flags")}
	define("slice", bounds+" -> Out", func(n *node) value {
		axes := graph.Axes(n.ints("axes"), n.in("Input").KnownRank())
		if slices.Contains(axes, 0) {
			n.sequences = nil
		}
		return n.slice(repeat(1, len(n.ints("axes"))))
	}, attrs...).keepsLoD("Input")
	define("strided_slice", bounds+" StridesTensor@? StridesTensorList@*? -> Out", func(n *node) value {
		return n.slice(n.integers("strides", "StridesTensor", "StridesTensorList"))
	}, append(slices.Clip(attrs), ints("strides"))...).keepsLoD("Input")

	define("gather", "X Index Axis@? -> Out", gather, attr("axis", 0)).keepsLoD("X")
	define("gather_nd", "X Index -> Out", func(n *node) value {
		return n.Op(ops.GatherND{}, n.in("X"), n.in("Index"))
	}).keepsLoD("X")
	define("lookup_table_v2", "W Ids -> Out", lookup, attr("padding_idx", -1).atLeast(-1)).keepsLoD("Ids")
	defineForModels("lookup_table", "W Ids -> Out", func(n *node) value {
		n.inputs["Ids"] = []value{n.Squeeze(n.in("Ids"), -1)}
		return lookup(n)
	}, attr("padding_idx", -1).atLeast(-1)).keepsLoD("Ids")
	define("index_select", "X Index -> Out", func(n *node) value {
		return n.Op(ops.Gather{Axis: n.int("dim")}, n.in("X"), n.flat(n.in("Index")))
	}, attr("dim", 0)).keepsLoD("X")
	define("take_along_axis", "Input Index -> Result", func(n *node) value {
		return n.Op(ops.GatherElements{Axis: n.int("Axis")}, n.in("Input"), n.in("Index"))
	}, attr("Axis", 0).required())
	defineForModels("index_sample", "X Index -> Out", func(n *node) value {
		return n.Op(ops.GatherElements{Axis: 1}, n.Ranked(n.in("X"), 2), n.in("Index"))
	})
	defineForModels("multiplex", "X* Ids -> Out", multiplex)
	defineForModels("gather_tree", "Ids Parents -> Out", gatherTree)
	defineForModels("shard_index", "X -> Out", shardIndex, attr("index_num", 1).atLeast(1).required(),
		attr("nshards", 1).atLeast(1).required(), attr("shard_id", 0).atLeast(0).required(), attr("ignore_value", -1))
	define("where_index", "Condition -> Out", func(n *node) value {
		return n.Transpose(n.Op(ops.NonZero{}, n.in("Condition")), 1, 0)
	})
	define("masked_select", "X Mask -> Y", maskedSelect)
	const region = "StartsTensorList@*? EndsTensorList@*? StepsTensorList@*?"
	defineForModels("set_value", "Input ValueTensor? "+region+" -> Out", setValue,
		ints("axes"), ints("starts"), ints("ends"), ints("steps"),
		ints("decrease_axes"), ints("none_axes"), ints("shape"), Attr{Name: "values"},
	).keepsLoD("Input")
}

// bounds returns those of a slice along "axes", of which some are then dropped.
func (n *node) bounds(dropped []int) (starts, ends value) {
	axes := n.ints("axes")
	starts = n.integers("starts", "StartsTensor", "StartsTensorList")
	ends = n.integers("ends", "EndsTensor", "EndsTensorList")
	if known, ok := ends.Ints(); len(dropped) > 0 && (!ok || slices.Contains(known, 0)) {
		// x[i] is the slice from i to i+1, which for -1 must not end at 0.
		last := generic.Map(axes, func(axis int) int { return generic.Pick(slices.Contains(dropped, axis), -1, toEnd) })
		endsAtZero := n.Op(ops.Equal, ends, ops.Int(0))
		startsAtLast := n.Op(ops.Equal, starts, ops.Ints(last...))
		opened := n.Where(startsAtLast, ops.Int(toEnd), ends)
		ends = n.Where(endsAtZero, opened, ends)
	}
	return starts, ends
}

func (n *node) slice(steps value) value {
	dropped := n.ints("decrease_axis")
	starts, ends := n.bounds(dropped)
	y := n.Op(ops.Slice{}, n.in("Input"), starts, ends, n.integers("axes"), steps)
	return n.Squeeze(y, dropped...)
}

// setValue writes to a slice. It narrows the input axis by axis, and then scatters
// each part back into the one before.
func setValue(n *node) value {
	x := n.in("Input")
	given := n.in("ValueTensor")
	dropped := n.ints("decrease_axes")
	if given == nil {
		given = n.listed(x.DType)
	}
	axes := graph.Axes(n.ints("axes"), x.KnownRank())
	steps := n.integers("steps", "StepsTensorList")
	starts, ends := n.bounds(dropped)
	parts := []value{x}
	positions := make([]value, len(axes))
	for i, axis := range axes {
		one := func(list value) value { return n.Slice(list, 0, i, i+1) }
		all := n.UpTo(n.Dim(x, axis))
		positions[i] = n.Op(ops.Slice{}, all, one(starts), one(ends), ops.Ints(0), one(steps))
		parts = append(parts, n.Op(ops.Gather{Axis: axis}, parts[i], positions[i]))
	}
	region := parts[len(axes)]
	seen := n.indexedDims(region, x.Rank(), dropped)
	spread := n.Op(ops.Expand{}, n.Cast(given, x.DType), n.Concat(0, seen...))
	y := n.ReshapeTo(spread, n.Shape(region))
	for i, axis := range slices.Backward(axes) {
		indices := n.Op(ops.Expand{}, n.align(positions[i], axis, x.Rank()), n.Shape(y))
		y = n.Op(ops.ScatterElements{Axis: axis}, parts[i], indices, y)
	}
	return y
}

// indexedDims returns, in pieces, the shape that indexing would give a region:
// without the dropped axes, and with "none_axes".
func (n *node) indexedDims(region value, rank int, dropped []int) []value {
	dims := []value{ops.Ints()}
	for axis := range rank + 1 {
		for _, added := range n.ints("none_axes") {
			if min(added, rank) == axis {
				dims = append(dims, ops.Ints(1))
			}
		}
		if axis < rank && !slices.Contains(dropped, axis) {
			dims = append(dims, n.Dim(region, axis))
		}
	}
	return dims
}

func maskedSelect(n *node) value {
	mask := n.in("Mask")
	x := n.Op(ops.Expand{}, n.in("X"), n.Shape(mask))
	elements := n.flat(x)
	mask = n.Op(ops.Expand{}, mask, n.Shape(x))
	positions := n.Op(ops.NonZero{}, n.flat(mask))
	return n.Op(ops.Gather{}, elements, n.Squeeze(positions, 0))
}

func gather(n *node) value {
	index := n.in("Index")
	if index.KnownRank() > 1 { // a column stands for a list
		if index.Rank() > 2 || index.Dims[1].Differs(graph.Int(1)) {
			graph.Failf("the index is %v, want a number, a list or a column", index.Type)
		}
		index = n.Squeeze(index, 1)
	}
	return n.Op(ops.Gather{Axis: n.axis("axis", "Axis")}, n.in("X"), index)
}

// multiplex takes each row from the input that its id names.
func multiplex(n *node) value {
	candidates := n.Concat(1, generic.Map(n.inputs["X"], func(x value) value { return n.Unsqueeze(x, 1) })...)
	return n.Op(ops.GatherND{Batch: 1}, candidates, n.Reshape(n.in("Ids"), -1, 1))
}

// gatherTree follows each beam of [steps, batch, beams] back from the last step, through its parents.
func gatherTree(n *node) value {
	ids := n.Ranked(n.in("Ids"), 3)
	parents := n.Cast(n.Ranked(n.in("Parents"), 3), tensor.Int64)
	stepBack := func(c *format.Closure, trip, going value, carried []value) []value {
		step := n.Sub(ops.Int(-1), trip)
		ofBeams := func(table value) value {
			return n.Op(ops.GatherElements{Axis: 1}, n.Op(ops.Gather{}, c.Capture(table), step), carried[0])
		}
		return []value{going, ofBeams(parents), ofBeams(ids)}
	}
	beams := n.Op(ops.Expand{}, n.positions(ids, 2), n.Dims(ids, 1, 3))
	backwards := format.Loop(n.Builder, n.Dim(ids, 0), ops.Scalar(tensor.Bool, 1), []value{beams}, stepBack)[1]
	return n.ReshapeTo(n.Reverse(backwards, 0), n.Shape(ids))
}

// shardIndex gives an index its place within one shard, or the ignored value if it is in another.
func shardIndex(n *node) value {
	x, count := n.in("X"), n.int("index_num")
	outside := n.Op(ops.Or, n.below(x, 0), n.Op(ops.LessOrEqual, ops.Like(x, float64(count)), x))
	x = n.unless(outside, fmt.Sprintf("an index is out of range: want 0 to %d", count-1), x)
	size := ops.Like(x, float64((count-1)/n.int("nshards")+1))
	isOwn := n.equals(n.Div(x, size), float64(n.int("shard_id")))
	return n.Where(isOwn, n.Op(ops.Mod, x, size), ops.Like(x, float64(n.int("ignore_value"))))
}

func lookup(n *node) value {
	ids, rows := n.in("Ids"), n.in("W")
	if rows.KnownRank() != 2 {
		graph.Failf("the table is %v, want a matrix", rows.Type)
	}
	y := n.Op(ops.Gather{IDs: true}, rows, ids)
	if padding := n.int("padding_idx"); padding >= 0 {
		isPadding := n.Op(ops.Equal, ids, ops.Like(ids, float64(padding)))
		return n.Where(n.Unsqueeze(isPadding, -1), ops.Like(y, 0), y)
	}
	return y
}
