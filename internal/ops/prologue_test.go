package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	w := f32(1, 10, 100, 1000).as(2, 2)
	product := ops.Fused{Core: ops.MatMul{}}
	// The mean squares are 5 and 32, so with the epsilon the rows are divided by 3 and by 6.
	x := f32(3, 1, 0, 8).as(2, 2)
	norms := ops.Prologued{Prologue: ops.Prologue{Norms: true, Epsilon: 4}, Product: product}
	gates := ops.Prologued{Prologue: ops.Prologue{Gate: ops.Relu}, Product: product}
	biased := gates
	biased.Product.Bias = true
	signed, factor := f32(2, -3, 1, 4).as(2, 2), f32(5, 6, 7, -1).as(2, 2)
	return []testCase{
		gives(norms, in{x, w, f32(2, 3)}, f32(102, 1020, 400, 4000).as(2, 2)),
		gives(gates, in{signed, w, factor}, f32(10, 100, -393, -3930).as(2, 2)),
		gives(biased, in{signed, w, f32(1, 2), factor}, f32(11, 102, -392, -3928).as(2, 2)),
		refuses(norms, in{x, w, factor}, "the factor is float32[2, 2], want [2]"),
		refuses(gates, in{x, w, f32(2, 3)}, "the factor is float32[2], want [2, 2]"),
		refuses(biased, in{signed, w, factor}, "inputs"),
	}
})
