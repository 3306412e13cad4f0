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
