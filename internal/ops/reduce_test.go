package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	sum := ops.Reduce{Fn: ops.Sum}
	mean := ops.Reduce{Fn: ops.Mean}
	product := ops.Reduce{Fn: ops.Product}
	maximum := ops.Reduce{Fn: ops.Maximum}
	minimum := ops.Reduce{Fn: ops.Minimum}
	x := f32(1, 2, 3, 4, 5, 6).as(2, 3)
	return []testCase{
		gives(sum, in{x}, f32(21).as()),
		gives(sum, in{x, i64(0)}, f32(5, 7, 9)),
		gives(sum, in{x, i32(-1).as()}, f32(6, 15)),
		gives(sum, in{x, i64()}, x),
		gives(sum, in{f32(3).as()}, f32(3).as()),
		gives(sum, in{ramp(2, 2, 2), i64(2, 0)}, f32(0+1+4+5, 2+3+6+7)),
		gives(sum, in{ramp(2, 0), i64(1)}, f32(0, 0)),
		gives(sum, in{ramp(2, 0), i64(0)}, f32()),
		gives(sum, in{f16(2048, 1, 1)}, f16(2050).as()), // rounded once, at the end
		gives(sum, in{i64(1<<53, 1)}, i64(1<<53+1).as()),
		gives(ops.Reduce{Keep: true}, in{x}, f32(21).as(1, 1)),
		gives(ops.Reduce{Keep: true}, in{ramp(2, 2, 2), i64(-2)}, f32(2, 4, 10, 12).as(2, 1, 2)),
		gives(mean, in{x, i64(1)}, f32(2, 5)),
		gives(mean, in{f32()}, f32(nan).as()),
		gives(mean, in{i8(100, 101, -3, -4).as(2, 2), i64(1)}, i8(100, -3)),
		gives(mean, in{i32()}, i32(0).as()),
		gives(product, in{x, i64(1)}, f32(6, 120)),
		gives(product, in{i64(2, -3, 4), i64(0)}, i64(-24).as()),
		gives(product, in{i64()}, i64(1).as()),
		gives(maximum, in{f32(-3, -2, nan, 1).as(2, 2), i64(1)}, f32(-2, nan)),
		gives(maximum, in{f32()}, f32(-inf).as()),
		gives(maximum, in{i8()}, i8(-128).as()),
		gives(maximum, in{u64(1, 1<<63)}, u64(1<<63).as()),
		gives(maximum, in{bools(0, 0, 0, 1).as(2, 2), i64(1)}, bools(0, 1)),
		gives(minimum, in{f32(3, 2, 1, nan).as(2, 2), i64(1)}, f32(2, nan)),
		gives(minimum, in{f32()}, f32(inf).as()),
		gives(minimum, in{i64()}, i64(math.MaxInt64).as()),
		gives(minimum, in{u8()}, u8(255).as()),
		gives(minimum, in{bools()}, bools(1).as()),
		refuses(sum, in{x, i64(2)}, "axis 2 is out of range for rank 2"),
		refuses(sum, in{x, i64(1, -1)}, "axes [1 -1] repeat one"),
		refuses(sum, in{x, f32(0)}, "want a list of integers"),
		refuses(maximum, in{str("a")}, "cannot compute with string"),

		gives(ops.CumSum{}, in{x, i64(-1).as()}, f32(1, 3, 6, 4, 9, 15).as(2, 3)),
		gives(ops.CumSum{}, in{x, i32(0)}, f32(1, 2, 3, 5, 7, 9).as(2, 3)),
		gives(ops.CumSum{}, in{f32(1, nan, 1), i64(0)}, f32(1, nan, nan)),
		gives(ops.CumSum{}, in{ramp(2, 0), i64(1)}, ramp(2, 0)),
		gives(ops.CumSum{Exclusive: true}, in{f32(1, 2, inf), i64(0)}, f32(0, 1, 3)),
		gives(ops.CumSum{Reverse: true}, in{i32(1, 2, 3), i64(0)}, i32(6, 5, 3)),
		gives(ops.CumSum{Exclusive: true, Reverse: true}, in{u8(1, 2, 3), i64(0)}, u8(5, 3, 0)),
		refuses(ops.CumSum{}, in{x, i64(-3)}, "axis -3 is out of range"),
		refuses(ops.CumSum{}, in{x, i64(0, 1)}, "want one integer"),

		gives(ops.CastReduce{To: tensor.Int64}, in{i8(100, 100, 100)}, i64(300).as()),
		refuses(ops.CastReduce{To: tensor.String}, in{i8(1)}, "cannot compute with string"),
	}
})
