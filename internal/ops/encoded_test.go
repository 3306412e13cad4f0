package ops_test

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	constant := func(a array) ops.Value { return graph.Const(&a.Array) }
	plain, transposed := ops.MatMul{}, ops.MatMul{TransposeB: true}
	halves := ops.EncodedProduct{Core: plain, Weights: ops.Encoding{DType: tensor.Float16}}
	// Two outputs of two blocks, whose weights come to 2 4 | 20 30 and -1 0 | 0.5 1.
	blocks := func(core ops.MatMul, scales, zeros array) ops.EncodedProduct {
		encoding := ops.Encoding{DType: tensor.Int8, Block: 2, Scales: constant(scales), Zeros: constant(zeros)}
		return ops.EncodedProduct{Core: core, Weights: encoding}
	}
	byRows := blocks(transposed, f32(2, 10, 1, 0.5).as(2, 2), f32(0, 1, 6, 6).as(2, 2))
	byColumns := blocks(plain, f32(2, 1, 10, 0.5).as(2, 2), f32(0, 6, 1, 6).as(2, 2))
	integers := blocks(plain, f64(0.5, 2).as(1, 2), f32(0, 5).as(1, 2))
	integers.Input = &ops.QuantizedInput{Zero: 10, Offsets: []int64{1, 100}}
	codes := i8(1, 2, 3, 4).as(2, 2)
	return []testCase{
		gives(halves, in{f32(1, 2), f16(0.5, 3).as(2, 1)}, f32(6.5)),
		gives(byRows, in{f32(1, 1, 1, 2), i8(1, 2, 3, 4, 5, 6, 7, 8).as(2, 4)}, f32(86, 1.5)),
		gives(byColumns, in{f32(1, 1, 1, 2), i8(1, 5, 2, 6, 3, 7, 4, 8).as(4, 2)}, f32(86, 1.5)),
		gives(integers, in{u8(11, 12), codes}, f32((7+1)*0.5, (-5+100)*2)),
		// From 0 to 510, the input's scale is 2 and its zero point 0.
		gives(integers, in{f32(510, 4), codes}, f32((255+6+1)*0.5*2, (-765-2+100)*2*2)),
		refuses(halves, in{f32(1), f32(1).as(1, 1)}, "want elements of float16"),
		refuses(halves, in{f32(1, 2), f16(1).as(1, 1)}, "the inner dimensions differ"),
	}
})
