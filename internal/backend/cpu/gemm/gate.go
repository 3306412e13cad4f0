package gemm

import (
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// gate multiplies the input of a pointwise convolution by a factor for each image and channel.
// Its zero value does nothing.
type gate struct {
	factors          []float32
	pixels, channels int // of an image
	gated            work.PerWorker[float32]
}

// gateOf returns that of a step, whose workers take up to some rows at a time.
func gateOf(op ops.Fused, c *ops.Call, rows int) gate {
	if !op.Gate {
		return gate{}
	}
	in := ops.OperandsOf(op, c.In)
	channels := block.Width(in.X)
	return gate{
		factors: in.Gate.Floats(), pixels: graph.Size(in.X.Dims[1:]) / channels, channels: channels,
		gated: work.NewPerWorker[float32](c.Workspace, rows*channels),
	}
}

// apply points a product, whose A has the rows from first up to end, at a gated copy of them.
func (g *gate) apply(p *Product, worker, first, end int) {
	if g.factors == nil {
		return
	}
	gated := g.gated.Of(worker)
	for row := first; row < end; {
		image := row / g.pixels
		rows := min(end, (image+1)*g.pixels) - row
		x := simd.Operand{Data: p.A[(row-first)*p.AStride:], Stride: p.AStride}
		y := simd.Operand{Data: gated[(row-first)*g.channels:], Stride: g.channels}
		block.Binary(simd.Mul, y, x, simd.Operand{Data: g.factors[image*g.channels:]}, rows, g.channels)
		row += rows
	}
	p.A, p.AStride = gated, g.channels
}
