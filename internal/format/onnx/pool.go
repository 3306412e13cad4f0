package onnx

import (
	"slices"

	"github.com/skiff/skiff/internal/format/formula"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("MaxPool", 1, maxPool),
		define("AveragePool", 1, func(n *node) value { return n.channelsFirst(n.pool(ops.Mean, n.in(0))[0]) }),
		define("LpPool", 2, func(n *node) value {
			return n.lp(n.in(0), func(x value) value { return n.channelsFirst(n.pool(ops.Sum, x)[0]) })
		}),
		define("GlobalMaxPool", 1, func(n *node) value { return n.poolAll(ops.Maximum, n.in(0)) }),
		define("GlobalAveragePool", 1, func(n *node) value { return n.poolAll(ops.Mean, n.in(0)) }),
		define("GlobalLpPool", 2, func(n *node) value {
			return n.lp(n.in(0), func(x value) value { return n.poolAll(ops.Sum, x) })
		}),
		define("MaxUnpool", 9, maxUnpool),
		define("Col2Im", 18, col2Im),
	)
}

// pool pools x, and leaves the channels of the results last.
func (n *node) pool(fn ops.Reduction, x value) []value {
	op := ops.Pool{
		Window:       n.window(),
		Fn:           fn,
		Kernel:       n.need("kernel_shape").ints("kernel_shape"),
		Ceil:         n.flag("ceil_mode"),
		CountPadding: n.flag("count_include_pad"),
		Indices:      fn == ops.Maximum && n.wants(1),
	}
	return n.Node(op, n.channelsLast(x, len(op.Kernel)+2))
}

func (n *node) poolAll(fn ops.Reduction, x value) value {
	return n.Op(ops.Reduce{Fn: fn, Keep: true}, x, n.axesFrom(x, 2))
}

func maxPool(n *node) []value {
	x := n.in(0)
	outputs := n.pool(ops.Maximum, x)
	for i := range outputs {
		outputs[i] = n.channelsFirst(outputs[i])
	}
	if len(outputs) == 1 {
		return outputs
	}
	pixels := outputs[1]
	if n.flag("storage_order") { // column-major
		rest := pixels
		pixels = ops.Int(0)
		for axis := rest.Rank() - 1; axis >= 2; axis-- {
			side := n.Dim(x, axis)
			pixels = n.Add(n.Mul(pixels, side), n.Op(ops.Mod, rest, side))
			rest = n.Div(rest, side)
		}
	}
	// ONNX counts on through the channels and the batch.
	firstPlanes := n.Mul(n.positions(pixels, 0), n.Dim(x, 1))
	planes := n.Add(firstPlanes, n.positions(pixels, 1))
	planeSize := n.ProductOf(n.Dims(x, 2, toEnd))
	indices := n.Add(n.Mul(planes, planeSize), pixels)
	return []value{outputs[0], indices}
}

// perAxis returns an attribute that has so many numbers, each at least least,
// which is also their default.
func (n *node) perAxis(name string, count, least int) []int {
	list := n.ints(name)
	if list == nil {
		return slices.Repeat([]int{least}, count)
	}
	if len(list) != count || slices.Min(list) < least {
		graph.Failf("attribute %q is %v, want %d numbers of at least %d", name, list, count, least)
	}
	return list
}

func maxUnpool(n *node) value {
	x := n.in(0)
	kernel := n.need("kernel_shape").ints("kernel_shape")
	axes := len(kernel)
	pads := n.perAxis("pads", 2*axes, 0)
	strides := ops.Ints(n.perAxis("strides", axes, 1)...)
	windows := n.Dims(n.Ranked(x, axes+2), 2, toEnd)
	lastStarts := n.Mul(n.Sub(windows, ops.Int(1)), strides)
	sides := n.Add(lastStarts, ops.Ints(kernel...))
	planes := n.Dims(x, 0, 2)
	padding := n.Add(ops.Ints(pads[:axes]...), ops.Ints(pads[axes:]...))
	dims := n.Concat(0, planes, n.Sub(sides, padding))
	zeros := n.expand(ops.Zero(x.DType), n.ProductOf(dims))
	flat := n.Op(ops.ScatterElements{}, zeros, n.list(n.in(1)), n.list(x))
	y := n.ReshapeTo(flat, dims)
	if wanted := n.optional(2); wanted != nil {
		before := ops.Ints(make([]int, axes+2)...)
		after := n.Sub(wanted, dims)
		return n.Op(ops.Pad{}, y, n.Concat(0, before, after), ops.Zero(x.DType))
	}
	return y
}

func col2Im(n *node) value {
	axes := lengthOf(n.in(1), tensor.MaxRank)
	window := ops.Window{
		Pads:      n.perAxis("pads", 2*axes, 0),
		Strides:   n.perAxis("strides", axes, 1),
		Dilations: n.perAxis("dilations", axes, 1),
	}
	return formula.Col2Im(&n.Builder, n.in(0), n.in(1), n.in(2), window)
}
