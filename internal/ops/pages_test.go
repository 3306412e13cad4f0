package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	// Two pages of one head, with two positions of two elements.
	pages := ramp(2, 1, 2, 2)
	rows := f32(10, 11, 20, 21).as(2, 1, 2)
	keys, values := ops.WritePages{Keys: true}, ops.WritePages{}
	return []testCase{
		gives(values, in{pages, rows, i64(3, 0)}, f32(20, 21, 2, 3, 4, 5, 10, 11).as(2, 1, 2, 2)),
		gives(keys, in{pages, rows, i64(3, 0)}, f32(20, 1, 21, 3, 4, 10, 6, 11).as(2, 1, 2, 2)),
		gives(values, in{ramp(1, 2, 2, 1), f32(8, 9).as(1, 2, 1), i64(1)}, f32(0, 8, 2, 9).as(1, 2, 2, 1)),
		gives(values, in{pages, f32().as(0, 1, 2), i64()}, pages),
		refuses(values, in{pages, rows, i64(0, 4)}, "slot 4 is out of range: the pages have 4"),
		refuses(values, in{pages, rows, i64(-1, 0)}, "slot -1 is out of range"),
		refuses(values, in{pages, rows, i64(0)}, "the numbers of rows and slots"),
		refuses(keys, in{pages, rows.as(1, 1, 4), i64(0)}, "the widths of the rows and the pages"),
		refuses(keys, in{pages, rows.as(1, 2, 2), i64(0)}, "the heads of the rows and the pages"),
	}
})

var _ = table(func() []testCase {
	// The first token turns by a quarter, (x, y) to (-y, x), and the second by a half. Queries have two heads.
	keyPages, valuePages := ramp(2, 1, 2, 2), ramp(2, 1, 2, 1)
	q, k, v := f32(1, 2, 3, 4, 5, 6, 7, 8).as(2, 2, 2), f32(10, 11, 20, 21).as(2, 1, 2), f32(30, 40).as(2, 1, 1)
	cos, sin := f32(0, -1).as(2, 1, 1), f32(1, 0).as(2, 1, 1)
	op := ops.WriteRotated{}
	return []testCase{
		gives(op, in{keyPages, valuePages, q, k, v, cos, sin, i64(3, 0)},
			f32(-20, 1, -21, 3, 4, -11, 6, 10).as(2, 1, 2, 2),
			f32(40, 1, 2, 30).as(2, 1, 2, 1),
			f32(-2, 1, -4, 3, -5, -6, -7, -8).as(2, 2, 2)),
		refuses(op, in{keyPages, valuePages, q, k, v, cos, sin, i64(4, 0)}, "slot 4 is out of range"),
		refuses(op, in{keyPages, valuePages, q, k, v, cos, sin, i64(0)}, "input 7 is int64[1], want [2]"),
		refuses(op, in{keyPages, valuePages, q, k, v, cos.as(1, 1, 2), sin, i64(3, 0)}, "input 5 is"),
		refuses(op, in{keyPages, ramp(1, 1, 2, 1), q, k, v, cos, sin, i64(3, 0)}, "input 1 is"),
	}
})
