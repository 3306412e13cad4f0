package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	edge := ops.Pad{Mode: ops.PadEdge}
	mirror := ops.Pad{Mode: ops.PadReflect}
	wrap := ops.Pad{Mode: ops.PadWrap}
	by := func(before, after int64) in { return in{i32(1, 2, 3), i64(before, after), i32(9).as()} }
	square := f32(1, 2, 3, 4).as(2, 2)
	return []testCase{
		gives(ops.Pad{}, by(2, 1), i32(9, 9, 1, 2, 3, 9)),
		gives(ops.Pad{}, by(-1, 1), i32(2, 3, 9)),
		gives(ops.Pad{}, by(-4, 3), i32(9, 9)),
		gives(ops.Pad{}, by(2, -4), i32(9)),
		gives(ops.Pad{}, by(-1, -2), i32()),
		gives(ops.Pad{}, in{square, i64(1, 0, 0, 1), f32(9)}, f32(9, 9, 9, 1, 2, 9, 3, 4, 9).as(3, 3)),
		gives(ops.Pad{}, in{square, i64(1, 0), f32(nan), i64(-1)}, f32(nan, 1, 2, nan, 3, 4).as(2, 3)),
		gives(ops.Pad{}, in{str(), i64(1, 1), str("-")}, str("-", "-")),
		gives(edge, by(2, 2), i32(1, 1, 1, 2, 3, 3, 3)),
		gives(edge, in{square, i64(1, 0, 0, 1), f32(0)}, f32(1, 2, 2, 1, 2, 2, 3, 4, 4).as(3, 3)),
		gives(mirror, by(2, 2), i32(3, 2, 1, 2, 3, 2, 1)),
		gives(mirror, by(5, 0), i32(2, 1, 2, 3, 2, 1, 2, 3)),
		gives(mirror, in{f32(7), i64(1, 1), f32(0)}, f32(7, 7, 7)),
		gives(mirror, in{square, i64(0, 1, 1, 0), f32(0)}, f32(2, 1, 2, 4, 3, 4, 2, 1, 2).as(3, 3)),
		gives(wrap, by(2, 4), i32(2, 3, 1, 2, 3, 1, 2, 3, 1)),
		gives(wrap, by(-1, 2), i32(2, 3, 2, 3)), // cropping comes first
		refuses(ops.Pad{}, by(-2, -2), "would have the shape [-1]"),
		refuses(ops.Pad{}, in{square, i64(1, 1), f32(0)}, "2 amounts of padding for 2 axes"),
		refuses(ops.Pad{}, in{square, i64(1, 1), f32(0), i64(2)}, "axis 2 is out of range"),
		refuses(ops.Pad{}, in{f32(1), i64(1, 1), f64(0)}, "want one float32"),
		refuses(ops.Pad{}, in{f32(1), i64(1, 1), f32(0, 0)}, "want one float32"),
		refuses(edge, by(-3, 1), "axis 0 has no elements to pad with"),
	}
})
