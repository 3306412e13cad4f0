package ops_test

import "github.com/skiff/skiff/internal/ops"

var _ = table(func() []testCase {
	two := []int{2}
	three := []int{3}
	pool := func(fn ops.Reduction, w ops.Window) ops.Pool { return ops.Pool{Window: w, Fn: fn, Kernel: two} }
	maximum := pool(ops.Maximum, ops.Window{})
	padded := ops.Window{Pads: []int{1, 1}}
	strided := ops.Window{Strides: two, Pads: []int{1, 1}}
	x := in{line(2, 8, 4, 6)}
	return []testCase{
		gives(maximum, x, line(8, 8, 6)),
		gives(maximum, in{line(1, nan, 3, 4)}, line(nan, nan, 4)),
		gives(maximum, in{u64(1<<63, 1).as(1, 2, 1)}, u64(1<<63).as(1, 1, 1)),
		gives(maximum, in{ramp(0, 4, 2)}, ramp(0, 3, 2)),
		gives(pool(ops.Maximum, padded), in{i8(-5, -3).as(1, 2, 1)}, i8(-5, -3, -3).as(1, 3, 1)),
		gives(pool(ops.Maximum, ops.Window{Dilations: two}), x, line(4, 8)),
		gives(pool(ops.Sum, ops.Window{Padding: ops.SameLower}), x, line(2, 10, 12, 10)),
		gives(pool(ops.Mean, ops.Window{Padding: ops.SameUpper}), x, line(5, 6, 5, 6)),
		gives(pool(ops.Mean, padded), x, line(2, 5, 6, 5, 6)),
		gives(ops.Pool{Window: padded, Fn: ops.Mean, Kernel: two, CountPadding: true}, x, line(1, 5, 6, 5, 3)),
		gives(ops.Pool{Window: ops.Window{Strides: two}, Fn: ops.Mean, Kernel: three, Ceil: true}, x, line(14.0/3, 5)),
		// The last window has a pixel, a place of padding and a place of overhang.
		gives(ops.Pool{Window: strided, Fn: ops.Mean, Kernel: three, Ceil: true, CountPadding: true}, x,
			line(10.0/3, 6, 3)),
		// A third window would start in the padding.
		gives(ops.Pool{Window: strided, Fn: ops.Sum, Kernel: two, Ceil: true}, in{line(1, 2, 3)}, line(1, 5)),
		gives(ops.Pool{Fn: ops.Mean, Kernel: []int{2, 2}}, in{ramp(1, 2, 3, 2)}, f32(4, 5, 6, 7).as(1, 1, 2, 2)),
		gives(ops.Pool{Fn: ops.Maximum, Kernel: two, Indices: true}, in{line(-inf, -inf, 3, 3)},
			line(-inf, 3, 3), i64(0, 2, 2).as(1, 3, 1)),
		gives(ops.Pool{Fn: ops.Maximum, Kernel: []int{2, 1}, Indices: true},
			in{f32(1, 4, 3, 2, 8, 5, 6, 7).as(2, 2, 2, 1)},
			f32(3, 4, 8, 7).as(2, 1, 2, 1), i64(2, 1, 0, 3).as(2, 1, 2, 1)),
		gives(ops.Pool{Fn: ops.Maximum, Kernel: []int{3}, Indices: true}, in{f32(1, nan, 2).as(1, 3, 1)},
			f32(nan).as(1, 1, 1), i64(1).as(1, 1, 1)),
		refuses(maximum, in{line(1)}, "a window of 2 does not fit the 1 elements"),
		refuses(maximum, in{ramp(1, 2, 2, 1)}, "a kernel of [2] does not fit an input of rank 4"),
		refuses(maximum, in{ramp(4)}, "want a batch, spatial axes and channels"),
		refuses(ops.Pool{Kernel: []int{0}}, x, "the kernel has a side of 0"),
	}
})
