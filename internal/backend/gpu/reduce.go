package gpu

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// folding defines COMBINE, and IDENTITY, which is the result for no elements.
func (l *launch) folding(fn ops.Reduction, dtype tensor.DType) {
	lowest, highest := "-INFINITY", "INFINITY"
	switch top := ^uint64(0) >> (64 - dtype.Bits()); {
	case dtype.IsUnsigned() || dtype == tensor.Bool:
		lowest = "0"
		highest = fmt.Sprintf("(u64)%#x", top)
	case dtype.IsInteger():
		lowest = fmt.Sprintf("~(i64)%#x", top>>1)
		highest = fmt.Sprintf("(i64)%#x", top>>1)
	}
	how := [...][2]string{
		ops.Sum: {"Add", "0"}, ops.Mean: {"Add", "0"}, ops.Product: {"Mul", "1"},
		ops.Maximum: {"Max", lowest}, ops.Minimum: {"Min", highest},
	}[fn]
	l.define("COMBINE", how[0])
	l.define("IDENTITY", how[1])
}

// slab is the most elements that one group folds. Longer rows take further passes,
// which keeps all of the device busy, and rounding errors small.
const slab = 4096

// reduce gives each element of y, which kept finds in x, the fold over a second nest.
func reduce(q *queue, fn ops.Reduction, x, y *graph.Array, kept, folded nest) {
	results, length := y.Size(), graph.Size(folded.sizes)
	pass := func(from, to *graph.Array, divisor int) {
		total := graph.Size(folded.sizes)
		l := q.begin("reduce")
		l.computeWith(from.DType, to.DType)
		l.folding(fn, x.DType)
		l.array("x", from)
		l.array("y", to)
		l.loops("rank", "sizes", kept, "from")
		l.loops("foldedRank", "foldedSizes", folded, "foldedFrom")
		l.int("results", results)
		l.int("total", total)
		l.int("divisor", divisor)
		l.rows(to.Size(), min(total, slab), len(kept.sizes) > 0 && kept.strides[0][0] == 1)
	}
	from := x
	for left := length; left > slab; {
		left = generic.CeilDiv(left, slab)
		partial := q.scratch(widest[elements[x.DType].wide], left, results)
		pass(from, partial, 1)
		from = partial
		kept = newNest([]int{results}, []int{1})
		folded = newNest([]int{left}, []int{results})
	}
	if fn != ops.Mean || length == 0 && !x.DType.IsFloat() {
		length = 1
	}
	pass(from, y, length)
}

func newReduce(op ops.Reduce, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if !computes(n.In[0].DType) {
		return nil
	}
	k := kernel("reduce", func(q *queue, c *ops.Call) {
		x := ops.ViewOf(c.In[0])
		axes, _ := op.Axes(&c.Rule)
		kept := slices.Clone(x.Dims)
		folded := slices.Repeat([]int{1}, len(x.Dims))
		for _, axis := range axes {
			kept[axis], folded[axis] = 1, x.Dims[axis]
		}
		reduce(q, op.Fn, c.In[0], c.Out[0], newNest(kept, x.Strides), newNest(folded, x.Strides))
	}, 1)
	k.Reads = []ops.Access{ops.Strided}
	return k
}

func newArgMax(op ops.ArgMax, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if !computes(n.In[0].DType) {
		return nil
	}
	return kernel("arg max", func(q *queue, c *ops.Call) {
		outer, length, inner := ops.Around(c.In[0].Dims, op.Axis)
		l := q.begin("argmax")
		l.computeWith(c.In[0].DType, c.In[0].DType)
		l.array("x", c.In[0])
		l.array("y", c.Out[0])
		l.int("inner", inner)
		l.flag("least", op.Least)
		l.flag("last", op.Last)
		l.rows(outer*inner, length, inner > 1)
	})
}

func newCumSum(op ops.CumSum, n *graph.Node, _ *backend.Setup) *backend.Kernel {
	if !computes(n.In[0].DType) {
		return nil
	}
	return kernel("running sum", func(q *queue, c *ops.Call) {
		outer, length, inner := ops.Around(c.In[0].Dims, int(graph.Values[int64](c.In[1])[0]))
		l := q.begin("cumsum")
		l.computeWith(c.In[0].DType, c.In[0].DType)
		l.array("x", c.In[0])
		l.array("y", c.Out[0])
		l.int("length", length)
		l.int("inner", inner)
		l.flag("exclusive", op.Exclusive)
		l.flag("reverse", op.Reverse)
		l.each(outer * inner)
	}, 1)
}
