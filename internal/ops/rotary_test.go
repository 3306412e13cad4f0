package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	// The first point turns by a right angle, and the second by the angle of 3, 4, 5.
	cos, sin := f64(0, 0.6), f64(1, 0.8)
	return []testCase{
		gives(ops.Rotary{}, in{f64(1, 5, 2, 10), cos, sin}, f64(-2, -5, 1, 10)),
		gives(ops.Rotary{Interleaved: true}, in{f64(1, 2, 5, 10), cos, sin}, f64(-2, 1, -5, 10)),
		gives(ops.Rotary{}, in{f64(1, 2, 5, 10).as(2, 2), cos.as(2, 1), sin.as(2, 1)}, f64(-2, 1, -5, 10).as(2, 2)),
		gives(ops.Rotary{Interleaved: true}, in{f64().as(0, 4), cos, sin}, f64().as(0, 4)),
		refuses(ops.Rotary{}, in{f64(1, 2, 3), f64(1), f64(0)}, "is not made of pairs"),
		refuses(ops.Rotary{}, in{f64(1, 2), cos, sin}, "the cosine is float64[2], which does not fit [1]"),
	}
})
