package ops_test

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	perm := func(axes ...int) ops.Transpose { return ops.Transpose{Perm: axes} }
	nibbles := packed(tensor.Uint4, 3, 0x21, 0x03)
	return []testCase{
		gives(ops.Transpose{}, in{ramp(2, 3)}, f32(0, 3, 1, 4, 2, 5).as(3, 2)),
		gives(ops.Transpose{}, in{str("a", "b", "c", "d").as(2, 2)}, str("a", "c", "b", "d").as(2, 2)),
		gives(ops.Transpose{}, in{list(1, 2i, 3, 4i).as(2, 2)}, list(1, 3, 2i, 4i).as(2, 2)),
		gives(ops.Transpose{}, in{ramp(0, 3)}, ramp(3, 0)),
		gives(ops.Transpose{}, in{f32(5).as()}, f32(5).as()),
		gives(perm(-1, 0, 1), in{ramp(2, 2, 3)}, f32(0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11).as(3, 2, 2)),
		refuses(perm(0), in{ramp(2, 3)}, "the permutation [0] does not fit rank 2"),
		refuses(perm(1, 1), in{ramp(2, 3)}, "repeat one"),

		gives(ops.Expand{}, in{ramp(2, 1), i64(2, 1, 2)}, f32(0, 0, 1, 1, 0, 0, 1, 1).as(2, 2, 2)),
		gives(ops.Expand{}, in{ramp(2, 3), i64(1)}, ramp(2, 3)),
		gives(ops.Expand{}, in{i64(7).as(), i64(3)}, i64(7, 7, 7)),
		gives(ops.Expand{}, in{ramp(1, 2), i64(0, 1)}, ramp(0, 2)),
		refuses(ops.Expand{}, in{ramp(2), i64(3)}, "do not broadcast"),
		refuses(ops.Expand{}, in{ramp(1), i64(-1)}, "would have the shape [-1]"),
		refuses(ops.Expand{}, in{ramp(1), i64(1 << 28)}, "over the memory limit"),

		gives(ops.Tile{}, in{ramp(2, 2), i64(1, 2)}, f32(0, 1, 0, 1, 2, 3, 2, 3).as(2, 4)),
		gives(ops.Tile{}, in{f16(1, 2).as(2, 1), i64(2, 2)}, f16(1, 1, 2, 2, 1, 1, 2, 2).as(4, 2)),
		gives(ops.Tile{}, in{ramp(2, 2), i64(0, 3)}, ramp(0, 6)),
		refuses(ops.Tile{}, in{ramp(2, 2), i64(2)}, "1 repeat counts for float32[2, 2]"),
		refuses(ops.Tile{}, in{ramp(0), i64(-1)}, "the repeat count -1 is negative"),

		gives(ops.Concat{}, in{ramp(2, 2), f32(4, 5).as(1, 2)}, ramp(3, 2)),
		gives(ops.Concat{Axis: -1}, in{ramp(2, 2), ramp(2, 0), f32(8, 9).as(2, 1)}, f32(0, 1, 8, 2, 3, 9).as(2, 3)),
		gives(ops.Concat{}, in{i64(1), i64(), i64(2, 3)}, i64(1, 2, 3)),
		gives(ops.Concat{}, in{str("a")}, str("a")),
		gives(ops.Concat{}, in{nibbles, nibbles}, packed(tensor.Uint4, 6, 0x21, 0x13, 0x32)),
		refuses(ops.Concat{}, in{ramp(2, 2), ramp(2, 3)}, "cannot join float32[2, 2] and float32[2, 3] along axis 0"),
		refuses(ops.Concat{}, in{ramp(2, 2), ramp(2)}, "cannot join"),
		refuses(ops.Concat{}, in{f32(1), i32(1)}, "element types float32 and int32 differ"),
		refuses(ops.Concat{}, in{ramp(), ramp()}, "out of range for rank 0"),
		refuses(ops.Concat{}, in{}, "wrong number of inputs: 0"),
	}
})
