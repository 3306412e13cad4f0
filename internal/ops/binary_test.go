package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
)

var _ = table(func() []testCase {
	signs := in{i32(7, -7, 7, -7, -6), i32(3, 3, -3, -3, 3)}
	floatSigns := in{f32(5.5, -5.5, 5.5, -5.5, 1), f32(2, 2, -2, -2, 0)}
	truths := in{bools(0, 0, 1, 1), bools(0, 1, 0, 1)}
	return []testCase{
		gives(ops.Add, in{f32(1, 2, 3, 4).as(2, 2), f32(10, 20)}, f32(11, 22, 13, 24).as(2, 2)),
		gives(ops.Add, in{f32(10, 20).as(2, 1), ramp(1, 3)}, f32(10, 11, 12, 20, 21, 22).as(2, 3)),
		gives(ops.Add, in{ramp(2, 1, 2), f32(10, 20).as(2, 1)}, f32(10, 11, 20, 21, 12, 13, 22, 23).as(2, 2, 2)),
		gives(ops.Add, in{f32(1).as(), f32(2).as()}, f32(3).as()),
		gives(ops.Add, in{ramp(0, 1), ramp(3)}, ramp(0, 3)),
		gives(ops.Add, in{f32(inf, inf, nan), f32(1, -inf, 1)}, f32(inf, nan, nan)),
		gives(ops.Add, in{f16(2048, 2048, 65504), f16(1, 3, 32)}, f16(2048, 2052, inf)), // ties go to even
		gives(ops.Add, in{i8(127), i8(1)}, i8(-128)),
		gives(ops.Add, in{i32(math.MaxInt32, 1), i32(1)}, i32(math.MinInt32, 2)),
		gives(ops.Add, in{i64(1<<53, math.MaxInt64), i64(1)}, i64(1<<53+1, math.MinInt64)),
		gives(ops.Sub, in{f64(1).as(), f64(0.25, 3)}, f64(0.75, -2)),
		gives(ops.Sub, in{u8(1, 5), u8(2)}, u8(255, 3)),
		gives(ops.Sub, in{i64(1, 5), i64(2)}, i64(-1, 3)),
		gives(ops.Mul, in{f32(1.5, 0), f32(-2, inf)}, f32(-3, nan)),
		gives(ops.Mul, in{i64(-3, 1<<32), i64(4, 1<<32)}, i64(-12, 0)),
		gives(ops.Div, in{f32(1, 1, -1, 0), f32(4, 0, 0, 0)}, f32(0.25, inf, -inf, nan)),
		gives(ops.Div, signs, i32(2, -2, -2, 2, -2)),
		gives(ops.Div, in{i64(math.MinInt64), i64(-1)}, i64(math.MinInt64)),
		gives(ops.Div, in{u64(math.MaxUint64), u64(2)}, u64(math.MaxInt64)),
		gives(ops.Mod, signs, i32(1, 2, -2, -1, 0)),
		gives(ops.Mod, floatSigns, f32(1.5, 0.5, -0.5, -1.5, nan)),
		gives(ops.Mod, in{u64(math.MaxUint64), u64(10)}, u64(5)),
		gives(ops.Rem, signs, i32(1, -1, 1, -1, 0)),
		gives(ops.Rem, floatSigns, f32(1.5, -1.5, 1.5, -1.5, nan)),
		gives(ops.Pow, in{f32(2, 9, -2, -2, 0, nan), f32(-2, 0.5, 3, 0.5, 0, 0)}, f32(0.25, 3, -8, nan, 1, 1)),
		gives(ops.Pow, in{i64(-2, 0, 3), i64(3, 0, 39)}, i64(-8, 1, 4052555153018976267)),
		gives(ops.Pow, in{i32(2, 1, -1, -1), i32(-1, -5, -3, -2)}, i32(0, 1, -1, 1)),
		gives(ops.Max, in{f32(1, -inf, nan, 1), f32(2, -3, 1, nan)}, f32(2, -3, nan, nan)),
		gives(ops.Max, in{i64(-1, 5), i64(2)}, i64(2, 5)),
		gives(ops.Max, in{u64(1 << 63), u64(1)}, u64(1<<63)),
		gives(ops.Min, in{f32(1, -inf, nan, 1), f32(2, -3, 1, nan)}, f32(1, -inf, nan, nan)),
		gives(ops.Min, in{i64(-1, 5), i64(2)}, i64(-1, 2)),
		gives(ops.PRelu, in{f32(-4, -4, 4, nan).as(2, 2), f32(0.5, -2)}, f32(-2, 8, 4, nan).as(2, 2)),
		gives(ops.PRelu, in{i32(-4, 4), i32(3)}, i32(-12, 4)),
		gives(ops.And, truths, bools(0, 0, 0, 1)),
		gives(ops.And, in{i8(0b1100, -1), i8(0b1010)}, i8(0b1000, 0b1010)),
		gives(ops.Or, truths, bools(0, 1, 1, 1)),
		gives(ops.Or, in{i8(0b1100, -1), i8(0b1010)}, i8(0b1110, -1)),
		gives(ops.Xor, truths, bools(0, 1, 1, 0)),
		gives(ops.Xor, in{i8(0b1100, -1), i8(0b1010)}, i8(0b0110, -11)),
		gives(ops.ShiftLeft, in{u8(3), u8(1, 7, 8, 200)}, u8(6, 128, 0, 0)),
		gives(ops.ShiftRight, in{u64(1 << 63), u64(1, 63, 64)}, u64(1<<62, 1, 0)),
		gives(ops.ShiftRight, in{i8(-7, 7), i8(1)}, i8(-4, 3)),
		refuses(ops.Add, in{ramp(2, 3), ramp(2)}, "shapes [2, 3] and [2] do not broadcast"),
		refuses(ops.Add, in{ramp(0), ramp(2)}, "do not broadcast"),
		refuses(ops.Add, in{f32(1), f64(1)}, "element types float32 and float64 differ"),
		refuses(ops.Add, in{str("a"), str("b")}, "cannot compute with string"),
		refuses(ops.Add, in{f32(1)}, "wrong number of inputs: 1"),
		refuses(ops.Div, in{i64(1), i64(0)}, "integer division by zero"),
		refuses(ops.Mod, in{u8(1), u8(0)}, "integer division by zero"),
		refuses(ops.Rem, in{i32(1), i32(0)}, "integer division by zero"),
		refuses(ops.And, in{f32(1), f32(1)}, "want integers or booleans, got float32"),
		refuses(ops.ShiftRight, in{f16(1), f16(1)}, "want integers or booleans"),
	}
})
