package onnx

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/formula"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("",
		define("AffineGrid", 20, affineGrid),
		define("GridSample", 16, gridSample),
		define("DeformConv", 19, deformConv),
	)
}

func affineGrid(n *node) value {
	grid := formula.AffineGrid(&n.Builder, n.widen(n.in(0)), n.in(1), n.flag("align_corners"))
	return n.Cast(grid, n.in(0).DType)
}

func gridSample(n *node) value {
	s := formula.Sampler{
		Interpolation: choice(n, "mode", "linear", map[string]ops.Interpolation{
			"nearest": ops.NearestHalfDown,
			"linear":  ops.Linear, "bilinear": ops.Linear,
			"cubic": ops.Cubic, "bicubic": ops.Cubic,
		}),
		Beyond: choice(n, "padding_mode", "zeros", map[string]ops.PadMode{
			"zeros": ops.PadConstant, "border": ops.PadEdge, "reflection": ops.PadReflect,
		}),
		Aligned: n.flag("align_corners"),
	}
	rank := generic.Pick(n.in(0).Ranked, n.in(0), n.in(1)).KnownRank()
	x := n.Ranked(n.in(0), rank)
	grid := n.Ranked(n.widen(n.in(1)), rank)
	coordinates := s.Coordinates(&n.Builder, x, grid)
	return n.channelsFirst(s.Sample(&n.Builder, x, coordinates))
}

// deformConv samples the input at every tap of every window, and multiplies
// those columns by the filters.
func deformConv(n *node) value {
	rank := n.filterRank()
	x := n.Ranked(n.widen(n.in(0)), rank)
	filters := n.Ranked(n.widen(n.in(1)), rank)
	offsets := n.Ranked(n.widen(n.in(2)), rank)
	axes := max(rank-2, 1)
	pads := n.perAxis("pads", 2*axes, 0)
	strides := n.perAxis("strides", axes, 1)
	dilations := n.perAxis("dilations", axes, 1)
	batch := n.Dim(x, 0)
	kernel := n.Dims(filters, 2, toEnd)
	windows := n.Dims(offsets, 2, toEnd)
	groups := ops.Ints(n.int("group", 1))
	offsetGroups := ops.Ints(n.int("offset_group", 1))
	images := n.Mul(batch, offsetGroups)
	offsets = n.ReshapeTo(offsets, images, kernel, ops.Ints(axes), windows)
	coordinates := make([]value, axes)
	for axis := range axes {
		shift := n.At(offsets, 1+axes, axis)
		taps := n.Mul(n.positions(shift, 1+axis), ops.Int(dilations[axis]))
		starts := n.Mul(n.positions(shift, 1+axes+axis), ops.Int(strides[axis]))
		regular := n.Sub(n.Add(taps, starts), ops.Int(pads[axis]))
		coordinates[axis] = n.Add(shift, n.Cast(regular, shift.DType))
	}
	channels := n.Div(n.Dim(x, 1), offsetGroups)
	grouped := n.ReshapeTo(x, images, channels, n.Dims(x, 2, toEnd))
	sampler := formula.Sampler{Interpolation: ops.Linear}
	columns := n.channelsFirst(sampler.Sample(&n.Builder, grouped, coordinates))
	if mask := n.widened(4); mask != nil {
		columns = n.Mul(columns, n.ReshapeTo(mask, images, ops.Ints(1), kernel, windows))
	}
	depth := n.ProductOf(n.Dims(filters, 1, toEnd))
	rows := n.ReshapeTo(filters, groups, ops.Ints(-1), depth)
	columns = n.ReshapeTo(columns, batch, groups, depth, n.ProductOf(windows))
	y := n.Op(ops.MatMul{}, rows, columns)
	y = n.ReshapeTo(y, batch, n.Dim(filters, 0), windows)
	if bias := n.widened(3); bias != nil {
		y = n.Add(y, n.along(bias, y, 1))
	}
	return n.Cast(y, n.in(0).DType)
}
