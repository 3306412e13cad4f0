package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	old := f32(1, 2, 3, 4).as(2, 1, 2, 1)
	fresh := f32(8, 9).as(2, 1, 1, 1)
	return []testCase{
		gives(ops.Append{}, in{old, fresh, i32(2, 1), i64(3)}, f32(1, 2, 8, 3, 9, 0).as(2, 1, 3, 1)),
		gives(ops.Append{}, in{old, fresh, i64(0, 0), i64(1)}, f32(8, 0, 9, 0).as(2, 1, 2, 1)),
		gives(ops.Append{}, in{ramp(2, 1, 0, 1), fresh, i64(0, 0), i64(1)}, fresh),
		gives(ops.Append{}, in{old, ramp(2, 1, 0, 1), i64(1, 2), i64(2)}, f32(1, 0, 3, 4).as(2, 1, 2, 1)),
		gives(ops.Append{}, in{f16(1, 2, 3, 4).as(1, 2, 1, 2), f16(5, 6, 7, 8).as(1, 2, 1, 2), i64(1), i64(2)},
			f16(1, 2, 5, 6, 3, 4, 7, 8).as(1, 2, 2, 2)),
		refuses(ops.Append{}, in{old, fresh, i64(1, 2), i64(2)}, "sequence 1 would have 2 old steps and 1 new"),
		refuses(ops.Append{}, in{old, fresh, i64(3, 0), i64(9)}, "but the cache has 2"),
		refuses(ops.Append{}, in{old, fresh, i64(-1, 0), i64(9)}, "would have -1 old steps"),
		refuses(ops.Append{}, in{old, fresh, i64(0), i64(9)}, "the numbers of lengths and sequences"),
		refuses(ops.Append{}, in{old, ramp(2, 1, 1, 2), i64(0, 0), i64(9)}, "the new steps and the cache: 2 and 1"),
		refuses(ops.Append{}, in{old, ramp(2), i64(0, 0), i64(9)}, "cannot append float32[2]"),
		refuses(ops.Append{}, in{old, f16(1), i64(0, 0), i64(9)}, "the new steps are float16"),
	}
})
