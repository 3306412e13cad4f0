package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
)

var _ = table(func() []testCase {
	floats := in{f32(1, 2, 3, nan, nan, inf), f32(2, 2, 2, 2, nan, inf)}
	integers := in{i64(1<<53-1, 1<<53, 1<<53+1), i64(1 << 53)}
	texts := in{str("a", "ab", "b"), str("ab").as()}
	return []testCase{
		gives(ops.Equal, floats, bools(0, 1, 0, 0, 0, 1)),
		gives(ops.Equal, integers, bools(0, 1, 0)),
		gives(ops.Equal, texts, bools(0, 1, 0)),
		gives(ops.Equal, in{f32(math.Copysign(0, -1)), f32(0)}, bools(1)),
		gives(ops.Equal, in{bools(0, 1), bools(1)}, bools(0, 1)),
		gives(ops.NotEqual, floats, bools(1, 0, 1, 1, 1, 0)),
		gives(ops.NotEqual, integers, bools(1, 0, 1)),
		gives(ops.Less, floats, bools(1, 0, 0, 0, 0, 0)),
		gives(ops.Less, integers, bools(1, 0, 0)),
		gives(ops.Less, texts, bools(1, 0, 0)),
		gives(ops.Less, in{u64(1, 1<<63), u64(2)}, bools(1, 0)),
		gives(ops.Less, in{ramp(2, 1), ramp(3)}, bools(0, 1, 1, 0, 0, 1).as(2, 3)),
		gives(ops.Less, in{ramp(0), f32(1)}, bools()),
		gives(ops.LessOrEqual, floats, bools(1, 1, 0, 0, 0, 1)),
		gives(ops.LessOrEqual, integers, bools(1, 1, 0)),
		refuses(ops.Equal, in{i32(1), i64(1)}, "element types int32 and int64 differ"),
		refuses(ops.Less, in{ramp(2), ramp(3)}, "do not broadcast"),
		refuses(ops.Less, in{list(1i), list(1i)}, "cannot compute with complex128"),

		gives(ops.Where{}, in{bools(1, 1, 0, 1), f32(1, 2, nan, 4), f32(nan, 6, 7, 8)}, f32(1, 2, 7, 4)),
		gives(ops.Where{}, in{bools(0, 1).as(2, 1), f32(1, 2), f32(9).as()}, f32(9, 9, 1, 2).as(2, 2)),
		gives(ops.Where{}, in{bools(1, 0), i64(1), i64(2, 3)}, i64(1, 3)),
		gives(ops.Where{}, in{bools(1, 0, 1), str("y"), str("a", "b", "c")}, str("y", "b", "y")),
		gives(ops.Where{}, in{bools(), f32(1), f32(2)}, f32()),
		refuses(ops.Where{}, in{u8(1), f32(1), f32(2)}, "the condition is uint8, want bool"),
		refuses(ops.Where{}, in{bools(1), f32(1), i32(2)}, "element types float32 and int32 differ"),
		refuses(ops.Where{}, in{bools(1, 0), f32(1), ramp(3)}, "do not broadcast"),
	}
})
