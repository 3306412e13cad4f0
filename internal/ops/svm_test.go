package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	// If i beats j with the chance pᵢ/(pᵢ + pⱼ), the method converges on p. It stops a little short.
	consistent := f64(5.0/8, 5.0/7, 3.0/8, 3.0/5, 2.0/7, 2.0/5).as(1, 3, 2)
	return []testCase{
		gives(ops.Distances{}, in{ramp(2, 2), f32(0, 0, 3, 5, 2, 3).as(3, 2)}, f32(1, 25, 8, 13, 5, 0).as(2, 3)),
		gives(ops.Distances{}, in{f64(1e9).as(1, 1), f64(1e9+1, nan).as(2, 1)}, f64(1, nan).as(1, 2)),
		gives(ops.Distances{}, in{ramp(10, 1), ramp(1, 1)}, f32(0, 1, 4, 9, 16, 25, 36, 49, 64, 81).as(10, 1)),
		gives(ops.Distances{}, in{ramp(1, 0), ramp(2, 0)}, f32(0, 0).as(1, 2)),
		gives(ops.Distances{}, in{ramp(0, 2), ramp(3, 2)}, ramp(0, 3)),
		gives(ops.Couple{}, in{f64(1, 0).as(1, 2, 1)}, f64(1, 0).as(1, 2)).within(0.01),
		refuses(ops.Distances{}, in{ramp(1, 2), ramp(1, 3)}, "the numbers of features: 2 and 3 differ"),
		refuses(ops.Distances{}, in{ramp(2), ramp(1, 2)}, "want two matrices"),

		gives(ops.Couple{}, in{consistent}, f64(0.5, 0.3, 0.2).as(1, 3)).within(0.01),
		gives(ops.Couple{}, in{f32(0.5, 0.5, 0.25, 0.75).as(2, 2, 1)}, f32(0.5, 0.5, 0.25, 0.75).as(2, 2)).within(0.01),
		gives(ops.Couple{}, in{ramp(1, 1, 0)}, f32(1).as(1, 1)),
		gives(ops.Couple{}, in{ramp(0, 3, 2)}, ramp(0, 3)),
		refuses(ops.Couple{}, in{ramp(1, 3, 3)}, "the numbers of classes: 3 and 4 differ"),
		refuses(ops.Couple{}, in{ramp(3, 2)}, "want 3 dimensions"),
	}
})
