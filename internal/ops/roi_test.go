package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	one := ops.Bins{Rows: 1, Columns: 1, Scale: 1}
	four := ops.Bins{Rows: 2, Columns: 2, Scale: 1}
	// The pixel at x and y is x + 4y, and so is a bilinear sample there.
	region := func(corners ...float64) in { return in{ramp(1, 4, 4, 1), f32(corners...).as(1, 4), i64(0)} }
	bin := func(value float64) array { return f32(value).as(1, 1, 1, 1) }
	grid := func(values ...float64) array { return f32(values...).as(1, 2, 2, 1) }
	pixels := in{f32(-1, -2, -3, -4).as(2, 1, 1, 2), f32(0, 0, 0, 0, 0, 0, 0, 0).as(2, 4), i64(1, 0)}
	return []testCase{
		gives(ops.RoiPool{Bins: four}, region(0, 0, 3, 3), grid(5, 7, 13, 15)),
		gives(ops.RoiPool{Bins: four}, region(1, 0, 3, 1), grid(2, 3, 6, 7)),
		gives(ops.RoiPool{Bins: four}, region(2, 2, 5, 5), grid(15, 0, 0, 0)),
		gives(ops.RoiPool{Bins: ops.Bins{Rows: 1, Columns: 1, Scale: 0.5}}, region(0, 0, 3, 2), bin(6)),
		gives(ops.RoiPool{Bins: one}, pixels, f32(-3, -4, -1, -2).as(2, 1, 1, 2)),
		gives(ops.RoiPool{Bins: four}, in{ramp(1, 4, 4, 3), ramp(0, 4), i64()}, ramp(0, 2, 2, 3)),
		refuses(ops.RoiPool{Bins: one}, in{ramp(1, 1, 1, 1), ramp(1, 4), i64(1)}, "is in image 1, but there are 1"),
		refuses(ops.RoiPool{Bins: one}, in{ramp(1, 1, 1, 1), ramp(1, 5), i64(0)}, "want images, regions [n, 4]"),
		refuses(ops.RoiPool{Bins: one}, in{ramp(1, 1, 1, 1), ramp(2, 4), i64(0)}, "the numbers of regions"),
		refuses(ops.RoiPool{Bins: one}, region(0, 0, nan, 1), "region 0 has the coordinate NaN"),

		gives(ops.RoiAlign{Bins: four, Samples: 2}, region(0, 0, 2, 3), grid(3.5, 4.5, 9.5, 10.5)),
		gives(ops.RoiAlign{Bins: four, HalfPixel: true}, region(0, 0, 4, 4), grid(2.5, 4.5, 10.5, 12.5)),
		gives(ops.RoiAlign{Bins: one}, region(1, 1, 1, 1), bin(7.5)), // grown to a pixel
		gives(ops.RoiAlign{Bins: one, HalfPixel: true, Samples: 1}, region(1, 1, 1, 1), bin(2.5)),
		gives(ops.RoiAlign{Bins: one, HalfPixel: true}, region(1, 1, 1, 1), bin(0)), // no samples
		// One sample is drawn in to the last column, and the other is outside.
		gives(ops.RoiAlign{Bins: one}, region(3, 0, 5, 1), bin((3+2)/2.0)),
		gives(ops.RoiAlign{Bins: one, Greatest: true}, region(0, 0, 1, 1), bin(5/4.0)),
		gives(ops.RoiAlign{Bins: one}, pixels, f32(-3, -4, -1, -2).as(2, 1, 1, 2)),
		refuses(ops.RoiAlign{Bins: one}, region(0, 0, 5000, 1), "a bin is 5000 samples across"),
		refuses(ops.RoiAlign{Bins: one}, in{ramp(1, 1, 1, 1), ramp(1, 4), i32(0)}, "want elements of int64"),
	}
})
