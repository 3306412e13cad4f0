package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
)

var _ = table(func() []testCase {
	resize := func(i ops.Interpolation, c ops.Coordinates) ops.Resize {
		return ops.Resize{Interpolation: i, Coordinates: c}
	}
	// A line through 0, 1, 2 and so on gives back the positions that it is read at.
	linear := func(c ops.Coordinates) ops.Resize { return resize(ops.Linear, c) }
	nearest := resize(ops.NearestFloor, ops.Asymmetric)
	doubled := in{ramp(3), f32(2)}
	crop := ops.Resize{Interpolation: ops.Linear, Coordinates: ops.CropAndResize, Outside: -1}
	// With a = -½, Keys's cubic weighs the four pixels around a midpoint as -1, 9, 9 and -1 sixteenths.
	cubic := ops.Resize{Interpolation: ops.Cubic, Coordinates: ops.Asymmetric, CubicA: -0.5}
	excluding := cubic
	excluding.ExcludeOutside = true
	return []testCase{
		gives(resize(ops.NearestHalfDown, ops.Asymmetric), in{ramp(2), f32(4)}, f32(0, 0, 0, 1, 1, 1, 1, 1)),
		gives(resize(ops.NearestHalfUp, ops.Asymmetric), in{ramp(2), f32(4)}, f32(0, 0, 1, 1, 1, 1, 1, 1)),
		gives(resize(ops.NearestCeil, ops.Asymmetric), in{ramp(2), f32(4)}, f32(0, 1, 1, 1, 1, 1, 1, 1)),
		gives(resize(ops.NearestFloor, ops.HalfPixelForNearest), in{ramp(4), i64(2)}, f32(1, 3)),
		gives(nearest, doubled, f32(0, 0, 1, 1, 2, 2)),
		gives(nearest, in{ramp(10), f32(0.7)}, f32(0, 1, 2, 4, 5, 7, 8)),
		gives(nearest, in{ramp(3), i64(0)}, f32()),
		gives(nearest, in{ramp(0, 2), f32(1, 2)}, ramp(0, 4)),
		gives(linear(ops.HalfPixel), doubled, f32(0, 0.25, 0.75, 1.25, 1.75, 2)),
		gives(linear(ops.HalfPixel), in{ramp(4), i64(1)}, f32(1.5)),
		gives(linear(ops.HalfPixel), in{ramp(5), f32(0.5)}, f32(0.5, 2.5)),
		gives(linear(ops.HalfPixelSymmetric), in{ramp(5), f32(0.5)}, f32(1, 3)),
		gives(linear(ops.PyTorchHalfPixel), in{ramp(4), i64(2)}, f32(0.5, 2.5)),
		gives(linear(ops.PyTorchHalfPixel), in{ramp(4), i64(1)}, f32(0)),
		gives(linear(ops.AlignCorners), doubled, f32(0, 0.4, 0.8, 1.2, 1.6, 2)),
		gives(linear(ops.AlignCorners), in{ramp(2, 2), i32(3, 3)}, f32(0, 0.5, 1, 1, 1.5, 2, 2, 2.5, 3).as(3, 3)),
		gives(linear(ops.AlignCorners), in{ramp(3), i64(1)}, f32(0)),
		gives(linear(ops.Asymmetric), in{f32(1, inf), f32(2)}, f32(1, inf, inf, inf)),
		gives(linear(ops.Asymmetric), in{u8(0, 1, 2), f32(2)}, u8(0, 0, 1, 2, 2, 2)),
		gives(crop, in{ramp(5), i64(3), f32(0.25, 0.5)}, f32(1, 1.5, 2)),
		gives(crop, in{ramp(3), i64(3), f32(0.5, 1.5)}, f32(1, 2, -1)),
		gives(crop, in{ramp(5), i64(1), f32(0.5, 1)}, f32(3)),
		gives(cubic, in{f32(0, 16, 0), f32(2)}, f32(0, 9, 16, 9, 0, -1)),
		gives(cubic, in{u8(0, 255, 255), f32(2)}, u8(0, 128, 255, 255, 255, 255)),
		gives(excluding, in{f32(0, 17, 0), f32(2)}, f32(0, 9, 17, 9, 0, -17.0/8)),
		// The triangle is twice as wide, with weights of 1, 3, 3 and 1 eighths.
		gives(ops.Resize{Interpolation: ops.Linear, Antialias: true}, in{f32(0, 8, 0, 0), i64(2)}, f32(3, 1)),
		gives(ops.Resize{Axes: []int{-1}}, in{ramp(2, 1), i64(2)}, f32(0, 0, 1, 1).as(2, 2)),
		gives(ops.Resize{Aspect: ops.NotLarger}, in{ramp(2, 4), i64(2, 2)}, f32(0, 2).as(1, 2)),
		gives(ops.Resize{Aspect: ops.NotSmaller}, in{ramp(1, 2), i64(2, 2)}, f32(0, 0, 1, 1, 0, 0, 1, 1).as(2, 4)),
		gives(ops.Resize{}, in{i64(math.MaxInt64), i64(2)}, i64(math.MaxInt64, math.MaxInt64)),
		refuses(nearest, in{ramp(2, 2), f32(2)}, "input 1 is float32[1], which does not fit 2 axes"),
		refuses(nearest, in{ramp(2), f32(0)}, "the scale 0 is out of range"),
		refuses(nearest, in{ramp(2), f32(nan)}, "the scale NaN is out of range"),
		refuses(nearest, in{ramp(2), i64(-1)}, "would have the shape [-1]"),
		refuses(nearest, in{ramp(0), i64(2)}, "axis 0 has no elements to resize"),
		refuses(crop, doubled, "wrong number of inputs: 2"),
		refuses(crop, in{ramp(2), i64(2), f32(0)}, "input 2 is float32[1], which does not fit"),
		refuses(ops.Resize{Axes: []int{1}}, doubled, "axis 1 is out of range"),
	}
})
