package ops_test

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	// The first two have an intersection over union of ½. The second has its corners the other way round.
	boxes := f32(0, 0, 1, 2, 1, 1, 0, 0, 5, 5, 6, 6).as(1, 3, 4)
	sameThenApart := f32(0, 0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 1, 2, 2, 3, 3).as(2, 2, 4)
	with := func(boxes, scores array, most int64, overlap, least float64) in {
		return in{boxes, scores, i64(most), f32(overlap), f32(least)}
	}
	scores := f32(0.5, 0.75, 0.25).as(1, 1, 3)
	rows := func(values ...int64) array { return i64(values...).as(len(values)/3, 3) }
	return []testCase{
		gives(ops.Suppress{}, with(boxes, scores, 9, 0.4, 0), rows(0, 0, 1, 0, 0, 2)),
		gives(ops.Suppress{}, with(boxes, scores, 9, 0.5, 0), rows(0, 0, 1, 0, 0, 0, 0, 0, 2)),
		gives(ops.Suppress{}, with(boxes, scores, 9, 0.4, 0.25), rows(0, 0, 1)),
		gives(ops.Suppress{}, with(boxes, scores, 0, 0.5, 0), rows()),
		gives(ops.Suppress{}, with(boxes, f32(1, 1, -inf).as(1, 1, 3), 9, 0, -inf), rows(0, 0, 0, 0, 0, 2)),
		gives(ops.Suppress{}, with(boxes, f32(3, 2, 1, 1, 2, 3).as(1, 2, 3), 1, 0.5, 0), rows(0, 0, 0, 0, 1, 2)),
		gives(ops.Suppress{}, with(sameThenApart, ramp(2, 1, 2), 9, 0, -1), rows(0, 0, 1, 1, 0, 1, 1, 0, 0)),
		gives(ops.Suppress{}, with(ramp(1, 0, 4), ramp(1, 2, 0), 9, 0.5, 0), rows()),
		refuses(ops.Suppress{}, with(boxes, ramp(1, 1, 2), 9, 0.5, 0), "want boxes [batch, n, 4] and scores"),
		refuses(ops.Suppress{}, with(boxes, scores.to(tensor.Float64), 9, 0.5, 0), "want elements of float32"),
		refuses(ops.Suppress{}, in{boxes, scores, i32(1), f32(0), f32(0)}, "the most boxes is int32[1], want one"),
	}
})
