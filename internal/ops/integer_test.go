package ops_test

import (
	"slices"

	"github.com/skiff/skiff/internal/ops"
)

var _ = table(func() []testCase {
	product := ops.IntegerProduct{Core: ops.MatMul{}}
	transposed := ops.IntegerProduct{Core: ops.MatMul{TransposeB: true}}
	conv := ops.IntegerProduct{Core: ops.Conv{Window: ops.Window{Pads: []int{1, 0}}, Groups: 1}}
	// An odd sum of more than 258 of the largest products is no float32.
	full := func(n int) array { return u8(slices.Repeat([]uint8{255}, n)...) }
	zero := u8(0).as()
	return []testCase{
		gives(product, in{u8(11, 12).as(1, 2), i8(1, 2, 3, 4).as(2, 2), u8(10), i8(0, 5)}, i32(7, -5).as(1, 2)),
		gives(product, in{u8(0), i8(127), u8(255), i8(-128)}, i32(-255*255).as()),
		gives(product, in{u8().as(1, 0), u8().as(0, 2), zero, zero}, i32(0, 0).as(1, 2)),
		gives(product, in{full(259), full(259).as(259, 1), zero, zero}, i32(259*255*255)),
		gives(transposed, in{full(601), full(601).as(1, 601), zero, zero}, i32(601*255*255)),
		gives(product, in{full(20001), full(20001), zero, zero}, i32(20001*255*255).as()),
		// Padding stands for the zero point.
		gives(conv, in{u8(6, 7).as(1, 2, 1), u8(11, 2).as(1, 1, 2), u8(5), u8(1)}, i32(1, 12).as(1, 2, 1)),
		gives(conv, in{full(259).as(1, 1, 259), full(259).as(1, 259, 1), zero, zero}, i32(0, 259*255*255).as(1, 2, 1)),
		refuses(product, in{i32(1), u8(1), i32(0), zero}, "want bytes and a zero point of their type"),
		refuses(product, in{u8(1), i8(1), zero, zero}, "got int8 and uint8"),
		refuses(product, in{u8(1), u8(1), u8(0, 0), zero}, "the zero point is uint8[2], which does not fit [1]"),
		refuses(product, in{u8(1), u8(1, 2), zero, zero}, "the inner dimensions differ"),
	}
})
