package onnx

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("",
		define("Gather", 1, gather),
		define("GatherElements", 11, gatherElements),
		define("GatherND", 11, func(n *node) value { return n.apply(ops.GatherND{Batch: n.int("batch_dims", 0)}, 2) }),
		define("Scatter", 9, scatterElements).until(10),
		define("ScatterElements", 11, scatterElements),
		define("ScatterND", 11, func(n *node) value { return n.apply(ops.ScatterND{Scattering: scattering(n)}, 3) }),
		define("TensorScatter", 24, tensorScatter),
		define("NonZero", 9, direct(ops.NonZero{}, 1)),
		define("Compress", 9, compress),
		define("OneHot", 9, oneHot),
		define("Trilu", 14, trilu),
		define("ReverseSequence", 10, reverseSequence),
	)
}

var scatterings = map[string]ops.Scattering{
	"none": {},
	"add":  {Combine: true, By: ops.Add}, "mul": {Combine: true, By: ops.Mul},
	"max": {Combine: true, By: ops.Max}, "min": {Combine: true, By: ops.Min},
}

func scattering(n *node) ops.Scattering { return choice(n, "reduction", "none", scatterings) }

func gatherElements(n *node) value { return n.apply(ops.GatherElements{Axis: n.int("axis", 0)}, 2) }

func scatterElements(n *node) value {
	return n.apply(ops.ScatterElements{Axis: n.int("axis", 0), Scattering: scattering(n)}, 3)
}

func tensorScatter(n *node) value {
	cache := n.in(0)
	update := n.in(1)
	axis := n.int("axis", -2)
	positions := n.positions(update, axis)
	if starts := n.optional(2); starts != nil {
		positions = n.Add(positions, n.along(starts, update, 0))
	}
	if choice(n, "mode", "linear", map[string]bool{"linear": false, "circular": true}) {
		positions = n.Op(ops.Mod, positions, n.Dim(cache, axis))
	}
	positions = n.expand(positions, n.Shape(update))
	return n.Op(ops.ScatterElements{Axis: axis}, cache, positions, update)
}

func compress(n *node) value {
	x := n.in(0)
	if !n.has("axis") {
		x = n.list(x)
	}
	axis := n.int("axis", 0)
	condition := n.Ranked(n.in(1), 1)
	kept := n.list(n.Op(ops.NonZero{}, condition))
	return n.Op(ops.Gather{Axis: axis}, x, kept)
}

func oneHot(n *node) value {
	axis := n.int("axis", -1)
	depth := n.scalar(n.int64s(n.in(1)))
	values := n.in(2)
	indices := n.Unsqueeze(n.int64s(n.in(0)), axis)
	if n.opset >= 11 {
		negative := n.Op(ops.Less, indices, ops.Int(0))
		indices = n.Where(negative, n.Add(indices, depth), indices)
	}
	classes := n.along(n.UpTo(depth), indices, axis)
	hot := n.Op(ops.Equal, indices, classes)
	return n.Where(hot, n.At(values, 0, 1), n.At(values, 0, 0))
}

// diagonals returns column - row for the matrices in x.
func (n *node) diagonals(x value) value { return n.Sub(n.positions(x, -1), n.positions(x, -2)) }

func trilu(n *node) value {
	return n.Triangle(n.in(0), n.scalar(n.inOr(1, ops.Int(0))), n.int("upper", 1) != 0)
}

func reverseSequence(n *node) value {
	x := n.in(0)
	batch := n.int("batch_axis", 1)
	time := n.int("time_axis", 0)
	if batch != 0 && batch != 1 || time != 1-batch {
		graph.Failf("batch_axis is %d and time_axis is %d, want 0 and 1 in either order", batch, time)
	}
	steps := n.positions(x, time)
	lengths := n.along(n.int64s(n.in(1)), x, batch)
	within := n.Op(ops.Less, steps, lengths)
	last := n.Sub(lengths, ops.Int(1))
	sources := n.Where(within, n.Sub(last, steps), steps)
	return n.Op(ops.GatherElements{Axis: time}, x, n.expand(sources, n.Shape(x)))
}

// gather counts negative indices from the end, unless they are ids.
func gather(n *node) value {
	table := n.in(0)
	indices := n.in(1)
	axis := n.int("axis", 0)
	if axis != 0 || table.Rank() < 1 {
		return n.Op(ops.Gather{Axis: axis}, table, indices)
	}
	if ids := guardedIDs(indices, table.Dims[0]); ids != nil {
		return n.Op(ops.Gather{IDs: true}, table, ids)
	}
	return n.Op(ops.Gather{IDs: table.Constant != nil && areTokenIDs(indices)}, table, indices)
}

// guardedIDs returns x of Where(x < 0, x - rows, x), which is how ONNX spells ids that
// must not be negative. For any other value it returns nil.
func guardedIDs(indices value, rows graph.Dim) value {
	if _, chooses := graph.Producer[ops.Where](indices); !chooses {
		return nil
	}
	negative := indices.Node.In[0]
	moved := indices.Node.In[1]
	x := indices.Node.In[2]
	is := func(v value, op graph.Op, right graph.Dim) bool {
		if v.Node == nil || v.Node.Op != op || v.Node.In[0] != x || v.Node.In[1].Rank() != 0 {
			return false
		}
		contents, known := v.Node.In[1].Contents()
		return known && contents[0].Equal(right)
	}
	if is(negative, ops.Less, graph.Int(0)) && is(moved, ops.Sub, rows) {
		return x
	}
	return nil
}

// areTokenIDs reports whether a value is the input that transformers' exports take tokens in,
// perhaps reshaped. PyTorch refuses a negative one, and its exporter loses that check.
func areTokenIDs(v value) bool {
	for v.Node != nil {
		switch v.Node.Op.(type) {
		case ops.Relabeling, ops.Cast:
			v = v.Node.In[0]
		default:
			return false
		}
	}
	return v.Constant == nil && (v.Name == "input_ids" || v.Name == "token_type_ids")
}
