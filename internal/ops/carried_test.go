package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	taps := f32(100, 10, 1).as(3, 1)
	// From S = 4: it decays to 2, recalls 2·2, and gains 2·½·(10 − 4) to be 8. Then it stays at 8 + 1·(9 − 8).
	delta := in{
		f32(3, 2).as(2, 1, 1), f32(2, 1).as(2, 1, 1), f32(10, 9).as(2, 1, 1),
		f32(0.5, 1).as(2, 1), f32(0.5, 1).as(2, 1), f32(4).as(1, 1, 1, 1), i64(0, 2),
	}
	return []testCase{
		gives(ops.SequenceConv{}, in{f32(3, 4, 5, 8).as(4, 1), taps, f32(1, 2, 6, 7).as(2, 2, 1), i64(0, 3, 4)},
			f32(123, 234, 345, 678).as(4, 1), f32(4, 5, 7, 8).as(2, 2, 1)),
		refuses(ops.SequenceConv{}, in{ramp(4, 1), taps, ramp(2, 3, 1), i64(0, 3, 4)}, "the taps"),

		gives(ops.DeltaRule{}, delta, f32(24, 18).as(2, 1, 1), f32(9).as(1, 1, 1, 1)),
		refuses(ops.DeltaRule{}, append(in{ramp(2, 1, 2)}, delta[1:]...), "input 1 is"),
	}
})
