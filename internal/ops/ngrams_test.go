package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	counter := func(shortest, longest, skipped int) ops.NGrams {
		op := ops.NGrams{Shortest: shortest, Longest: longest, MostSkipped: skipped}
		for column, words := range [][]int64{{1}, {1, 2}, {1, 1}, {1, 2, 3}} {
			op.Add(words, column)
		}
		return op
	}
	words := in{i64(1, 2, 1, 2, 3)}
	return []testCase{
		gives(counter(1, 3, 0), words, f32(2, 2, 0, 1)),
		gives(counter(2, 2, 0), words, f32(0, 2, 0, 0)),
		gives(counter(1, 3, 1), words, f32(2, 2, 1, 1)),
		gives(counter(1, 3, 9), words, f32(2, 3, 1, 1)),
		gives(counter(3, 3, 1), in{i64(1, 0, 2, 0, 3, 1, 2, 0, 3)}, f32(0, 0, 0, 1)), // the gaps must be equal
		gives(counter(1, 2, 0), in{i64(1, 1, 2, 1).as(2, 2)}, f32(2, 0, 1, 0, 1, 0, 0, 0).as(2, 4)),
		gives(counter(1, 2, 0), in{i64()}, f32(0, 0, 0, 0)),
		refuses(counter(1, 2, 0), in{i32(1)}, "want elements of int64"),
		refuses(counter(1, 2, 0), in{i64(1).as()}, "out of range for rank 0"),
	}
})
