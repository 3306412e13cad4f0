package ops_test

import (
	"slices"

	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	// The first expert has the rows (0, 1) and (2, 3), and the second (4, 5) and (6, 7).
	x, stack := f32(1, 0, 1, 1, 0, 2).as(3, 2), ramp(4, 2)
	floats := ops.ChosenProduct{Experts: 2, Weights: ops.Encoding{DType: tensor.Float32}}
	halves := ops.ChosenProduct{Experts: 2, Weights: ops.Encoding{DType: tensor.Float16}}
	want := f32(4, 6, 1, 5, 10, 14).as(3, 2)

	// The scale is 0.5 and the code 8 stands for 0, so one expert's weights are all 1, and the other's -2.
	block := func(code byte) []byte {
		return append([]byte{0x00, 0x38}, slices.Repeat([]byte{code | code<<4}, 16)...)
	}
	blocks := ops.ChosenProduct{Experts: 2, Weights: ops.Encoding{DType: tensor.Uint8, Format: quant.Q4_0}}
	stored := u8(slices.Concat(block(10), block(4))...).as(2, 18)
	return []testCase{
		infers(ops.Mixture{}, in{ramp(2, 3), i64(0, 1).as(2, 1), ramp(2, 1)}, "float32[2, 3]"),
		refuses(ops.Mixture{}, in{ramp(2, 3), i64(0, 1).as(2, 1), ramp(2, 2)}, "but their weights"),

		gives(floats, in{x, stack, i64(1, 0, 1)}, want),
		gives(halves, in{x, stack.to(tensor.Float16), i64(1, 0, 1)}, want),
		gives(blocks, in{ramp(2, 32), stored, i64(1, 0)}, f32(-2*496, 1520).as(2, 1)),
		refuses(floats, in{x, stack, i64(1, 2, 0)}, "out of range"),
		refuses(floats, in{x, stack, i64(1, 0)}, "the numbers of rows and of choices"),
		refuses(floats, in{x, ramp(2, 4), i64(1, 0, 1)}, "the widths of the rows and the weights"),
		refuses(floats, in{x, ramp(3, 2), i64(1, 0, 1)}, "2 experts cannot share 3 rows"),
	}
})
