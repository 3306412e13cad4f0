package onnx

import (
	"slices"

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
		Window: n.window(), Fn: fn, Kernel: n.need("kernel_shape").ints("kernel_shape"),
		Ceil: n.flag("ceil_mode"), CountPadding: n.flag("count_include_pad"), Indices: fn == ops.Maximum && n.wants(1),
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
	planes := n.Add(n.Mul(n.positions(pixels, 0), n.Dim(x, 1)), n.positions(pixels, 1))
	return []value{outputs[0], n.Add(n.Mul(planes, n.ProductOf(n.Dims(x, 2, toEnd))), pixels)}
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
	sides := n.Add(n.Mul(n.Sub(n.Dims(n.Ranked(x, axes+2), 2, toEnd), ops.Int(1)), strides), ops.Ints(kernel...))
	dims := n.Concat(0, n.Dims(x, 0, 2), n.Sub(sides, n.Add(ops.Ints(pads[:axes]...), ops.Ints(pads[axes:]...))))
	y := n.ReshapeTo(n.Op(ops.ScatterElements{}, n.expand(zero(x.DType), n.ProductOf(dims)), n.list(n.in(1)), n.list(x)), dims)
	if wanted := n.optional(2); wanted != nil {
		return n.Op(ops.Pad{}, y, n.Concat(0, ops.Ints(make([]int, axes+2)...), n.Sub(wanted, dims)), zero(x.DType))
	}
	return y
}

// col2Im adds each column into a padded image, and then crops that.
func col2Im(n *node) value {
	x := n.Ranked(n.in(0), 3)
	image := n.in(1)
	block := n.in(2)
	axes := lengthOf(image, tensor.MaxRank)
	pads := n.perAxis("pads", 2*axes, 0)
	strides := n.perAxis("strides", axes, 1)
	dilations := n.perAxis("dilations", axes, 1)
	before := ops.Ints(pads[:axes]...)
	padded := n.Add(n.Add(image, before), ops.Ints(pads[axes:]...))
	places := ops.Filled(tensor.Int64, []int64{0}, 1, 1) // [taps, windows]
	for axis := range axes {
		side := n.At(padded, 0, axis)
		taps := n.Mul(n.UpTo(n.At(block, 0, axis)), ops.Int(dilations[axis]))
		starts := n.Op(ops.Range{}, ops.Int(0), n.Sub(side, n.At(taps, 0, -1)), ops.Int(strides[axis]))
		places = n.Add(n.Unsqueeze(n.Mul(places, side), 1, 3), n.Add(n.Unsqueeze(taps, 1, 2), starts))
		places = n.Op(ops.Flatten{Axis: 2}, places)
	}
	planes := n.Concat(0, n.Dim(x, 0), n.Div(n.Dim(x, 1), n.Dim(places, 0)))
	columns := n.ReshapeTo(n.ReshapeTo(x, planes, n.Shape(places)), planes, ops.Ints(-1))
	y := n.Op(ops.ScatterElements{Axis: 2, Scattering: scatterings["add"]},
		n.expand(zero(x.DType), planes, n.ProductOf(padded)), n.expand(n.list(places), n.Shape(columns)), columns)
	y = n.ReshapeTo(y, planes, padded)
	return n.Op(ops.Slice{}, y, before, n.Add(before, image), n.axesFrom(y, 2), ops.Ints(slices.Repeat([]int{1}, axes)...))
}
