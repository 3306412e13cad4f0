package ops_test

import "github.com/skiff/skiff/internal/ops"

// The results are those of Python's //, and of NumPy where Python refuses.
var _ = table(func() []testCase {
	return []testCase{
		gives(ops.FloorDiv{}, in{i32(7, -7, 7, -7, -6), i32(2, 2, -2, -2, 2)}, i32(3, -4, -4, 3, -3)),
		gives(ops.FloorDiv{}, in{u64(1<<63 + 1), u64(2)}, u64(1<<62)),
		gives(ops.FloorDiv{}, in{f32(1, -7.5, 1, -1, 1), f32(0.1, 2, 0, inf, inf)}, f32(9, -4, inf, -1, 0)),
		refuses(ops.FloorDiv{}, in{i32(1), f32(1)}, "differ"),
	}
})
