package paddle

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	define("pool2d", "X -> Out", pool, slices.Concat(windowAttrs, []Attr{
		word("pooling_type", "max", "avg").required(), ints("ksize", 1, 1).atLeast(1, 2).computed().required(),
		attr("global_pooling", false), attr("adaptive", false), attr("ceil_mode", false), attr("exclusive", true),
	})...).keepsLoD("X")
	defineForModels("max_pool2d_with_index", "X -> Out Mask~", maxPool, slices.Concat(windowAttrs, []Attr{
		ints("ksize").required(), attr("global_pooling", false), attr("adaptive", false), attr("ceil_mode", false),
	})...)
}

func maxPool(n *node) value {
	n.attrs["pooling_type"] = "max"
	return pool(n)
}

func pool(n *node) value {
	fn := generic.Pick(n.text("pooling_type") == "max", ops.Maximum, ops.Mean)
	kernel := n.fixed("ksize")
	if len(kernel) != 2 || slices.Min(kernel) < 1 {
		graph.Failf("ksize is %v, want two positive numbers", kernel)
	}
	if n.flag("global_pooling") || n.flag("adaptive") && slices.Max(kernel) == 1 {
		x, axes := n.image("X")
		return n.Reduce(fn, x, axes...)
	}
	return n.channelsLast("X", func(x value) value {
		if n.flag("adaptive") {
			return n.adaptivePool(fn, x, kernel)
		}
		op := ops.Pool{Window: n.window(), Fn: fn, Kernel: kernel}
		if n.flag("ceil_mode") && op.Padding == ops.Explicit {
			// Unlike Pool's Ceil, Paddle keeps a last window that starts in the padding.
			for axis, stride := range op.Strides {
				op.Pads[2+axis] += stride - 1
			}
		}
		if fn == ops.Mean && !n.flag("exclusive") {
			return n.inclusiveMean(op, x)
		}
		return n.Op(op, x)
	})
}

// inclusiveMean counts the padding, but no more after an axis than there is
// before it. So what counts becomes zeros in the input, and the rest stays padding.
func (n *node) inclusiveMean(op ops.Pool, x value) value {
	var counted value
	switch p := op.Pads; {
	case op.Padding != ops.Explicit:
		total := n.samePadding(x, ops.Ints(op.Kernel...))
		half := n.Div(total, ops.Int(2))
		counted = n.Concat(0, half, half)
		op.Padding = ops.Explicit
		op.Pads = make([]int, 4)
		for axis, side := range op.Kernel { // room for an odd total, where that adds no window
			if side%2 == 0 || side > 1 && op.Strides[axis] > 1 {
				op.Pads[2+axis] = 1
			}
		}
	case p[2] <= p[0] && p[3] <= p[1]:
		op.CountPadding = true
		return n.Op(op, x)
	case p[0] == 0 && p[1] == 0:
		return n.Op(op, x)
	default:
		bottom, right := min(p[0], p[2]), min(p[1], p[3])
		counted = ops.Ints(p[0], p[1], bottom, right)
		op.Pads = []int{0, 0, p[2] - bottom, p[3] - right}
	}
	padded := n.Op(ops.Pad{}, x, counted, ops.Like(x, 0), ops.Ints(1, 2))
	return n.Op(op, padded)
}

func (n *node) adaptivePool(fn ops.Reduction, x value, size []int) value {
	if sides, ok := graph.Numbers(x.Dims[1:3]); ok && sides[0]%size[0] == 0 && sides[1]%size[1] == 0 {
		kernel := []int{sides[0] / size[0], sides[1] / size[1]}
		return n.Op(ops.Pool{Window: ops.Window{Strides: kernel}, Fn: fn, Kernel: kernel}, x)
	}
	return n.poolAxis(fn, n.poolAxis(fn, x, 1, size[0]), 2, size[1])
}

// poolAxis folds an axis into count windows, of which window i runs from
// ⌊i·length/count⌋ up to ⌈(i+1)·length/count⌉. It gathers each at one width, by
// repeating its last element.
func (n *node) poolAxis(fn ops.Reduction, x value, axis, count int) value {
	length, windows := n.Dim(x, axis), ops.Int(count)
	scaled := n.Mul(n.Unsqueeze(n.UpTo(windows), 1), length)
	first := n.Div(scaled, windows)
	nextScaled := n.Add(scaled, length)
	last := n.Div(n.Sub(nextScaled, ops.Int(1)), windows)
	widest := n.Add(n.Div(length, windows), ops.Int(2))
	taps := n.Add(first, n.UpTo(widest))
	gathered := n.Op(ops.Gather{Axis: axis}, x, n.Op(ops.Min, taps, last))
	if fn == ops.Maximum {
		return n.Op(ops.Reduce{Fn: fn}, gathered, ops.Ints(axis+1))
	}
	isInside := n.align(n.Op(ops.LessOrEqual, taps, last), axis, 5)
	inside := n.Where(isInside, gathered, ops.Like(x, 0))
	widths := n.Cast(n.Add(n.Sub(last, first), ops.Int(1)), x.DType)
	sums := n.Op(ops.Reduce{Fn: ops.Sum}, inside, ops.Ints(axis+1))
	return n.Div(sums, n.align(widths, axis, 4))
}
