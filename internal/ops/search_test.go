package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	x := f32(1, 5, 5, 7, 0, 0).as(2, 3)
	return []testCase{
		gives(ops.ArgMax{}, in{x}, i64(1, 0, 0)),
		gives(ops.ArgMax{Axis: -1, Keep: true}, in{x}, i64(1, 0).as(2, 1)),
		gives(ops.ArgMax{Axis: 1, Last: true}, in{x}, i64(2, 0)),
		gives(ops.ArgMax{Axis: 1, Least: true}, in{x}, i64(0, 1)),
		gives(ops.ArgMax{Axis: 1, Least: true, Last: true}, in{x}, i64(0, 2)),
		gives(ops.ArgMax{Axis: 1}, in{i8(1, 4, 3, 2, 8, 5, 6, 7).as(2, 2, 2)}, i64(1, 0, 0, 1).as(2, 2)),
		gives(ops.ArgMax{}, in{f32(1, nan, inf, nan)}, i64(1).as()),
		gives(ops.ArgMax{Least: true, Last: true}, in{f32(1, nan, nan, -inf)}, i64(2).as()),
		gives(ops.ArgMax{}, in{u64(1, 1<<63, 1<<63+1)}, i64(2).as()),
		gives(ops.ArgMax{Axis: 1}, in{ramp(0, 2)}, i64()),
		refuses(ops.ArgMax{}, in{ramp(0, 2)}, "axis 0 of float32[0, 2] is empty"),
		refuses(ops.ArgMax{}, in{f32(1).as()}, "axis 0 is out of range for rank 0"),

		gives(ops.Sort{}, in{f32(nan, 2, -inf, 1)}, f32(-inf, 1, 2, nan)),
		gives(ops.Sort{}, in{x}, f32(1, 0, 0, 7, 5, 5).as(2, 3)),
		refuses(ops.Sort{Axis: 2}, in{x}, "axis 2 is out of range"),

		gives(ops.TopK{Axis: -1}, in{x, i64(2)}, f32(5, 5, 7, 0).as(2, 2), i64(1, 2, 0, 1).as(2, 2)),
		gives(ops.TopK{Least: true}, in{x, i64(1)}, f32(1, 0, 0).as(1, 3), i64(0, 1, 1).as(1, 3)),
		gives(ops.TopK{}, in{i32(3, 1, 4, 1, 5, 9, 2, 6, 9, 3), i64(2)}, i32(9, 9), i64(5, 8)),
		gives(ops.TopK{}, in{f32(1, nan, inf, nan), i64(4)}, f32(nan, nan, inf, 1), i64(1, 3, 2, 0)),
		gives(ops.TopK{Least: true}, in{f32(nan, 2, 1), i64(3)}, f32(1, 2, nan), i64(2, 1, 0)),
		gives(ops.TopK{Axis: 1}, in{x, i64(0)}, ramp(2, 0), i64().as(2, 0)),
		refuses(ops.TopK{}, in{x, i64(3)}, "cannot take [3] of the 2 elements along axis 0"),
		refuses(ops.TopK{}, in{x, i64(1, 1)}, "cannot take [1, 1]"),
		refuses(ops.TopK{}, in{x, i64(-1)}, "would have the shape [-1, 3]"),

		gives(ops.NonZero{}, in{x}, i64(0, 0, 0, 1, 0, 1, 2, 0).as(2, 4)),
		gives(ops.NonZero{}, in{f32(0, nan, -1)}, i64(1, 2).as(1, 2)),
		gives(ops.NonZero{}, in{bools(0, 0)}, i64().as(1, 0)),
		gives(ops.NonZero{}, in{ramp(0, 3)}, i64().as(2, 0)),
		gives(ops.NonZero{}, in{i32(4).as()}, i64().as(0, 1)),
		refuses(ops.NonZero{}, in{str("a")}, "cannot compute with string"),
	}
})
