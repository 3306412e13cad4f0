package formula

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// maxSampledAxes bounds the spatial axes of an image that is sampled, since the
// taps multiply with each.
const maxSampledAxes = 4

// Sampler reads an image between and beyond its pixels.
type Sampler struct {
	Interpolation ops.Interpolation
	Beyond        ops.PadMode
	// Aligned reflects about the centres of the outer pixels, and not their edges.
	Aligned bool
}

// tap is one of the pixels that make each sample.
type tap struct{ index, weight value }

// taps returns the pixels around some coordinates along an axis.
func (s Sampler) taps(b *ops.Builder, at value) []tap {
	if s.Interpolation < ops.Linear {
		return []tap{{b.Cast(b.Apply(ops.Round, at), tensor.Int64), ops.Like(at, 1)}}
	}
	floor := b.Apply(ops.Floor, at)
	past := b.Sub(at, floor)
	short := b.Sub(ops.Like(at, 1), past)
	from := func(offset int) value { return b.Add(b.Cast(floor, tensor.Int64), ops.Int(offset)) }
	if s.Interpolation == ops.Linear {
		return []tap{{from(0), short}, {from(1), past}}
	}
	// Keys's cubic with a = -0.75, at the distances d and 1+d.
	near := func(d value) value {
		slope := b.Op(ops.Unary{Fn: ops.Affine, Alpha: 1.25, Beta: -2.25}, d)
		return b.Add(b.Mul(slope, b.Mul(d, d)), ops.Like(d, 1))
	}
	far := func(d, rest value) value { return b.Scale(b.Mul(d, b.Mul(rest, rest)), -0.75) }
	return []tap{
		{from(-1), far(past, short)},
		{from(0), near(past)},
		{from(1), near(short)},
		{from(2), far(short, past)},
	}
}

// confine moves a tap onto an axis of some length.
func (s Sampler) confine(b *ops.Builder, t tap, side value) tap {
	last := b.Sub(side, ops.Int(1))
	if s.Beyond == ops.PadReflect {
		span := generic.Pick(s.Aligned, last, side)
		period := b.Op(ops.Max, b.Mul(span, ops.Int(2)), ops.Int(1))
		t.index = b.Op(ops.Mod, t.index, period)
		mirror := b.Sub(period, ops.Int(generic.Pick(s.Aligned, 0, 1)))
		t.index = b.Op(ops.Min, t.index, b.Sub(mirror, t.index))
	}
	inside := b.Op(ops.Min, b.Op(ops.Max, t.index, ops.Int(0)), last)
	if s.Beyond == ops.PadConstant {
		t.weight = b.Where(b.Op(ops.Equal, inside, t.index), t.weight, ops.Like(t.weight, 0))
	}
	return tap{inside, t.weight}
}

// imageTaps combines the taps along each axis into taps on the flattened image.
func (s Sampler) imageTaps(b *ops.Builder, image value, coordinates []value) []tap {
	taps := []tap{{ops.Int(0), ops.Like(coordinates[0], 1)}}
	for axis, at := range coordinates {
		var combined []tap
		side := b.At(b.Shape(image), 0, 2+axis)
		for _, t := range s.taps(b, b.Unsqueeze(at, -1)) {
			t = s.confine(b, t, side)
			for _, outer := range taps {
				index := b.Add(b.Mul(outer.index, side), t.index)
				combined = append(combined, tap{index, b.Mul(outer.weight, t.weight)})
			}
		}
		taps = combined
	}
	return taps
}

// Sample reads [batch, channels, spatial...] at a [batch, points...] of pixel
// coordinates for each spatial axis, and gives [batch, points..., channels].
func (s Sampler) Sample(b *ops.Builder, image value, coordinates []value) value {
	if len(coordinates) < 1 || len(coordinates) > maxSampledAxes {
		graph.Failf("cannot sample %d spatial axes: the limit is %d", len(coordinates), maxSampledAxes)
	}
	taps := s.imageTaps(b, image, coordinates)
	planes := b.Dims(image, 0, 2)
	area := b.ProductOf(b.Dims(image, 2, toEnd))
	pixels := b.Transpose(b.ReshapeTo(image, planes, area), 0, 2, 1)
	var sum value
	for _, t := range taps {
		read := b.Op(ops.GatherND{Batch: 1}, pixels, t.index)
		if s.Interpolation < ops.Linear { // exact for any element type
			return b.Where(isZero(b, t.weight), ops.Zero(read.DType), read)
		}
		// Where, since a pixel that stands in for one outside may be infinite.
		weighted := b.Mul(b.Cast(read, t.weight.DType), t.weight)
		term := b.Where(isZero(b, t.weight), ops.Like(t.weight, 0), weighted)
		sum = b.Plus(term, sum)
	}
	return b.Cast(sum, image.DType)
}

// Coordinates returns the pixel coordinates of a grid, whose last axis has a number from -1 to 1 for each
// spatial axis of an image, from the last to the first.
func (s Sampler) Coordinates(b *ops.Builder, image, grid value) []value {
	rank := image.KnownRank()
	if grid.KnownRank() != rank || rank > 2 && grid.Dims[rank-1].Differs(graph.Int(rank-2)) {
		graph.Failf("the grid %v does not have a coordinate for each spatial axis of %v", grid.Type, image.Type)
	}
	var coordinates []value
	for axis := 2; axis < rank; axis++ {
		side := b.Cast(b.Dim(image, axis), grid.DType)
		signed := b.At(grid, -1, rank-1-axis)
		share := b.Scale(b.Add(signed, ops.Like(grid, 1)), 0.5)
		var pixel value
		if s.Aligned {
			pixel = b.Mul(share, b.Sub(side, ops.Like(grid, 1)))
		} else {
			pixel = b.Sub(b.Mul(share, side), ops.Like(grid, 0.5))
		}
		coordinates = append(coordinates, pixel)
	}
	return coordinates
}

// AffineGrid returns the grid that matrices [batch, axes, axes+1] make of images whose shape is size.
func AffineGrid(b *ops.Builder, theta, size value, aligned bool) value {
	length := size.Size()
	if length != graph.Int(4) && length != graph.Int(5) {
		graph.Failf("the size is %v, want 4 or 5 numbers", size.Type)
	}
	axes := length.Int() - 2
	theta = b.Ranked(theta, 3)
	// Each column of theta is [batch, 1..., axes], and the first is for the last axis.
	column := func(i int) value { return b.Unsqueeze(b.At(theta, 2, i), ops.Sequence(axes + 1)[1:]...) }
	grid := column(axes)
	for i := range axes {
		side := b.At(size, 0, -1-i)
		steps := b.Mul(b.UpTo(side), ops.Int(2))
		span := b.Op(ops.Max, b.Sub(side, ops.Int(1)), ops.Int(1))
		if !aligned {
			steps = b.Add(steps, ops.Int(1))
			span = side
		}
		centred := b.Cast(b.Sub(steps, span), theta.DType)
		coordinates := b.Div(centred, b.Cast(span, theta.DType))
		alongSide := b.Unsqueeze(coordinates, ops.Sequence(i + 2)[1:]...)
		grid = b.Add(grid, b.Mul(alongSide, column(i)))
	}
	return grid
}
