package ops_test

import (
	"math"
	"testing"

	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var _ = table(func() []testCase {
	const pi, e, ln2, ln3 = math.Pi, math.E, math.Ln2, 1.0986122886681098
	// The standard normal distribution function at 1, from tables.
	const phi1 = 0.8413447460685429
	fn := func(f ops.Function) ops.Unary { return ops.Unary{Fn: f} }
	with := func(f ops.Function, alpha, beta float64) ops.Unary { return ops.Unary{Fn: f, Alpha: alpha, Beta: beta} }
	geluTanh := func(x float64) float64 { return x / 2 * (1 + math.Tanh(math.Sqrt(2/pi)*(x+0.044715*x*x*x))) }
	beyondFloats := i64(1<<53+1, -1<<53-1)
	return []testCase{
		gives(ops.Unary{}, in{f32(-1, nan, inf)}, f32(-1, nan, inf)),
		gives(ops.Unary{}, in{beyondFloats}, beyondFloats),
		gives(fn(ops.Neg), in{f32(1, -2, inf, nan).as(2, 2)}, f32(-1, 2, -inf, nan).as(2, 2)),
		gives(fn(ops.Neg), in{beyondFloats}, i64(-1<<53-1, 1<<53+1)),
		gives(fn(ops.Neg), in{i32(5, math.MinInt32)}, i32(-5, math.MinInt32)),
		gives(fn(ops.Neg), in{ramp(0, 3)}, ramp(0, 3)),
		gives(fn(ops.Abs), in{f16(-1.5, 2, -inf, nan)}, f16(1.5, 2, inf, nan)),
		gives(fn(ops.Abs), in{i8(-3, 3, -128)}, i8(3, 3, -128)),
		gives(fn(ops.Abs), in{u64(math.MaxUint64)}, u64(math.MaxUint64)),
		gives(fn(ops.Sign), in{f32(-0.1, 0, inf, nan)}, f32(-1, 0, 1, nan)),
		gives(fn(ops.Sign), in{i32(-7, 0, 7)}, i32(-1, 0, 1)),
		gives(fn(ops.Sign), in{u64(0, math.MaxUint64)}, u64(0, 1)),
		gives(fn(ops.Square), in{f32(-1.5).as()}, f32(2.25).as()),
		gives(fn(ops.Square), in{i64(-3, 1<<30+1)}, i64(9, 1<<60+1<<31+1)),
		gives(fn(ops.Floor), in{f32(-1.5, 1.5, 2, nan)}, f32(-2, 1, 2, nan)),
		gives(fn(ops.Floor), in{beyondFloats}, beyondFloats),
		gives(fn(ops.Ceil), in{f32(-1.5, 1.5, 2, -inf)}, f32(-1, 2, 2, -inf)),
		gives(fn(ops.Ceil), in{beyondFloats}, beyondFloats),
		gives(fn(ops.Round), in{f32(0.5, 1.5, 2.5, -2.5, 2.6)}, f32(0, 2, 2, -2, 3)),
		gives(fn(ops.Round), in{beyondFloats}, beyondFloats),
		gives(fn(ops.Reciprocal), in{f64(4, 0, math.Copysign(0, -1), inf)}, f64(0.25, inf, -inf, 0)),
		gives(fn(ops.Sqrt), in{f64(6.25, 0, -1, inf)}, f64(2.5, 0, nan, inf)),
		gives(fn(ops.Sqrt), in{i32(8, 9)}, i32(2, 3)),
		gives(fn(ops.Exp), in{f64(0, 1, -ln2, -inf, 1000)}, f64(1, e, 0.5, 0, inf)),
		gives(fn(ops.Exp), in{f16(12)}, f16(inf)),
		gives(fn(ops.Log), in{f64(1, e, 0.5, 0, -1)}, f64(0, 1, -ln2, -inf, nan)),
		gives(fn(ops.Log1p), in{f64(1, 1e-20, -1, -2)}, f64(ln2, 1e-20, -inf, nan)),
		gives(fn(ops.Sin), in{f64(0, pi/6, -pi/2, inf)}, f64(0, 0.5, -1, nan)),
		gives(fn(ops.Cos), in{f64(0, pi/3, pi, inf)}, f64(1, 0.5, -1, nan)),
		gives(fn(ops.Tan), in{f64(0, pi/4, -pi/3)}, f64(0, 1, -math.Sqrt(3))),
		gives(fn(ops.Asin), in{f64(0.5, -1, 2)}, f64(pi/6, -pi/2, nan)),
		gives(fn(ops.Acos), in{f64(0.5, -1, 2)}, f64(pi/3, pi, nan)),
		gives(fn(ops.Atan), in{f64(1, -inf)}, f64(pi/4, -pi/2)),
		// At log 2, sinh is (2 - ½)/2 and cosh is (2 + ½)/2.
		gives(fn(ops.Sinh), in{f64(ln2, -ln2, -inf)}, f64(0.75, -0.75, -inf)),
		gives(fn(ops.Cosh), in{f64(ln2, -ln2, -inf)}, f64(1.25, 1.25, inf)),
		gives(fn(ops.Tanh), in{f64(ln2, 1000, -inf, nan)}, f64(0.6, 1, -1, nan)),
		gives(fn(ops.Asinh), in{f64(0.75, -0.75)}, f64(ln2, -ln2)),
		gives(fn(ops.Acosh), in{f64(1.25, 1, 0.5)}, f64(ln2, 0, nan)),
		gives(fn(ops.Atanh), in{f64(0.6, -1, 2)}, f64(ln2, -inf, nan)),
		gives(fn(ops.Erf), in{f64(0, 1/math.Sqrt2, -inf)}, f64(0, 2*phi1-1, -1)),
		gives(fn(ops.Sigmoid), in{f64(0, ln3, -100*ln2, -1000, inf, nan)}, f64(0.5, 0.75, 0x1p-100, 0, 1, nan)),
		gives(fn(ops.Softplus), in{f64(0, ln3, 1000, -100*ln2, -inf)}, f64(ln2, 2*ln2, 1000, 0x1p-100, 0)),
		gives(fn(ops.Softsign), in{f64(0, 1, -3)}, f64(0, 0.5, -0.75)),
		gives(fn(ops.Silu), in{f64(0, ln3, -ln3, -1000, inf)}, f64(0, 0.75*ln3, -0.25*ln3, 0, inf)),
		gives(fn(ops.Gelu), in{f64(0, 1, -1, 50, -50)}, f64(0, phi1, phi1-1, 50, 0)),
		gives(fn(ops.GeluTanh), in{f64(0.5, -2, 50, -50)}, f64(geluTanh(0.5), geluTanh(-2), 50, 0)),
		gives(with(ops.Affine, 2, -1), in{f32(0, 3)}, f32(-1, 5)),
		gives(with(ops.Clip, -1, 2), in{f32(-inf, 0.5, 3, nan)}, f32(-1, 0.5, 2, nan)),
		gives(with(ops.Clip, 2, 1), in{f32(0, 3)}, f32(1, 1)), // the upper bound wins, as in NumPy
		gives(with(ops.Clip, -1, 2), in{i8(-5, 1, 5)}, i8(-1, 1, 2)),
		gives(ops.Relu, in{f32(-inf, -1, 2, inf, nan)}, f32(0, 0, 2, inf, nan)),
		gives(with(ops.LeakyRelu, 0.25, 0), in{f32(-2, 0, 3, nan)}, f32(-0.5, 0, 3, nan)),
		gives(with(ops.ThresholdedRelu, 1, 0), in{f32(-2, 1, 1.5)}, f32(0, 0, 1.5)),
		gives(with(ops.Elu, 3, 0), in{f64(2, -ln2, -1e-20, -inf)}, f64(2, -1.5, -3e-20, -3)),
		gives(with(ops.ScaledTanh, 5, 2), in{f64(ln2/2, -inf)}, f64(3, -5)),
		gives(with(ops.HardSigmoid, 0.25, 0.5), in{f32(-3, 1, 3)}, f32(0, 0.75, 1)),
		gives(with(ops.HardSwish, 0.25, 0.5), in{f32(-3, -1, 3)}, f32(0, -0.25, 3)),
		gives(ops.Relu, in{i64(math.MaxInt64, 1<<53+1, -1)}, i64(math.MaxInt64, 1<<53+1, 0)),
		gives(ops.Unary{Fn: ops.Clip, Alpha: -3, Beta: inf}, in{u64(0, math.MaxUint64)}, u64(0, math.MaxUint64)),
		refuses(fn(ops.Neg), in{str("a")}, "cannot compute with string"),
		refuses(fn(ops.Abs), in{list[complex64](1i)}, "cannot compute with complex64"),
		refuses(fn(ops.Exp), in{packed(tensor.Float8E5M2, 1, 0)}, "cannot compute with float8e5m2"),
		refuses(fn(ops.Exp), in{f32(1), f32(1)}, "wrong number of inputs: 2"),
		refuses(fn(ops.Exp), in{sequence(f32(1))}, "want a tensor"),
	}
})

// Here the math package goes wrong on some processors. The values are those of C's library.
func TestFunctionsAtTheEndsOfFloat64(t *testing.T) {
	for _, test := range []struct {
		fn      ops.Function
		x, want float64
	}{
		{ops.Exp, 709.5, 1.3549863193146328e308}, {ops.Log, 0x1p-1074, -1074 * math.Ln2},
		{ops.Cosh, -710, 1.1169973830808555e308}, {ops.Sinh, -710, -1.1169973830808555e308},
	} {
		if op := (ops.Unary{Fn: test.fn}); !(math.Abs(op.At(test.x)/test.want-1) < 1e-15) {
			t.Errorf("%s(%v) is %v, want %v", op.Name(), test.x, op.At(test.x), test.want)
		}
	}
}
