package ops_test

import (
	"math"
	"math/cmplx"

	"github.com/skiff/skiff/internal/ops"
)

var _ = table(func() []testCase {
	forward := ops.Fourier{}
	signal := f64(1, 2, 3, 4).as(4, 1)
	spectrum := f64(10, 0, -2, 2, -2, 0, -2, -2).as(4, 2)
	half := f64(10, 0, -2, 2, -2, 0).as(3, 2)
	cases := []testCase{
		gives(forward, in{signal, i64(0)}, spectrum),
		gives(forward, in{signal, i64(-2).as(), i64(2)}, f64(3, 0, -1, 0).as(2, 2)),
		gives(forward, in{f32(1, 2).as(2, 1), i64(0), i64(4)}, f32(3, 0, 1, -2, -1, 0, 1, 2).as(4, 2)),
		gives(forward, in{signal.as(2, 2, 1), i64(0)}, f64(4, 0, 6, 0, -2, 0, -2, 0).as(2, 2, 2)),
		gives(forward, in{signal.as(2, 2, 1), i64(1)}, f64(3, 0, -1, 0, 7, 0, -1, 0).as(2, 2, 2)),
		gives(forward, in{ramp(0, 4, 1), i64(1)}, ramp(0, 4, 2)),
		gives(ops.Fourier{OneSided: true}, in{signal, i64(0)}, half),
		gives(ops.Fourier{Inverse: true}, in{spectrum, i64(0)}, f64(1, 0, 2, 0, 3, 0, 4, 0).as(4, 2)),
		gives(ops.Fourier{Inverse: true, OneSided: true}, in{half, i64(0)}, signal),
		gives(ops.Fourier{Inverse: true, OneSided: true}, in{f64(6, 0, -1.5, math.Sqrt(0.75)).as(2, 2), i64(0), i64(3)},
			f64(1, 2, 3).as(3, 1)),
		refuses(forward, in{signal, i64(-1)}, "the last axis holds the parts of a number"),
		refuses(forward, in{ramp(2, 3), i64(0)}, "must be 1 or 2"),
		refuses(forward, in{signal, i64(0), i64(0)}, "the length of the transform is 0"),
		refuses(forward, in{signal, i64(0, 1)}, "must be single numbers"),
		refuses(forward, in{i32(1).as(1, 1), i64(0)}, "want a floating-point type"),
	}
	// These have one radix or several, the largest radix, and a prime factor beyond it.
	for _, n := range []int{1, 3, 16, 30, 49, 61, 67, 134} {
		var x, y []float64
		sample := func(j int) complex128 { return complex(math.Sin(float64(j*j+1)), math.Cos(float64(3*j))) }
		for k := range n {
			var sum complex128
			for j := range n {
				sum += sample(j) * cmplx.Exp(complex(0, -2*math.Pi*float64(j*k%n)/float64(n)))
			}
			x = append(x, real(sample(k)), imag(sample(k)))
			y = append(y, real(sum), imag(sum))
		}
		cases = append(cases, gives(forward, in{f64(x...).as(n, 2), i64(0)}, f64(y...).as(n, 2)).within(1e-9))
	}
	return cases
})
