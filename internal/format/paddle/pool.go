package paddle

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func poolAttrs(axes int) []Attr {
	return append(windowAttrs(axes), perAxis("ksize", axes, 1).atLeast(1, axes).computed().required(),
		attr("global_pooling", false), attr("adaptive", false), attr("ceil_mode", false))
}

func init() {
	kind := []Attr{word("pooling_type", "max", "avg").required(), attr("exclusive", true)}
	define("pool2d", "X -> Out", pool, slices.Concat(poolAttrs(2), kind)...).keepsLoD("X")
	defineForModels("pool3d", "X -> Out", pool, slices.Concat(poolAttrs(3), kind)...).over(3)
	defineForModels("max_pool2d_with_index", "X -> Out Mask", maxPoolWithIndex, poolAttrs(2)...)
	defineForModels("max_pool3d_with_index", "X -> Out Mask", maxPoolWithIndex, poolAttrs(3)...).over(3)
	defineForModels("lp_pool2d", "x -> out", normPool, append(windowAttrs(2),
		ints("kernel_size", 1, 1).atLeast(1, 2).required(), attr("ceil_mode", false), attr("norm_type", 2.0))...)
	for name, axes := range map[string]int{"unpool": 2, "unpool3d": 3} {
		defineForModels(name, "X Indices -> Out", unpool, word("data_format", "NCHW", "NCDHW"),
			ints("output_size").atLeast(-1, axes).computed().required(), perAxis("ksize", axes, 1).atLeast(1, axes),
			perAxis("strides", axes, 1).atLeast(1, axes), perAxis("paddings", axes, 0).atLeast(0, axes)).over(axes)
	}
}

func pool(n *node) value {
	return n.pool(generic.Pick(n.text("pooling_type") == "max", ops.Maximum, ops.Mean))
}

// kernel returns the sides of a window, or those of the result if the pool is adaptive.
func (n *node) kernel() (sides []int, isAdaptive bool) {
	sides = n.fixed("ksize")
	if len(sides) != n.spatial || slices.Min(sides) < 1 {
		graph.Failf("ksize is %v, want %d positive numbers", sides, n.spatial)
	}
	if n.flag("global_pooling") {
		return slices.Repeat([]int{1}, n.spatial), true
	}
	return sides, n.flag("adaptive")
}

func (n *node) pool(fn ops.Reduction) value {
	kernel, isAdaptive := n.kernel()
	if isAdaptive && slices.Max(kernel) == 1 {
		x, axes := n.image("X")
		return n.Reduce(fn, x, axes...)
	}
	return n.channelsLast("X", func(x value) value {
		if isAdaptive {
			return n.adaptivePool(fn, x, kernel)
		}
		op := n.sliding(fn, kernel)
		if fn == ops.Mean && !n.flag("exclusive") {
			return n.inclusiveMean(op, x)
		}
		return n.Op(op, x)
	})
}

// sliding returns the pool of a node whose windows have one size.
func (n *node) sliding(fn ops.Reduction, kernel []int) ops.Pool {
	op := ops.Pool{Window: n.window(), Fn: fn, Kernel: kernel}
	if n.flag("ceil_mode") && op.Padding == ops.Explicit {
		// Unlike Pool's Ceil, Paddle keeps a last window that starts in the padding.
		for axis, stride := range op.Strides {
			op.Pads[n.spatial+axis] += stride - 1
		}
	}
	return op
}

// maxPoolWithIndex finds the positions in nodes of their own, so that a program that
// does not read them keeps the fast kernel.
func maxPoolWithIndex(n *node) []value {
	kernel, isAdaptive := n.kernel()
	positions := n.channelsLast("X", func(x value) value {
		if isAdaptive {
			return n.adaptiveArgMax(x, kernel)
		}
		op := n.sliding(ops.Maximum, kernel)
		op.Indices = true
		return n.Node(op, x)[1]
	})
	return []value{n.pool(ops.Maximum), n.Cast(positions, tensor.Int32)}
}

// normPool is (Σ xᵖ)^(1/p). As in Paddle, it takes no absolute values.
func normPool(n *node) value {
	order, kernel := n.float("norm_type"), n.ints("kernel_size")
	if order == 0 {
		graph.Failf("norm_type is 0")
	}
	n.floats("x")
	return n.channelsLast("x", func(x value) value {
		if math.IsInf(order, 1) {
			return n.Op(n.sliding(ops.Maximum, kernel), x)
		}
		powers := n.Op(ops.Pow, x, ops.Like(x, order))
		sums := n.Op(n.sliding(ops.Sum, kernel), powers)
		return n.Op(ops.Pow, sums, ops.Like(x, 1/order))
	})
}

// unpool puts each number back where a pool found it. A size of -1 is the least that gives such an input.
func unpool(n *node) value {
	x, _ := n.image("X")
	lastStarts := n.Mul(n.plus(n.Dims(x, 2, toEnd), -1), n.integers("strides"))
	least := n.Sub(n.Add(lastStarts, n.integers("ksize")), n.Scale(n.integers("paddings"), 2))
	size := n.integers("output_size")
	size = n.Where(n.equals(size, -1), least, size)
	planes := n.Dims(x, 0, 2)
	area := n.ProductOf(n.Dims(x, 2, toEnd))
	zeros := n.filled(x, 0, planes, n.ProductOf(size))
	targets := n.ReshapeTo(n.in("Indices"), planes, area)
	y := n.Op(ops.ScatterElements{Axis: 2}, zeros, targets, n.ReshapeTo(x, planes, area))
	return n.ReshapeTo(y, planes, size)
}

// inclusiveMean counts the padding, but no more after an axis than there is
// before it. So what counts becomes zeros in the input, and the rest stays padding.
func (n *node) inclusiveMean(op ops.Pool, x value) value {
	if op.Padding != ops.Explicit {
		return n.inclusiveMeanOfSame(op, x)
	}
	before, after := op.Pads[:n.spatial], op.Pads[n.spatial:]
	counted := slices.Clone(op.Pads)
	uncounted := make([]int, len(op.Pads))
	for axis := range n.spatial {
		counted[n.spatial+axis] = min(before[axis], after[axis])
		uncounted[n.spatial+axis] = max(after[axis]-before[axis], 0)
	}
	switch {
	case slices.Max(uncounted) == 0:
		op.CountPadding = true
	case slices.Max(counted) > 0:
		op.Pads = uncounted
		x = n.padSides(x, ops.Ints(counted...))
	}
	return n.Op(op, x)
}

func (n *node) inclusiveMeanOfSame(op ops.Pool, x value) value {
	total := n.samePadding(x, ops.Ints(op.Kernel...))
	half := n.Div(total, ops.Int(2))
	op.Padding = ops.Explicit
	op.Pads = make([]int, 2*n.spatial)
	for axis, side := range op.Kernel { // room for an odd total, where that adds no window
		if side%2 == 0 || side > 1 && op.Strides[axis] > 1 {
			op.Pads[n.spatial+axis] = 1
		}
	}
	return n.Op(op, n.padSides(x, n.Concat(0, half, half)))
}

func (n *node) padSides(x, amounts value) value {
	return n.Op(ops.Pad{}, x, amounts, ops.Like(x, 0), ops.Ints(n.innerAxes()...))
}
