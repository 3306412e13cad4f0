package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
)

var _ = table(func() []testCase {
	const most, least = math.MaxInt64, math.MinInt64
	ofFive := func(start, end, step int64) in {
		return in{i64(0, 1, 2, 3, 4), i64(start), i64(end), i64(0), i64(step)}
	}
	halves := ops.Split{Parts: 2}
	return []testCase{
		gives(ops.Slice{}, ofFive(1, 3, 1), i64(1, 2)),
		gives(ops.Slice{}, ofFive(-3, -1, 1), i64(2, 3)),
		gives(ops.Slice{}, ofFive(-9, 9, 2), i64(0, 2, 4)),
		gives(ops.Slice{}, ofFive(least, most, most), i64(0)),
		gives(ops.Slice{}, ofFive(3, 1, 1), i64()),
		gives(ops.Slice{}, ofFive(5, 9, 1), i64()),
		gives(ops.Slice{}, ofFive(-1, least, -1), i64(4, 3, 2, 1, 0)),
		gives(ops.Slice{}, ofFive(9, 0, -2), i64(4, 2)),
		gives(ops.Slice{}, ofFive(most, least, least), i64(4)),
		gives(ops.Slice{}, ofFive(1, 3, -1), i64()),
		gives(ops.Slice{}, in{ramp(3, 4), i32(3, 1), i32(0, 3), i32(-1, 0), i32(-2, 1)}, f32(7, 5, 11, 9).as(2, 2)),
		gives(ops.Slice{}, in{ramp(2, 2), i64(), i64(), i64(), i64()}, ramp(2, 2)),
		gives(ops.Slice{}, in{ramp(0), i64(-1), i64(most), i64(0), i64(1)}, ramp(0)),
		gives(ops.Slice{}, in{f32(), i64(0), i64(math.MinInt64), i64(0), i64(-1)}, f32()),
		refuses(ops.Slice{}, ofFive(0, 1, 0), "a step is 0"),
		refuses(ops.Slice{}, in{ramp(2), i64(0), i64(1, 1), i64(0), i64(1)}, "have 1, 2, 1 and 1 elements"),
		refuses(ops.Slice{}, in{ramp(2), i64(0), i64(1), i64(1), i64(1)}, "axis 1 is out of range"),

		gives(halves, in{i64(1, 2, 3, 4)}, i64(1, 2), i64(3, 4)),
		gives(halves, in{ramp(3), i64(0, 3)}, ramp(0), ramp(3)),
		gives(halves, in{ramp(0)}, ramp(0), ramp(0)),
		gives(ops.Split{Axis: -1, Parts: 2}, in{ramp(2, 3), i64(-1, 1)}, f32(0, 1, 3, 4).as(2, 2), f32(2, 5).as(2, 1)),
		gives(ops.Split{Parts: 3, Uneven: true}, in{ramp(5)}, f32(0, 1), f32(2, 3), f32(4)),
		gives(ops.Split{Parts: 3, Uneven: true}, in{ramp(4)}, f32(0, 1), f32(2, 3), f32()),
		refuses(halves, in{ramp(3)}, "cannot split 3 into 2 equal parts"),
		refuses(halves, in{ramp(3), i64(3)}, "1 lengths for 2 parts"),
		refuses(halves, in{ramp(3), i64(1, 1)}, "cannot split 3 into lengths [1, 1]"),
		refuses(halves, in{ramp(3), i64(4, -1)}, "cannot split 3 into lengths [4, -1]"),
		refuses(halves, in{ramp(3), i64(-1, -1)}, "cannot split 3 into lengths [-1, -1]"),
		refuses(ops.Split{}, in{ramp(3)}, "cannot split into 0 parts"),
	}
})
