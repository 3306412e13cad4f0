package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	const e4m3 = tensor.Float8E4M3FN
	dynamic := ops.DynamicQuantize{}
	return []testCase{
		gives(ops.Quantize{}, in{f32(1, 3, 5, -1, 1000, -1000), f32(2), u8(11)}, u8(11, 13, 13, 11, 255, 0)),
		gives(ops.Quantize{}, in{f16(inf, -inf, nan, -3), f16(1), i8(0)}, i8(127, -128, -128, -3)),
		gives(ops.Quantize{}, in{f32(4, 4, 8, 8).as(2, 2), f32(1, 4), u8(0, 100)}, u8(4, 101, 8, 102).as(2, 2)),
		gives(ops.Quantize{}, in{f32(0x1p24, 0x1p40), f32(1), i32(1)}, i32(1<<24+1, math.MaxInt32)),
		gives(ops.Quantize{}, in{f32(2, 99), f32(1), packed(tensor.Int4, 1, 1)}, packed(tensor.Int4, 2, 0x73)),
		gives(ops.Quantize{}, in{f32(3, 1e4), f32(2), packed(e4m3, 1, 0)}, packed(e4m3, 2, 0x3c, 0x7e)),
		gives(ops.Quantize{Overflows: true}, in{f32(3, 1e4), f32(2), packed(e4m3, 1, 0)}, packed(e4m3, 2, 0x3c, 0x7f)),
		gives(ops.Quantize{}, in{f32(), f32(1), u8(0)}, u8()),
		gives(ops.Dequantize{}, in{i32(1<<30 + 1), f32(2), i32(1 << 30)}, f32(2)),
		refuses(ops.Quantize{}, in{f32(1), f16(1), u8(0)}, "the input is float32, but the scale is float16"),
		refuses(ops.Quantize{}, in{f32(1), f32(1), i64(0)}, "int64 is not a quantised type"),
		refuses(ops.Quantize{}, in{i32(1), i32(1), u8(0)}, "want a floating-point type"),
		refuses(ops.Quantize{}, in{ramp(2), ramp(3), u8(0)}, "do not broadcast"),

		gives(ops.Dequantize{}, in{u8(0, 128, 255), f32(0.5).as(), u8(128).as()}, f32(-64, 0, 63.5)),
		gives(ops.Dequantize{}, in{i8(-128, 127), f16(1, 2), i8(127, -128)}, f16(-255, 510)),
		gives(ops.Dequantize{}, in{packed(tensor.Uint4, 2, 0xf1), f32(2), f32(7.5)}, f32(-13, 15)),
		gives(ops.Dequantize{}, in{packed(e4m3, 1, 0x3c), f32(2), packed(e4m3, 1, 0)}, f32(3)),
		gives(ops.Dequantize{}, in{i32(1<<24 + 1), f64(1), i32(1 << 24)}, f64(1)),
		refuses(ops.Dequantize{}, in{u8(1), f32(1), i8(0)}, "the input is uint8, but the zero point is int8"),
		refuses(ops.Dequantize{}, in{f32(1), f32(1), f32(0)}, "float32 is not a quantised type"),
		refuses(ops.Dequantize{}, in{u8(1), i32(1), u8(0)}, "want a floating-point type"),

		gives(dynamic, in{f32(-10, 0, 3, 500).as(2, 2)}, u8(0, 5, 7, 255).as(2, 2), f32(2).as(), u8(5).as()),
		gives(dynamic, in{f32(100, 510)}, u8(50, 255), f32(2).as(), u8(0).as()),
		gives(dynamic, in{f32(-100, -510)}, u8(205, 0), f32(2).as(), u8(255).as()),
		gives(dynamic, in{f32(0, 0)}, u8(0, 0), f32(1).as(), u8(0).as()),
		gives(dynamic, in{f32()}, u8(), f32(1).as(), u8(0).as()),
		refuses(dynamic, in{f16(1)}, "the input is float16, want float32"),
	}
})
