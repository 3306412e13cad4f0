package onnxout

import (
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// customDomain is for users' operators whose names have no domain.
const customDomain = "skiff.custom"

func init() {
	define((*node).fourier)
	define((*node).appendSteps)
	define(func(n *node, _ ops.Suppress) []value {
		return n.as("NonMaxSuppression", nil, n.in[0], n.in[1], n.list(n.in[2]), n.list(n.in[3]), n.list(n.in[4]))
	})
	define(func(n *node, op ops.DecodeImage) []value {
		n.since(20)
		return n.as("ImageDecoder", attrs{"pixel_format": generic.Pick(op.Gray, "Grayscale", "RGB")}, n.in...)
	})
	define((*node).distances)
	define((*node).custom)
}

func (n *node) distances(ops.Distances) []value {
	differences := n.Sub(n.Unsqueeze(n.in[0], 1), n.in[1])
	return n.Node(ops.Reduce{Fn: ops.Sum}, n.Apply(ops.Square, differences), ops.Ints(2))
}

// custom never sees an operator that has a decomposition, since the pass has replaced those.
func (n *node) custom(op ops.Custom) []value {
	for name, attribute := range op.Attrs {
		encodeAttribute(name, attribute) // so that a fault is listed under the operator's name
	}
	name := op.Name()
	if !strings.Contains(name, ".") {
		name = customDomain + "." + name
	}
	return n.as(name, op.Attrs, n.in...)
}

func (n *node) fourier(op ops.Fourier) []value {
	x := n.in[0]
	a := attrs{"inverse": op.Inverse, "onesided": op.OneSided}
	var length value
	if len(n.in) > 2 {
		length = n.Cast(n.scalar(n.in[2]), tensor.Int64)
	}
	if axis, known := n.in[1].Ints(); known && x.Ranked && n.opset < 20 {
		a["axis"] = graph.Axis(axis[0], x.Rank())
		return n.as("DFT", a, x, length)
	}
	n.since(20)
	return n.as("DFT", a, x, length, n.Cast(n.scalar(n.in[1]), tensor.Int64))
}

// appendSteps gathers each sequence from its old steps, the new ones and one of zeros.
func (n *node) appendSteps(ops.Append) []value {
	old := n.in[0]
	fresh := n.in[1]
	kept := n.Reshape(n.Cast(n.in[2], tensor.Int64), -1, 1, 1, 1)
	length := n.Op(ops.Max, n.Dim(old, 2), n.int64s(n.in[3]))
	steps := n.Unsqueeze(n.UpTo(length), 1)
	oldSteps := n.Dim(old, 2)
	amongFresh := n.Op(ops.Min, n.Sub(steps, kept), n.Dim(fresh, 2))
	later := n.Add(oldSteps, amongFresh)
	positions := n.Where(n.Op(ops.Less, steps, kept), steps, later)
	shape := n.Concat(0, n.Dim(fresh, 1), length, n.Dim(fresh, 3))
	positions = n.Op(ops.Expand{}, positions, shape)
	oneMoreStep := ops.Ints(0, 0, 0, 0, 0, 0, 1, 0)
	all := n.Op(ops.Pad{}, n.Concat(2, old, fresh), oneMoreStep, ops.Like(old, 0))
	return n.Node(ops.GatherElements{Axis: 2}, all, positions)
}
