package onnxout

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func (n *node) pool(op ops.Pool) []value {
	x := n.in[0]
	kernel := graph.Dims(op.Kernel)
	switch op.Fn {
	case ops.Minimum:
		op.Fn = ops.Maximum
		out := n.Node(planar{op}, n.Apply(ops.Neg, x))
		out[0] = n.Apply(ops.Neg, out[0])
		return out
	case ops.Product:
		return nil
	}
	window := spelledOut(op.Window, x, n.out[0], kernel)
	a := windowAttrs(window, kernel)
	if op.Ceil && op.Padding == ops.Explicit {
		if op.Fn == ops.Sum {
			return just(n.sumOverhanging(op))
		}
		a["ceil_mode"] = true
		if n.dropsWindow(op) {
			n.since(22)
		}
	}
	if op.Fn != ops.Maximum {
		a["count_include_pad"] = op.CountPadding || op.Fn == ops.Sum
		if a["dilations"] != nil {
			n.since(19)
		}
		out := n.as("AveragePool", a, x)
		sums := n.Scale(out[0], float64(graph.Size(op.Kernel)))
		return generic.Pick(op.Fn == ops.Sum, just(sums), out)
	}
	out := n.as("MaxPool", a, x)
	if op.Indices { // ONNX counts on through the channels and the batch
		planeSize := n.ProductOf(n.sides(x, x.Rank()))
		out[1] = n.Op(ops.Mod, out[1], planeSize)
	}
	return out
}

func (n *node) sweeps(op ops.Pool) []ops.Sweep {
	return op.Plan(n.in[0].Dims[1:], n.out[0].Dims[1:], graph.Dims(op.Kernel))
}

// dropsWindow reports whether rounding up would start a window in the padding,
// which older opsets count in the shape although no runtime computes it.
func (n *node) dropsWindow(op ops.Pool) bool {
	return slices.ContainsFunc(n.sweeps(op), func(s ops.Sweep) bool { return s.In > 0 && overhang(s) < 0 })
}

// overhang returns how far the last window reaches past the padding.
func overhang(s ops.Sweep) int { return s.At(s.Out-1, s.Kernel-1) + 1 - s.In - s.After }

// sumOverhanging pads with enough zeros for every window, since a mean would not
// count those of an overhang.
func (n *node) sumOverhanging(op ops.Pool) value {
	x := n.in[0]
	axes := len(op.Kernel)
	pads := make([]int, 2*x.Rank())
	counts := make([]value, axes)
	for axis, s := range n.sweeps(op) {
		pads[2+axis] = s.Before
		pads[x.Rank()+2+axis] = s.After + s.Stride - 1
		roundedUp := n.Add(n.Dim(x, 2+axis), ops.Ints(s.Before+s.Stride-1))
		startInside := n.Div(roundedUp, ops.Ints(s.Stride))
		span := (s.Kernel-1)*s.Dilation + 1
		room := n.Add(n.Dim(x, 2+axis), ops.Ints(s.Before+s.After+s.Stride-span))
		counts[axis] = n.Op(ops.Max, startInside, n.Div(room, ops.Ints(s.Stride)))
	}
	op.Ceil = false
	op.Pads = nil
	padded := n.Op(ops.Pad{}, x, ops.Ints(pads...), ops.Like(x, 0))
	y := n.Op(planar{op}, padded)
	return n.crop(y, 2, n.Concat(0, counts...), axes)
}
