package ops_test

import "github.com/skiff/skiff/internal/ops"

// line returns a float32 image with one spatial axis and one channel.
func line(values ...float64) array { return f32(values...).as(1, len(values), 1) }

// taps returns one float32 filter for a line.
func taps(values ...float64) array { return f32(values...).as(1, 1, len(values)) }

// The filters are mostly powers of ten, so that the digits of a result show what each tap read.
var _ = table(func() []testCase {
	conv := func(w ops.Window) ops.Conv { return ops.Conv{Window: w, Groups: 1} }
	plain := conv(ops.Window{})
	four := in{line(1, 2, 3, 4), taps(10, 1)}
	square := f32(1000, 100, 10, 1).as(1, 1, 2, 2)
	return []testCase{
		gives(plain, four, line(12, 23, 34)),
		gives(conv(ops.Window{Strides: []int{2}}), four, line(12, 34)),
		gives(conv(ops.Window{Dilations: []int{2}}), four, line(13, 24)),
		gives(conv(ops.Window{Pads: []int{2, 1}}), four, line(0, 1, 12, 23, 34, 40)),
		gives(conv(ops.Window{Dilations: []int{3}, Pads: []int{1, 2}}), four, line(3, 14, 20, 30)),
		gives(conv(ops.Window{Padding: ops.SameUpper}), four, line(12, 23, 34, 40)),
		gives(conv(ops.Window{Padding: ops.SameLower}), four, line(1, 12, 23, 34)),
		gives(conv(ops.Window{Padding: ops.SameLower, Strides: []int{3}}), four, line(1, 34)),
		gives(plain, in{ramp(1, 3, 3, 1), square}, f32(134, 1245, 3467, 4578).as(1, 2, 2, 1)),
		gives(conv(ops.Window{Strides: []int{2, 1}, Pads: []int{1, 0, 0, 0}}), in{ramp(1, 3, 3, 1), square},
			f32(1, 12, 3467, 4578).as(1, 2, 2, 1)),
		gives(plain, in{ramp(1, 2, 2, 2, 1), ramp(1, 1, 2, 2, 2)}, f32(1+4+9+16+25+36+49).as(1, 1, 1, 1, 1)),
		gives(plain, in{f32(1, 2, 3, 4).as(1, 2, 2), square.as(1, 2, 2)}, line(1324)),
		gives(plain, in{ramp(2, 1, 2), f32(10, 1, 1, 10).as(2, 2, 1)}, f32(1, 10, 23, 32).as(2, 1, 2)),
		gives(ops.Conv{Groups: 2}, in{f32(1, 2).as(1, 1, 2), square.as(4, 1, 1)}, f32(1000, 100, 20, 2).as(1, 1, 4)),
		gives(plain, in{i32(1, -2).as(1, 2, 1), i32(10, 1).as(1, 1, 2)}, i32(8).as(1, 1, 1)),
		gives(plain, in{line(1, nan, 3, 4), taps(0, 1)}, line(nan, nan, 4)),
		gives(plain, in{ramp(0, 4, 1), taps(1, 1)}, ramp(0, 3, 1)),
		gives(plain, in{ramp(1, 2, 0), ramp(1, 0, 1)}, line(0, 0)),
		refuses(plain, in{ramp(1, 4, 2), taps(1)}, "the input has 2 channels, but the filters take 1"),
		refuses(plain, in{line(1), taps(1, 1)}, "a window of 2 does not fit the 1 elements of spatial axis 0"),
		refuses(plain, in{line(1), taps()}, "the kernel has a side of 0"),
		refuses(plain, in{line(1), square}, "do not fit an input of rank 3"),
		refuses(plain, in{ramp(1, 1), ramp(1, 1)}, "want a batch, spatial axes and channels"),
		refuses(ops.Conv{}, four, "in 0 groups"),
		refuses(ops.Conv{Groups: 2}, in{ramp(1, 1, 2), ramp(3, 1, 1)}, "in 2 groups"),
		refuses(conv(ops.Window{Strides: []int{0}}), four, "strides or dilations [0] do not fit"),
		refuses(conv(ops.Window{Dilations: []int{1, 1}}), four, "strides or dilations [1 1] do not fit"),
		refuses(conv(ops.Window{Pads: []int{-1, 0}}), four, "pads [-1 0] do not fit"),
		refuses(conv(ops.Window{Pads: []int{1}}), four, "pads [1] do not fit"),
	}
})

var _ = table(func() []testCase {
	spread := func(w ops.Window) ops.ConvTranspose { return ops.ConvTranspose{Window: w, Groups: 1} }
	plain := spread(ops.Window{})
	strides := ops.Window{Strides: []int{2}}
	two := in{line(1, 2), taps(1, 10, 100)}
	weights := f32(1, 10, 100, 1000)
	return []testCase{
		gives(plain, two, line(1, 12, 120, 200)),
		gives(spread(strides), two, line(1, 10, 102, 20, 200)),
		gives(spread(ops.Window{Dilations: []int{2}}), two, line(1, 2, 10, 20, 100, 200)),
		gives(spread(ops.Window{Pads: []int{1, 0}}), two, line(12, 120, 200)),
		gives(spread(ops.Window{Strides: []int{2}, Padding: ops.SameUpper}), two, line(1, 10, 102, 20)),
		gives(spread(ops.Window{Strides: []int{2}, Padding: ops.SameLower}), two, line(10, 102, 20, 200)),
		gives(ops.ConvTranspose{Window: strides, Groups: 1, Extra: []int{1}}, two, line(1, 10, 102, 20, 200, 0)),
		gives(ops.ConvTranspose{Window: strides, Groups: 1, Size: []int{4}}, two, line(10, 102, 20, 200)),
		gives(ops.ConvTranspose{Window: strides, Groups: 1, Size: []int{6}}, two, line(1, 10, 102, 20, 200, 0)),
		gives(plain, in{f32(1, 2).as(1, 1, 2, 1), weights.as(1, 1, 2, 2)},
			f32(1, 12, 20, 100, 1200, 2000).as(1, 2, 3, 1)),
		gives(plain, in{f32(1, 2).as(1, 1, 2), weights.as(2, 2, 1)}, f32(201, 2010).as(1, 1, 2)),
		gives(ops.ConvTranspose{Groups: 2}, in{f32(1, 2).as(1, 1, 2), weights.as(2, 2, 1)},
			f32(1, 10, 200, 2000).as(1, 1, 4)),
		gives(plain, in{ramp(0, 2, 1), taps(1, 1)}, ramp(0, 3, 1)),
		refuses(plain, in{ramp(1, 1, 2), taps(1)}, "the channels of the input and of the filters: 2 and 1 differ"),
		refuses(spread(ops.Window{Pads: []int{3, 2}}), two, "would have the shape [1, -1, 1]"),
		refuses(ops.ConvTranspose{Groups: 1, Extra: []int{-1}}, two, "output padding or shape [-1] does not fit"),
		refuses(ops.ConvTranspose{Groups: 1, Size: []int{2, 2}}, two, "output padding or shape [2 2] does not fit"),
	}
})
