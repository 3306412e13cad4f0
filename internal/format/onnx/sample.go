package onnx

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	register("",
		define("AffineGrid", 20, affineGrid),
		define("GridSample", 16, gridSample),
		define("DeformConv", 19, deformConv),
	)
}

// maxSampledAxes bounds the spatial axes of an image that is sampled, since the
// taps multiply with each.
const maxSampledAxes = 4

func affineGrid(n *node) value {
	theta := n.Ranked(n.widen(n.in(0)), 3)
	size := n.in(1)
	axes := lengthOf(size, 5) - 2
	if axes < 2 {
		graph.Failf("the size is %v, want 4 or 5 numbers", size.Type)
	}
	// Each column of theta is [batch, 1..., axes], and the first is for the last axis.
	column := func(i int) value { return n.Unsqueeze(n.At(theta, 2, i), ops.Sequence(axes + 1)[1:]...) }
	grid := column(axes)
	for i := range axes {
		side := n.At(size, 0, -1-i)
		steps := n.Mul(n.UpTo(side), ops.Int(2))
		span := n.Op(ops.Max, n.Sub(side, ops.Int(1)), ops.Int(1))
		if !n.flag("align_corners") {
			steps = n.Add(steps, ops.Int(1))
			span = side
		}
		centred := n.Cast(n.Sub(steps, span), theta.DType)
		coordinates := n.Div(centred, n.Cast(span, theta.DType))
		term := n.Mul(n.along(coordinates, grid, -2-i), column(i))
		grid = n.Add(grid, term)
	}
	return n.Cast(grid, n.in(0).DType)
}

// sampler reads an image between and beyond its pixels.
type sampler struct {
	interpolation ops.Interpolation
	beyond        ops.PadMode
	// aligned reflects about the centres of the outer pixels, and not their edges.
	aligned bool
}

// tap is one of the pixels that make each sample.
type tap struct{ index, weight value }

// taps returns the pixels around some coordinates along an axis.
func (s sampler) taps(n *node, at value) []tap {
	if s.interpolation < ops.Linear {
		return []tap{{n.int64s(n.Apply(ops.Round, at)), ops.Like(at, 1)}}
	}
	floor := n.Apply(ops.Floor, at)
	past := n.Sub(at, floor)
	short := n.Sub(ops.Like(at, 1), past)
	from := func(offset int) value { return n.Add(n.int64s(floor), ops.Int(offset)) }
	if s.interpolation == ops.Linear {
		return []tap{{from(0), short}, {from(1), past}}
	}
	// Keys's cubic with a = -0.75, at the distances d and 1+d.
	near := func(d value) value {
		slope := n.Op(ops.Unary{Fn: ops.Affine, Alpha: 1.25, Beta: -2.25}, d)
		return n.Add(n.Mul(slope, n.Mul(d, d)), ops.Like(d, 1))
	}
	far := func(d, rest value) value { return n.Scale(n.Mul(d, n.Mul(rest, rest)), -0.75) }
	return []tap{
		{from(-1), far(past, short)},
		{from(0), near(past)},
		{from(1), near(short)},
		{from(2), far(short, past)},
	}
}

// confine moves a tap onto an axis of some length.
func (s sampler) confine(n *node, t tap, side value) tap {
	last := n.Sub(side, ops.Int(1))
	if s.beyond == ops.PadReflect {
		span := generic.Pick(s.aligned, last, side)
		period := n.Op(ops.Max, n.Mul(span, ops.Int(2)), ops.Int(1))
		t.index = n.Op(ops.Mod, t.index, period)
		mirror := n.Sub(period, ops.Int(generic.Pick(s.aligned, 0, 1)))
		t.index = n.Op(ops.Min, t.index, n.Sub(mirror, t.index))
	}
	inside := n.Op(ops.Min, n.Op(ops.Max, t.index, ops.Int(0)), last)
	if s.beyond == ops.PadConstant {
		t.weight = n.Where(n.Op(ops.Equal, inside, t.index), t.weight, ops.Like(t.weight, 0))
	}
	return tap{inside, t.weight}
}

// imageTaps combines the taps along each axis into taps on the flattened image.
func (s sampler) imageTaps(n *node, image value, coordinates []value) []tap {
	taps := []tap{{ops.Int(0), ops.Like(coordinates[0], 1)}}
	for axis, at := range coordinates {
		var combined []tap
		side := n.At(n.Shape(image), 0, 2+axis)
		for _, t := range s.taps(n, n.Unsqueeze(at, -1)) {
			t = s.confine(n, t, side)
			for _, outer := range taps {
				index := n.Add(n.Mul(outer.index, side), t.index)
				combined = append(combined, tap{index, n.Mul(outer.weight, t.weight)})
			}
		}
		taps = combined
	}
	return taps
}

// sample reads [batch, channels, spatial...] at a [batch, points...] of pixel
// coordinates for each spatial axis, and gives [batch, points..., channels].
func (s sampler) sample(n *node, image value, coordinates []value) value {
	if len(coordinates) < 1 || len(coordinates) > maxSampledAxes {
		graph.Failf("cannot sample %d spatial axes: the limit is %d", len(coordinates), maxSampledAxes)
	}
	taps := s.imageTaps(n, image, coordinates)
	planes := n.Dims(image, 0, 2)
	area := n.ProductOf(n.Dims(image, 2, toEnd))
	pixels := n.Transpose(n.ReshapeTo(image, planes, area), 0, 2, 1)
	var sum value
	for _, t := range taps {
		read := n.Op(ops.GatherND{Batch: 1}, pixels, t.index)
		if s.interpolation < ops.Linear { // exact for any element type
			return n.Where(n.isZero(t.weight), ops.Zero(read.DType), read)
		}
		// Where, since a pixel that stands in for one outside may be infinite.
		weighted := n.Mul(n.Cast(read, t.weight.DType), t.weight)
		term := n.Where(n.isZero(t.weight), ops.Like(t.weight, 0), weighted)
		sum = n.Plus(term, sum)
	}
	return n.Cast(sum, image.DType)
}

func gridSample(n *node) value {
	s := sampler{
		interpolation: choice(n, "mode", "linear", map[string]ops.Interpolation{
			"nearest": ops.NearestHalfDown,
			"linear":  ops.Linear, "bilinear": ops.Linear,
			"cubic": ops.Cubic, "bicubic": ops.Cubic,
		}),
		beyond: choice(n, "padding_mode", "zeros", map[string]ops.PadMode{
			"zeros": ops.PadConstant, "border": ops.PadEdge, "reflection": ops.PadReflect,
		}),
		aligned: n.flag("align_corners"),
	}
	rank := generic.Pick(n.in(0).Ranked, n.in(0), n.in(1)).KnownRank()
	x := n.Ranked(n.in(0), rank)
	grid := n.Ranked(n.widen(n.in(1)), rank)
	var coordinates []value
	for axis := 2; axis < rank; axis++ {
		side := n.Cast(n.Dim(x, axis), grid.DType)
		signed := n.At(grid, -1, rank-1-axis)
		share := n.Scale(n.Add(signed, ops.Like(grid, 1)), 0.5)
		var pixel value
		if s.aligned {
			pixel = n.Mul(share, n.Sub(side, ops.Like(grid, 1)))
		} else {
			pixel = n.Sub(n.Mul(share, side), ops.Like(grid, 0.5))
		}
		coordinates = append(coordinates, pixel)
	}
	return n.channelsFirst(s.sample(n, x, coordinates))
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
	columns := n.channelsFirst(sampler{interpolation: ops.Linear}.sample(n, grouped, coordinates))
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
