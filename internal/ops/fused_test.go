package ops_test

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	product := ops.MatMul{}
	conv := ops.Conv{Groups: 1}
	x := f32(1, 2).as(1, 2)
	w := f32(1, -1, 2, -3).as(2, 2) // x·w is 5 and -7
	affine := ops.Unary{Fn: ops.Affine, Alpha: 2, Beta: 1}
	codes := ops.Quantization{DType: tensor.Uint8, Scale: 2, Zero: 3}
	pixels := f32(1, 2, 3, 4).as(1, 2, 2)
	filter := f32(1, 1).as(1, 2, 1)
	// The codes 5 and 0 stand for 2 and -3 halves, and 12 and 7 for 2 and -3 twos.
	sum := ops.QuantizedSum{
		Scale:  0.5,
		Addend: ops.Quantization{DType: tensor.Uint8, Scale: 2, Zero: 10},
		Output: ops.Quantization{DType: tensor.Uint8, Scale: 1, Zero: 20},
	}
	expanded := ops.ExpandedDepthwise{
		Pointwise: ops.Fused{Core: conv, Bias: true, Activation: ops.Relu},
		Depthwise: ops.Fused{Core: ops.Conv{Groups: 2}, Bias: true},
	}
	return []testCase{
		gives(ops.Fused{Core: product, Output: codes, Sum: sum}, in{x, w, u8(12, 7).as(1, 2)}, u8(25, 12).as(1, 2)),
		refuses(ops.Fused{Core: product, Output: codes, Sum: sum}, in{x, w, u8(1)}, "the sizes of the addend and the"),
		// The channels are 2, 3 and 1, 0 after the first.
		gives(expanded, in{line(1, 2), f32(1, -1).as(2, 1, 1), f32(1, 2), f32(1, 10, 2, 20).as(2, 1, 2), f32(100, 200)},
			f32(132, 202).as(1, 1, 2)),
		refuses(expanded, in{line(1, 2), f32(1, -1).as(2, 1, 1), f32(1, 2)}, "wrong number of inputs"),
		gives(ops.Fused{Core: product}, in{x, w}, f32(5, -7).as(1, 2)),
		gives(ops.Fused{Core: product, Bias: true}, in{x, w, f32(10, 20)}, f32(15, 13).as(1, 2)),
		gives(ops.Fused{Core: product, Bias: true}, in{ramp(0, 2), w, f32(10, 20)}, ramp(0, 2)),
		gives(ops.Fused{Core: product, Residual: true, Activation: ops.Relu}, in{x, w, f32(-6, 9).as(1, 1, 2)},
			f32(0, 2).as(1, 2)),
		gives(ops.Fused{Core: product, Activation: ops.Relu, Then: affine}, in{x, w}, f32(11, 1).as(1, 2)),
		gives(ops.Fused{Core: product, Output: codes}, in{x, w}, u8(5, 0).as(1, 2)),
		gives(ops.Fused{Core: conv, Bias: true, Residual: true, Gate: true},
			in{pixels, filter, f32(100), line(1000, 2000), f32(10, 1).as(1, 1, 2)}, line(1112, 2134)),
		gives(ops.Fused{Core: ops.ConvTranspose{Groups: 1}, Bias: true}, in{line(2), taps(1, 10), f32(1)}, line(3, 21)),
		refuses(ops.Fused{Core: ops.MatMul{}, Bias: true}, in{f32(1), f32(1)}, "wrong number of inputs"),
		refuses(ops.Fused{Core: product}, in{x, x}, "the inner dimensions differ"),
		refuses(ops.Fused{Core: product, Bias: true}, in{x, w, f32(1)}, "the lengths of the bias and the result"),
		refuses(ops.Fused{Core: product, Residual: true}, in{x, w, w}, "the sizes of the residual and the result"),
		refuses(ops.Fused{Core: conv, Gate: true}, in{pixels, filter, pixels}, "the sizes of the gate and the"),
	}
})
