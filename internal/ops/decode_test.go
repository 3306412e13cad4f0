package ops_test

import (
	"slices"

	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	// The scale is 0.5. Byte i has the codes of the weights i and 16+i, and 8 stands for 0.
	block, weights := []byte{0x00, 0x38}, make([]float64, 32)
	for i := range 16 {
		block = append(block, byte(i|3<<4))
		weights[i], weights[16+i] = float64(i-8)/2, -2.5
	}
	op := ops.DecodeBlocks{Format: quant.Q4_0}
	product := ops.EncodedProduct{
		Core: ops.MatMul{TransposeB: true}, Weights: ops.Encoding{DType: tensor.Uint8, Format: quant.Q4_0},
	}
	stored := u8(block...).as(1, 18)
	return []testCase{
		gives(product, in{f32(slices.Repeat([]float64{2}, 32)...), stored}, f32(-88)),
		gives(ops.TiedRows{Product: product}, in{stored, i64(0)}, f32(weights...).as(1, 32)),
		refuses(ops.TiedRows{Product: product}, in{f32(1).as(1, 1), i64(0)}, "want elements of uint8"),
		gives(op, in{stored}, f32(weights...).as(1, 32)),
		refuses(op, in{u8(1, 2, 3)}, "rows of 3 bytes are not whole blocks of Q4_0"),
	}
})
