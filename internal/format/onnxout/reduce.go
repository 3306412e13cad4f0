package onnxout

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	define((*node).reduce)
	define((*node).norm)
	define(func(n *node, op ops.Softmax) []value { return n.as(op.Name(), attrs{"axis": op.Axis}, n.in...) })
	define(func(n *node, op ops.CumSum) []value {
		axis := n.indices(n.scalar(n.in[1]))
		return n.as("CumSum", attrs{"exclusive": op.Exclusive, "reverse": op.Reverse}, n.in[0], axis)
	})
	define(func(n *node, op ops.ArgMax) []value {
		return n.as(op.Name(), attrs{"axis": op.Axis, "keepdims": op.Keep, "select_last_index": op.Last}, n.in...)
	})
	define(func(n *node, op ops.TopK) []value {
		return n.as("TopK", attrs{"axis": op.Axis, "largest": !op.Least}, n.in[0], n.int64s(n.in[1]))
	})
	direct[ops.NonZero]("NonZero")
}

func (n *node) reduce(op ops.Reduce) []value {
	x := n.in[0]
	a := attrs{"keepdims": op.Keep}
	if len(n.in) == 1 {
		return n.as(op.Name(), a, x)
	}
	axes, known := n.in[1].Ints()
	if known && x.Ranked {
		axes = graph.Axes(axes, x.Rank())
	}
	overAllPixels := x.Rank() > 3 && slices.Equal(axes, ops.Sequence(x.Rank())[2:])
	switch {
	case !known:
		n.since(18)
		a["noop_with_empty_axes"] = true
	case len(axes) == 0:
		return just(x)
	case op.Fn == ops.Mean && op.Keep && x.DType == tensor.Float32 && overAllPixels:
		return n.as("GlobalAveragePool", nil, x)
	case op.Fn != ops.Sum && n.opset < 18:
		a["axes"] = axes
		return n.as(op.Name(), a, x)
	default:
		return n.as(op.Name(), a, x, ops.Ints(axes...))
	}
	return n.as(op.Name(), a, x, n.int64s(n.in[1]))
}

func (n *node) norm(op ops.Norm) []value {
	x := n.in[0]
	a := attrs{"epsilon": op.Epsilon}
	if op.RMS || x.DType == tensor.Float64 { // ONNX keeps a norm's statistics in float32
		return nil
	}
	if len(n.in) == 3 && op.Axes == x.Rank()-2 && perChannel(n.in[1], x) && perChannel(n.in[2], x) {
		return n.as("InstanceNormalization", a, x, n.list(n.in[1]), n.list(n.in[2]))
	}
	a["axis"] = -op.Axes
	// Many runtimes take only a scale and a bias that have the shape of the axes.
	misshapen := func(v value) bool { return x.Ranked && !graph.EqualDims(v.Dims, x.Dims[x.Rank()-op.Axes:]) }
	if len(n.in) > 1 && !slices.ContainsFunc(n.in[1:], misshapen) {
		return n.as("LayerNormalization", a, n.in...)
	}
	ones := n.filled(x, 1, n.Dims(x, -op.Axes, math.MaxInt))
	y := n.as("LayerNormalization", a, x, ones)[0]
	for i, v := range n.in[1:] {
		y = n.Op(generic.Pick(i == 0, ops.Mul, ops.Add), y, v)
	}
	return just(y)
}
