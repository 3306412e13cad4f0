package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	a := f32(1, 2, 3, 4).as(2, 2)
	transposed := ops.MatMul{TransposeB: true}
	return []testCase{
		gives(ops.MatMul{}, in{a, ramp(2, 3)}, f32(6, 9, 12, 12, 19, 26).as(2, 3)),
		gives(ops.MatMul{}, in{f32(1, 10), a}, f32(31, 42)),
		gives(ops.MatMul{}, in{a, f32(1, 10)}, f32(21, 43)),
		gives(ops.MatMul{}, in{f32(1, 2), f32(3, 4)}, f32(11).as()),
		gives(ops.MatMul{}, in{f32(1, 10), ramp(2, 2, 1)}, f32(10, 32).as(2, 1)),
		gives(ops.MatMul{}, in{a.as(2, 1, 1, 2), ramp(3, 2, 1)}, f32(2, 8, 14, 4, 18, 32).as(2, 3, 1, 1)),
		gives(ops.MatMul{}, in{ramp(2, 0), ramp(0, 1)}, f32(0, 0).as(2, 1)),
		gives(ops.MatMul{}, in{ramp(0, 2), a}, ramp(0, 2)),
		gives(ops.MatMul{}, in{f32(0, 1), f32(inf, 1)}, f32(nan).as()),
		gives(ops.MatMul{}, in{f16(2048, 1, 1), f16(1, 1, 1)}, f16(2050).as()),
		gives(ops.MatMul{}, in{i64(1<<53, -1), i64(1, -1)}, i64(1<<53+1).as()),
		gives(ops.MatMul{}, in{u8(200, 1), u8(2, 3)}, u8(403-256).as()),
		gives(transposed, in{a, ramp(3, 2)}, f32(2, 8, 14, 4, 18, 32).as(2, 3)),
		gives(transposed, in{a, f32(1, 10)}, f32(21, 43)),
		refuses(ops.MatMul{}, in{a, ramp(3, 2)}, "the inner dimensions differ"),
		refuses(transposed, in{a, ramp(2, 3)}, "the inner dimensions differ"),
		refuses(ops.MatMul{}, in{a, ramp()}, "cannot multiply float32[2, 2] by float32[]"),
		refuses(ops.MatMul{}, in{ramp(2, 1, 1), ramp(3, 1, 1)}, "do not broadcast"),
		refuses(ops.MatMul{}, in{f32(1), f16(1)}, "element types float32 and float16 differ"),
	}
})
