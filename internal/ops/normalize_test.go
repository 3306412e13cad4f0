package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
)

var _ = table(func() []testCase {
	ln3 := math.Log(3)
	norm := ops.Norm{Axes: 1}
	rows := f32(1, 3, 10, 0).as(2, 2)
	return []testCase{
		gives(ops.Softmax{Axis: -1}, in{f64(0, ln3, 5, 5).as(2, 2)}, f64(0.25, 0.75, 0.5, 0.5).as(2, 2)),
		gives(ops.Softmax{}, in{f32(0, 5, ln3, 5).as(2, 2)}, f32(0.25, 0.5, 0.75, 0.5).as(2, 2)),
		gives(ops.Softmax{}, in{f32(1e30, 1e30, -inf)}, f32(0.5, 0.5, 0)),
		gives(ops.Softmax{}, in{f32(-inf, -inf)}, f32(nan, nan)),
		gives(ops.Softmax{}, in{f32(1, nan)}, f32(nan, nan)),
		gives(ops.Softmax{}, in{f16(0, 1)}, f16(1/(1+math.E), math.E/(1+math.E))),
		gives(ops.Softmax{Axis: 1}, in{ramp(2, 0)}, ramp(2, 0)),
		gives(ops.Softmax{Log: true}, in{f64(0, ln3)}, f64(math.Log(0.25), math.Log(0.75))),
		gives(ops.Softmax{Log: true}, in{f32(0, 1000)}, f32(-1000, 0)),
		refuses(ops.Softmax{}, in{i32(1)}, "want a floating-point type, got int32"),
		refuses(ops.Softmax{Axis: 1}, in{f32(1)}, "axis 1 is out of range"),

		gives(norm, in{rows}, f32(-1, 1, 1, -1).as(2, 2)),
		gives(norm, in{rows, f32(2, 3)}, f32(-2, 3, 2, -3).as(2, 2)),
		gives(norm, in{rows, f32(2).as(), f32(10, 20).as(2, 1)}, f32(8, 12, 22, 18).as(2, 2)),
		gives(norm, in{f32(1e6-1, 1e6+1)}, f32(-1, 1)), // the mean of squares would lose the variance
		gives(norm, in{f16(-1000, 1000)}, f16(-1, 1)),  // the squares are beyond float16
		gives(norm, in{ramp(0, 2)}, ramp(0, 2)),
		gives(ops.Norm{Axes: 1, Epsilon: 3}, in{f32(1, 3, 5, 5).as(2, 2)}, f32(-0.5, 0.5, 0, 0).as(2, 2)),
		gives(ops.Norm{Axes: 2}, in{f64(0, 0, 4, 4).as(1, 2, 2)}, f64(-1, -1, 1, 1).as(1, 2, 2)),
		gives(ops.Norm{Axes: 1, RMS: true}, in{f32(1, 7), f32(1, 10)}, f32(0.2, 14)),
		refuses(ops.Norm{}, in{rows}, "cannot normalise the last 0 axes"),
		refuses(ops.Norm{Axes: 3}, in{rows}, "cannot normalise the last 3 axes"),
		refuses(norm, in{ramp(2), rows}, "the scale or bias is float32[2, 2], which does not fit [2]"),
		refuses(norm, in{ramp(2, 1), f32(1), f32(1, 2)}, "which does not fit [2, 1]"),
		refuses(norm, in{rows, f64(1)}, "element types float32 and float64 differ"),
	}
})
