package ops_test

import (
	"cmp"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/ops"
)

// slopes returns the gradient of f at x, by central differences.
func slopes(f func(x []float64) float64, x ...float64) []float64 {
	const step = 1e-5
	gradient := make([]float64, len(x))
	for i := range x {
		moved := slices.Clone(x)
		moved[i] = x[i] + step
		above := f(moved)
		moved[i] = x[i] - step
		gradient[i] = (above - f(moved)) / (2 * step)
	}
	return gradient
}

var _ = table(func() []testCase {
	two := []int{2}
	filters := func(w ops.Window, groups int) ops.FilterGradient {
		return ops.FilterGradient{Conv: ops.Conv{Window: w, Groups: groups}}
	}
	plain := filters(ops.Window{}, 1)
	unpool := func(fn ops.Reduction, w ops.Window) ops.Unpool {
		return ops.Unpool{Pool: ops.Pool{Window: w, Fn: fn, Kernel: two}}
	}
	maximum := unpool(ops.Maximum, ops.Window{})
	padded := ops.Window{Pads: []int{1, 0}}
	counting := unpool(ops.Mean, padded)
	counting.Pool.CountPadding = true
	pixel := f32(1, 2).as(1, 1, 2)
	return []testCase{
		gives(ops.Detach{}, in{ramp(2, 2)}, ramp(2, 2)),
		refuses(ops.Unpool{Pool: ops.Pool{Fn: ops.Minimum, Kernel: []int{1}}},
			in{ramp(1, 1, 1), ramp(1, 1, 1), ramp(1, 1, 1)}, "MinPool has no gradient"),
		refuses(ops.Detach{}, in{}, "wrong number of inputs: 0"),

		gives(plain, in{line(1, 2, 3), line(10, 1), i64(1, 1, 2)}, taps(12, 23)),
		gives(filters(ops.Window{Strides: two, Pads: []int{1, 0}}, 1), in{line(1, 2, 3), line(10, 1), i64(1, 1, 2)},
			taps(2, 13)),
		gives(plain, in{f32(1, 2).as(2, 1, 1), f32(10, 1).as(2, 1, 1), i64(1, 1, 1)}, taps(12)),
		gives(plain, in{pixel, f32(10, 1).as(1, 1, 2), i64(2, 2, 1)}, f32(10, 20, 1, 2).as(2, 2, 1)),
		gives(filters(ops.Window{}, 2), in{pixel, f32(10, 1).as(1, 1, 2), i64(2, 1, 1)}, f32(10, 2).as(2, 1, 1)),
		gives(plain, in{ramp(0, 3, 1), ramp(0, 2, 1), i64(1, 1, 2)}, taps(0, 0)),
		refuses(plain, in{line(1, 2, 3), line(1), i64(1, 1, 2)}, "is float32[1, 1, 1], want float32[1, 2, 1]"),
		refuses(plain, in{line(1), line(1), i64(1, 2, 1)}, "the input has 1 channels, but the filters take 2"),

		gives(maximum, in{line(1, 10, 100), line(1, 5, 2, 2), line(5, 5, 2)}, line(0, 11, 100, 0)),
		gives(maximum, in{pixel, f32(3, 6, 4, 5).as(1, 2, 2), f32(4, 6).as(1, 1, 2)}, f32(0, 2, 1, 0).as(1, 2, 2)),
		gives(unpool(ops.Sum, ops.Window{}), in{line(1, 10), line(0, 0, 0), line(0, 0)}, line(1, 11, 10)),
		gives(unpool(ops.Mean, padded), in{line(2, 20), line(0, 0), line(0, 0)}, line(12, 10)),
		gives(counting, in{line(2, 20), line(0, 0), line(0, 0)}, line(11, 10)),
		refuses(maximum, in{line(1, 1), line(1, 2), line(2)}, "is float32[1, 2, 1], want float32[1, 1, 1]"),
		refuses(maximum, in{line(1), line(1, 2), line(2, 2)}, "is float32[1, 2, 1], want float32[1, 1, 1]"),
	}
})

var _ = table(func() []testCase {
	x := []float64{1, -2, 4}
	g := []float64{3, 5, -1}
	// ofNorm differentiates g·norm(x).
	ofNorm := func(norm ops.Norm) array {
		return f64(slopes(func(x []float64) float64 {
			mean := (x[0] + x[1] + x[2]) / 3
			if norm.RMS {
				mean = 0
			}
			a, b, c := x[0]-mean, x[1]-mean, x[2]-mean
			return (g[0]*a + g[1]*b + g[2]*c) / math.Sqrt((a*a+b*b+c*c)/3+norm.Epsilon)
		}, x...)...)
	}
	layer := ops.Norm{Axes: 1, Epsilon: 0.5}
	rms := ops.Norm{Axes: 2, Epsilon: 0.5, RMS: true}
	return []testCase{
		gives(ops.NormGradient{Norm: layer}, in{f64(x...), f64(g...)}, ofNorm(layer)).within(1e-7),
		gives(ops.NormGradient{Norm: rms}, in{f64(x...).as(3, 1), f64(g...).as(3, 1)},
			ofNorm(rms).as(3, 1)).within(1e-7),
		gives(ops.NormGradient{Norm: layer}, in{ramp(0, 3), ramp(0, 3)}, ramp(0, 3)),
		refuses(ops.NormGradient{Norm: layer}, in{ramp(3), ramp(1)}, "the gradient is float32[1], want float32[3]"),
		refuses(ops.NormGradient{Norm: rms}, in{ramp(3), ramp(3)}, "cannot normalise the last 2 axes"),
	}
})

var _ = table(func() []testCase {
	// The gradient of the result, and then the queries, keys and values, are each 2 by 2.
	g := []float64{1, -2, 3, 0.5}
	qkv := []float64{0.5, -1, 2, 0.25, 1, 0.5, -0.5, 1.5, 3, -1, 2, 4}
	matrices := func(x []float64) (arrays []array) {
		for matrix := range slices.Chunk(x, 4) {
			arrays = append(arrays, f64(matrix...).as(2, 2))
		}
		return arrays
	}
	// ofAttention differentiates g·attention(q, k, v, mask), with a scale of ½. A hidden row adds nothing.
	ofAttention := func(mask ...float64) []array {
		return matrices(slopes(func(x []float64) (sum float64) {
			q, k, v := x[:4], x[4:8], x[8:]
			for i := 0; i < 4; i += 2 {
				var mixed, total float64
				for j := 0; j < 4; j += 2 {
					weight := math.Exp((q[i]*k[j]+q[i+1]*k[j+1])/2 + mask[i+j/2])
					mixed += weight * (g[i]*v[j] + g[i+1]*v[j+1])
					total += weight
				}
				sum += mixed / cmp.Or(total, 1)
			}
			return sum
		}, qkv...))
	}
	inputs := matrices(slices.Concat(g, qkv))
	masked := func(mask ...float64) in { return matrices(slices.Concat(g, qkv, mask)) }
	plain := ops.AttentionGradient{Attention: ops.Attention{Scale: 0.5}}
	causal := ops.AttentionGradient{Attention: ops.Attention{Scale: 0.5, Causal: true}}
	zeroing := ops.AttentionGradient{Attention: ops.Attention{Scale: 0.5, ZeroNaN: true}}
	return []testCase{
		gives(plain, inputs, ofAttention(0, 0, 0, 0)...).within(1e-7),
		gives(plain, masked(1, 0, -1, 2), ofAttention(1, 0, -1, 2)...).within(1e-7),
		gives(causal, inputs, ofAttention(0, -inf, 0, 0)...).within(1e-7),
		gives(zeroing, masked(-inf, -inf, 0, 0), ofAttention(-inf, -inf, 0, 0)...).within(1e-7),
		refuses(plain, in{ramp(1, 2), ramp(2, 2), ramp(2, 2), ramp(2, 2)}, "is float32[1, 2], want float32[2, 2]"),
		refuses(plain, in{ramp(2, 1, 1), ramp(2, 1, 1), ramp(1, 1, 1), ramp(2, 1, 1)}, "want float32[1, 1, 1]"),
	}
})
