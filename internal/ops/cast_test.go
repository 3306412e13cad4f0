package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	const e4m3, e5m2, e8m0 = tensor.Float8E4M3FN, tensor.Float8E5M2, tensor.Float8E8M0
	to := func(dtype tensor.DType) ops.Cast { return ops.Cast{To: dtype} }
	saturate := func(dtype tensor.DType) ops.Cast { return ops.Cast{To: dtype, Saturate: true} }
	power := func(rounding graph.Rounding) ops.Cast { return ops.Cast{To: e8m0, Rounding: rounding} }
	return []testCase{
		gives(to(tensor.Int32), in{f32(1.9, -1.9, 0.5, 7).as(2, 2)}, i32(1, -1, 0, 7).as(2, 2)),
		gives(to(tensor.Uint8), in{i32(-1, 256, 300)}, u8(255, 0, 44)),
		gives(to(tensor.Int32), in{i64(1<<32+5, -3)}, i32(5, -3)),
		gives(to(tensor.Int64), in{i32(-3, 4)}, i64(-3, 4)),
		gives(to(tensor.Int64), in{u64(math.MaxUint64, 1<<53+1)}, i64(-1, 1<<53+1)),
		gives(to(tensor.Float64), in{u64(1 << 63)}, f64(0x1p63)),
		gives(to(tensor.Float32), in{f64(1e300, nan)}, list(float32(inf), float32(nan))),
		gives(to(tensor.Bool), in{f32(0, 0.1, -2, nan)}, list(false, true, true, true)),
		gives(to(tensor.Bool), in{i64(0, 256)}, list(false, true)),
		gives(to(tensor.Float32), in{bools(0, 1)}, f32(0, 1)),
		gives(to(tensor.Int8), in{ramp(2, 0)}, i8().as(2, 0)),
		// A tie goes to even, but a float64 just past one must not be rounded onto it first.
		gives(to(tensor.Float16), in{f64(1+0x1p-11, 1+0x1p-11+0x1p-40, 0x1p-24, 65520)},
			list[tensor.F16](0x3c00, 0x3c01, 0x0001, 0x7c00)),
		gives(to(tensor.BFloat16), in{f32(1+0x1p-8, 1+3*0x1p-8, -2)}, list[tensor.BF16](0x3f80, 0x3f82, 0xc000)),
		gives(to(tensor.Float32), in{list[tensor.F16](0x3e00, 0xfc00)}, f32(1.5, -inf)),
		gives(saturate(tensor.Int8), in{f32(-200, -1.9, 200, inf, nan)}, i8(-128, -1, 127, 127, -128)),
		gives(saturate(tensor.Uint8), in{i32(-1, 7, 300)}, u8(0, 7, 255)),
		gives(saturate(tensor.Int32), in{i64(1<<40, -1<<40)}, i32(math.MaxInt32, math.MinInt32)),
		gives(to(e4m3), in{f32(1, -1.5, 448, 1000)}, packed(e4m3, 4, 0x38, 0xbc, 0x7e, 0x7f)),
		gives(saturate(e4m3), in{f32(1000, -inf)}, packed(e4m3, 2, 0x7e, 0xfe)),
		gives(to(e5m2), in{f32(1, 1e6)}, packed(e5m2, 2, 0x3c, 0x7c)),
		gives(to(tensor.Float32), in{packed(e4m3, 3, 0x01, 0xc0, 0x7f)}, f32(0x1p-9, -2, nan)),
		gives(power(graph.RoundUp), in{f32(1, 1.25, 1.5)}, packed(e8m0, 3, 127, 128, 128)),
		gives(power(graph.RoundDown), in{f32(1, 1.25, 1.5)}, packed(e8m0, 3, 127, 127, 127)),
		gives(power(graph.RoundNearest), in{f32(1, 1.25, 1.5)}, packed(e8m0, 3, 127, 127, 128)),
		gives(to(tensor.Int4), in{i32(1, -2, 9)}, packed(tensor.Int4, 3, 0xe1, 0x09)),
		gives(saturate(tensor.Int4), in{f32(9, -9)}, packed(tensor.Int4, 2, 0x87)),
		gives(to(tensor.Int32), in{packed(tensor.Int4, 3, 0xe1, 0x08)}, i32(1, -2, -8)),
		gives(to(tensor.Uint8), in{packed(tensor.Uint2, 4, 0b00_11_10_01)}, u8(1, 2, 3, 0)),
		refuses(to(tensor.String), in{f32(1)}, "cannot compute with string"),
		refuses(to(tensor.Float32), in{list(1i)}, "cannot compute with complex128"),

		gives(ops.BitCast{To: tensor.Int32}, in{f32(1, -2).as(2, 1)}, i32(0x3f800000, -0x40000000).as(2, 1)),
		gives(ops.BitCast{To: tensor.Int8}, in{u8(255, 1)}, i8(-1, 1)),
		gives(ops.BitCast{To: tensor.Bool}, in{u8(0, 1, 2)}, list(false, true, true)),
		refuses(ops.BitCast{To: tensor.Int64}, in{f32(1, 2)}, "cannot read the bits of float32 as int64"),
		refuses(ops.BitCast{To: tensor.String}, in{str("a")}, "cannot read the bits of string"),
	}
})

// Saturation at 64 bits, where a float64 cannot tell the limit from its neighbours.
var _ = table(func() []testCase {
	signed, unsigned := ops.Cast{To: tensor.Int64, Saturate: true}, ops.Cast{To: tensor.Uint64, Saturate: true}
	return []testCase{
		gives(signed, in{f64(1<<63, inf, -inf, nan)}, i64(math.MaxInt64, math.MaxInt64, math.MinInt64, math.MinInt64)),
		gives(signed, in{u64(math.MaxUint64, 1<<63, 1<<63-2)}, i64(math.MaxInt64, math.MaxInt64, 1<<63-2)),
		gives(unsigned, in{i64(-1, math.MaxInt64)}, u64(0, math.MaxInt64)),
		gives(unsigned, in{f64(1<<64, 1<<63, -3)}, u64(math.MaxUint64, 1<<63, 0)),
	}
})
