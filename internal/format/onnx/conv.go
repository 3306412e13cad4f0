package onnx

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("",
		define("Conv", 1, func(n *node) value { return n.convolve(n.conv()) }),
		define("ConvTranspose", 1, convTranspose),
		define("CausalConvWithState", 27, causalConv),
	)
}

var paddings = map[string]ops.Padding{
	"NOTSET": ops.Explicit, "VALID": ops.Explicit, "SAME_UPPER": ops.SameUpper, "SAME_LOWER": ops.SameLower,
}

func (n *node) window() ops.Window {
	w := ops.Window{
		Strides:   n.ints("strides"),
		Dilations: n.ints("dilations"),
		Padding:   choice(n, "auto_pad", "NOTSET", paddings),
	}
	if n.text("auto_pad", "NOTSET") == "NOTSET" {
		w.Pads = n.ints("pads")
	}
	return w
}

// conv returns the convolution that the node's attributes describe.
func (n *node) conv() ops.Conv { return ops.Conv{Window: n.window(), Groups: n.int("group", 1)} }

// channelsLast moves the channels of an image, which must have some rank.
func (n *node) channelsLast(x value, rank int) value {
	if rank < 3 || x.Ranked && x.Rank() != rank {
		graph.Failf("the input is %v, want a batch, channels and %d spatial axes", x.Type, max(rank-2, 1))
	}
	return n.MoveAxis(x, rank, 1, -1)
}

func (n *node) channelsFirst(x value) value { return n.MoveAxis(x, x.KnownRank(), -1, 1) }

// filterRank returns the rank of a convolution's input and filters.
func (n *node) filterRank() int {
	switch kernel := n.ints("kernel_shape"); {
	case n.in(1).Ranked:
		return n.in(1).Rank()
	case kernel != nil:
		return len(kernel) + 2
	}
	return n.in(0).KnownRank()
}

func (n *node) convolve(op graph.Op) value {
	rank := n.filterRank()
	x := n.channelsLast(n.in(0), rank)
	filters := n.Ranked(n.in(1), rank)
	agrees := func(side int, d graph.Dim) bool { return !d.Differs(graph.Int(side)) }
	if kernel := n.ints("kernel_shape"); kernel != nil && !slices.EqualFunc(kernel, filters.Dims[2:], agrees) {
		graph.Failf("kernel_shape is %v, but the filters are %v", kernel, filters.Type)
	}
	y := n.Op(op, x, filters)
	if bias := n.optional(2); bias != nil {
		y = n.Add(y, n.Ranked(bias, 1))
	}
	return n.channelsFirst(y)
}

func convTranspose(n *node) value {
	op := ops.ConvTranspose{
		Window: n.window(),
		Groups: n.int("group", 1),
		Extra:  n.ints("output_padding"),
		Size:   n.ints("output_shape"),
	}
	if len(op.Size) > 2 && len(op.Size) == n.filterRank() {
		op.Size = op.Size[2:] // some exporters list the batch and the channels too
	}
	return n.convolve(op)
}

func causalConv(n *node) []value {
	x := n.Ranked(n.in(0), 3)
	filters := n.Ranked(n.in(1), 3)
	channels := generic.Pick(filters.Dims[0].IsConst(), filters.Dims[0], x.Dims[1])
	if !channels.IsConst() {
		graph.Failf("the number of channels must be known before the model runs")
	}
	history := n.Sub(n.Dim(filters, 2), ops.Int(1))
	blank := n.expand(ops.Zero(x.DType), n.Dims(x, 0, 2), history)
	whole := n.Concat(2, n.inOr(3, blank), x)
	signal := n.channelsLast(n.widen(whole), 3)
	y := n.Op(ops.Conv{Groups: channels.Int()}, signal, n.widen(filters))
	y = n.Plus(y, n.widened(2))
	if choice(n, "activation", "none", map[string]bool{"none": false, "silu": true, "swish": true}) {
		y = n.Apply(ops.Silu, y)
	}
	y = n.Cast(n.channelsFirst(y), x.DType)
	present := n.cut(whole, 2, n.Dim(x, 2), ops.Ints(toEnd))
	return []value{y, present}
}

// widened returns an optional input with narrow floats as float32.
func (n *node) widened(input int) value {
	if v := n.optional(input); v != nil {
		return n.widen(v)
	}
	return nil
}
