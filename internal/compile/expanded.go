package compile

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

const (
	// minExpandedFloats of one image overflow the second-level cache, with their neighbours.
	minExpandedFloats = 256 << 10
	// From maxExpandedChannels on, the product outweighs the writing of its results.
	maxExpandedChannels = 64
)

var expandedDepthwise = as("y", node(isBiasedConv,
	as("expanded", node(isBiasedConv, x, constant("pointwise"), anything("pointwise bias"))),
	constant("depthwise"), anything("depthwise bias")))

func isBiasedConv(op ops.Fused) bool {
	_, convolves := op.Core.(ops.Conv)
	return convolves && op.Bias && !op.Residual && !op.Gate && op.Output == ops.Quantization{}
}

// fuseExpansions lets the host take a few rows at a time through two convolutions, so that
// the large value between them never leaves the cache.
func (c *Compiler) fuseExpansions(g *graph.Graph) *graph.Graph {
	if c.backend.KeepsValues() {
		return g
	}
	return replacePrivate(g, []rule{{expandedDepthwise, joinConvolutions}})
}

func joinConvolutions(m *match) value {
	x, expanded := m.get("x"), m.old("expanded")
	if !isFloat32(x) || x.Rank() != 4 {
		return nil
	}
	op := ops.ExpandedDepthwise{Pointwise: opOf[ops.Fused](m, "expanded"), Depthwise: opOf[ops.Fused](m, "y")}
	first, second := op.Pointwise.Core.(ops.Conv), op.Depthwise.Core.(ops.Conv)
	pointwise, depthwise := ops.MustBeKnown(m.old("pointwise").Type), ops.MustBeKnown(m.old("depthwise").Type)
	exceeds := func(list []int, most int) bool {
		return slices.ContainsFunc(list, func(n int) bool { return n > most })
	}
	isPointwise := first.Groups == 1 && !exceeds(pointwise[2:], 1) &&
		!exceeds(first.Strides, 1) && !exceeds(first.Pads, 0)
	isDepthwise := second.Groups == pointwise[0] && second.Groups == depthwise[0] && !exceeds(second.Dilations, 1)
	isUsual := slices.Contains([]int{3, 5, 7}, depthwise[3]) && !exceeds(second.Strides, 2) // which have kernels
	image, known := graph.Numbers(expanded.Dims[1:])
	gains := known && graph.Size(image) >= minExpandedFloats && 0 < pointwise[1] && pointwise[1] < maxExpandedChannels
	if !isPointwise || !isDepthwise || !isUsual || !gains {
		return nil
	}
	return m.Op(op, x, m.get("pointwise"), m.get("pointwise bias"), m.get("depthwise"), m.get("depthwise bias"))
}
