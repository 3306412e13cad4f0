package gpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// indexing pairs the elements of a dense array of dims with some of the data's.
type indexing struct {
	// data and tuple are the strides along dims in the data and in the indices.
	dims, data, tuple []int
	// lengths and strides are those of the data's axes that a tuple of indices is for.
	lengths, strides []int
	ids              bool // a negative index is an error
}

func byElements(axis int, x, indices []int) indexing {
	axis = graph.Axis(axis, len(x))
	data := ops.DenseStrides(x)
	stride := data[axis]
	data[axis] = 0
	return indexing{
		dims: indices, data: data, tuple: ops.DenseStrides(indices), lengths: x[axis : axis+1], strides: []int{stride},
	}
}

func byTuples(batch int, x, indices []int) indexing {
	last := len(indices) - 1
	depth, tuples := indices[last], graph.Size(indices[batch:last])
	return indexing{
		dims: []int{graph.Size(x[:batch]), tuples, graph.Size(x[batch+depth:])},
		data: []int{graph.Size(x[batch:]), 0, 1}, tuple: []int{tuples * depth, depth, 0},
		lengths: x[batch:][:depth], strides: ops.DenseStrides(x)[batch:][:depth],
	}
}

func (l *launch) indices(origin string, by indexing, indices *graph.Array) {
	l.array("indices", indices)
	l.int("depth", len(by.lengths))
	l.ints("lengths", by.lengths, tensor.MaxRank)
	l.ints("strides", by.strides, tensor.MaxRank)
	wraps, message := 1, ops.OutOfRange
	if by.ids {
		wraps, message = 0, ops.UnknownID
	}
	l.int("wraps", wraps)
	l.mayFail(site{origin, message})
}

func newGather(op ops.Gather, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	return gatherKernel(n.Origin, func(x, indices []int) indexing {
		outer, length, inner := ops.Around(x, op.Axis)
		return indexing{
			dims: []int{outer, graph.Size(indices), inner}, data: []int{length * inner, 0, 1}, tuple: []int{0, 1, 0},
			lengths: []int{length}, strides: []int{inner}, ids: op.IDs,
		}
	})
}

func newGatherElements(op ops.GatherElements, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	return gatherKernel(n.Origin, func(x, indices []int) indexing { return byElements(op.Axis, x, indices) })
}

func newGatherND(op ops.GatherND, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	return gatherKernel(n.Origin, func(x, indices []int) indexing { return byTuples(op.Batch, x, indices) })
}

func gatherKernel(origin string, describe func(x, indices []int) indexing) *backend.Kernel {
	return kernel("gather", func(q *queue, c *ops.Call) {
		x, y := c.In[0], c.Out[0]
		by := describe(x.Dims, c.In[1].Dims)
		l := q.begin("gather")
		l.pointer("x", word(x.DType), x, 0)
		l.pointer("y", word(y.DType), y, 0)
		l.loops("rank", "sizes", newNest(by.dims, by.data, by.tuple), "data", "tuple")
		l.indices(origin, by, c.In[1])
		l.each(y.Size())
	})
}

func newScatterElements(op ops.ScatterElements, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	return scatterKernel(n, op.Scattering, func(x, indices []int) (indexing, int) {
		return byElements(op.Axis, x, indices), graph.Axis(op.Axis, len(x))
	})
}

func newScatterND(op ops.ScatterND, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	return scatterKernel(n, op.Scattering, func(x, indices []int) (indexing, int) { return byTuples(0, x, indices), 1 })
}

// maxTurns keeps a launch short, since a display's driver ends one that takes seconds.
const maxTurns = 1 << 16

var combinations = map[ops.Binary]string{
	ops.Add: "Add(x, y)", ops.Mul: "Mul(x, y)", ops.Max: "Max(x, y)", ops.Min: "Min(x, y)",
}

// scatterKernel takes, with the indexing, the one of its axes along which updates may meet.
func scatterKernel(n *graph.Node, how ops.Scattering, describe func(x, indices []int) (indexing, int)) *backend.Kernel {
	origin := n.Origin
	combine := generic.Pick(how.Combine, combinations[how.By], "(y)")
	if combine == "" || !computes(n.Out[0].DType) {
		return nil
	}
	return kernel("scatter", func(q *queue, c *ops.Call) {
		y := c.Out[0]
		c.Copy(ops.BroadcastRegion(y.Dims, y.Dims), y, c.In[0])
		by, axis := describe(y.Dims, c.In[1].Dims)
		update := ops.DenseStrides(by.dims)
		apart := slices.Clone(by.dims)
		apart[axis] = 1
		for first := 0; first < by.dims[axis]; first += maxTurns {
			l := q.begin("scatter")
			l.computeWith(y.DType, y.DType)
			l.define("COMBINE(x, y)", combine)
			l.array("x", c.In[2])
			l.array("y", y)
			l.loops("rank", "sizes", newNest(apart, by.data, by.tuple, update), "data", "tuple", "update")
			l.int("first", first)
			l.int("turns", min(by.dims[axis]-first, maxTurns))
			l.int("nextTuple", by.tuple[axis])
			l.int("nextUpdate", update[axis])
			l.indices(origin, by, c.In[1])
			l.each(graph.Size(apart))
		}
	})
}
