package simd

import (
	"flag"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

var accuracySamples = flag.Int("samples", 60, "how many arguments TestTypedAccuracy tries of each function")

// The math package is itself some ULPs off in float64, so the true values here are power series in 300 bits.

type long = *big.Float

func wide(x float64) long  { return new(big.Float).SetPrec(300).SetFloat64(x) }
func plus(a, b long) long  { return wide(0).Add(a, b) }
func minus(a, b long) long { return wide(0).Sub(a, b) }
func times(a, b long) long { return wide(0).Mul(a, b) }
func over(a, b long) long  { return wide(0).Quo(a, b) }

// turn returns exp(x) for a sign of 1, as its even and odd parts, and the cosine and sine for a sign of -1.
func turn(x long, sign float64) (even, odd long) {
	halvings := max(x.MantExp(nil)+12, 0)
	small := wide(0).SetMantExp(x, -halvings)
	even, odd = wide(0), wide(0)
	for k, term := 0, wide(1); k < 20; k += 2 {
		even = plus(even, term)
		term = over(times(term, small), wide(float64(k+1)))
		odd = plus(odd, term)
		term = over(times(term, small), wide(sign*float64(k+2)))
	}
	for range halvings {
		even, odd = plus(times(even, even), times(wide(sign), times(odd, odd))), times(wide(2), times(even, odd))
	}
	return even, odd
}

func longCos(x long) long  { even, _ := turn(x, -1); return even }
func longSin(x long) long  { _, odd := turn(x, -1); return odd }
func longCosh(x long) long { even, _ := turn(x, 1); return even }
func longSinh(x long) long { _, odd := turn(x, 1); return odd }
func longTan(x long) long  { return over(longSin(x), longCos(x)) }
func longTanh(x long) long { return over(longSinh(x), longCosh(x)) }

func longExp(x long) long {
	if x.Sign() < 0 {
		return over(wide(1), longExp(minus(wide(0), x)))
	}
	return plus(turn(x, 1))
}

func longExpm1(x long) long   { return minus(longExp(x), wide(1)) }
func longSigmoid(x long) long { return over(longExp(x), plus(longExp(x), wide(1))) }

// inverse solves f(y) = x by the secant method, from a good guess.
func inverse(f func(long) long, guess func(float64) float64) func(long) long {
	return func(x long) long {
		rounded, _ := x.Float64()
		y := wide(guess(rounded))
		for range 2 {
			step := plus(times(y, wide(1e-30)), wide(1e-60))
			at := f(y)
			y = minus(y, over(times(minus(at, x), step), minus(f(plus(y, step)), at)))
		}
		return y
	}
}

var longLog = inverse(longExp, math.Log)

// The errors are those that Map states. Arguments have magnitudes from 2^low to 2^high, and are added to an offset.
var typedFormulas = []struct {
	fn                ops.Function
	formula           func(long) long
	ulps              float64
	low, high, offset float64
}{
	{ops.Exp, longExp, 1.5, -8, 6.4, 0}, {ops.Log, longLog, 1.5, -100, 100, 0}, {ops.Log, longLog, 1.5, -20, -1, 1},
	{ops.Log1p, inverse(longExpm1, math.Log1p), 1.5, -30, 8, 0},
	{ops.Sin, longSin, 2, -8, 18, 0}, {ops.Cos, longCos, 2, -8, 18, 0}, {ops.Tan, longTan, 4, -8, 18, 0},
	{ops.Sin, longSin, 2, -22, -2, math.Pi}, {ops.Cos, longCos, 2, -22, -2, 7 * math.Pi / 2},
	{ops.Asin, inverse(longSin, math.Asin), 2.5, -4, 0, 0}, {ops.Acos, inverse(longCos, math.Acos), 1.5, -4, 0, 0},
	{ops.Acos, inverse(longCos, math.Acos), 1.5, -20, -1, 1}, {ops.Atan, inverse(longTan, math.Atan), 2.5, -5, 5, 0},
	{ops.Sinh, longSinh, 2.5, -8, 6.4, 0}, {ops.Cosh, longCosh, 2, -8, 6.4, 0}, {ops.Tanh, longTanh, 3, -8, 5, 0},
	{ops.Asinh, inverse(longSinh, math.Asinh), 2.5, -8, 20, 0},
	{ops.Acosh, inverse(longCosh, math.Acosh), 2.5, -20, 20, 1},
	{ops.Atanh, inverse(longTanh, math.Atanh), 2.5, -8, 0, 0},
	{ops.Sigmoid, longSigmoid, 3, -4, 6, 0},
	{ops.Silu, func(x long) long { return times(x, longSigmoid(x)) }, 3, -4, 6, 0},
	{ops.Softplus, func(x long) long { return inverse(longExpm1, math.Log1p)(longExp(x)) }, 2.5, -4, 5, 0},
}

func mapOf[T float](fn ops.Function, x []T) []T {
	k := Map{Fn: fn, Alpha: testAlpha, Beta: testBeta, Blocks: Blocks{Type: tensor.DTypeOf[T](), Rows: 1, Cols: len(x)}}
	y := make([]T, len(x))
	k.A.Data, k.Y.Data = asBytes(x), asBytes(y)
	k.Run()
	return y
}

func powOf[T float](x, power []T) []T {
	k := Zip{Fn: ops.Pow, Blocks: Blocks{Type: tensor.DTypeOf[T](), Rows: 1, Cols: len(x)}}
	y := make([]T, len(x))
	k.A.Data, k.B.Data, k.Y.Data = asBytes(x), asBytes(power), asBytes(y)
	k.Run()
	return y
}

func ulpsOff[T float](got T, want long) float64 {
	if got != got {
		return math.Inf(1)
	}
	digits := map[int]int{4: 24, 8: 53}[sizeOf[T]()]
	miss, _ := wide(0).SetMantExp(minus(wide(float64(got)), want), digits-want.MantExp(nil)).Float64()
	return math.Abs(miss)
}

// eachAssembly is eachSet without the twins.
func eachAssembly(t *testing.T, test func(t *testing.T)) {
	eachSet(t, func(t *testing.T) {
		if available != 0 {
			test(t)
		}
	})
}

func testTypedAccuracy[T float](t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	for _, f := range typedFormulas {
		op := ops.Unary{Fn: f.fn}
		var x []T
		var want []long
		for len(x) < *accuracySamples {
			argument := T(f.offset + math.Exp2(f.low+r.Float64()*(f.high-f.low))*float64(2*r.IntN(2)-1))
			if y := op.At(float64(argument)); math.Abs(y) < math.Inf(1) && y != 0 {
				x, want = append(x, argument), append(want, f.formula(wide(float64(argument))))
			}
		}
		eachAssembly(t, func(t *testing.T) {
			worst := 0.0
			for i, got := range mapOf(f.fn, x) {
				worst = max(worst, ulpsOff(got, want[i]))
			}
			if t.Logf("%s of %T: %.2f ULP", op.Name(), x, worst); worst > f.ulps {
				t.Errorf("the stated error is %v", f.ulps)
			}
		})
	}
}

func TestTypedAccuracy(t *testing.T) {
	testTypedAccuracy[float32](t)
	testTypedAccuracy[float64](t)
}

func testPow[T float](t *testing.T, largest float64) {
	r := rand.New(rand.NewPCG(4, 0))
	for range *accuracySamples {
		x := T(math.Exp(r.NormFloat64()))
		logarithm := largest * (2*r.Float64() - 1) * r.Float64()
		power := T(logarithm / math.Log(float64(x)))
		want := longExp(times(wide(float64(power)), longLog(wide(float64(x)))))
		if off := ulpsOff(powOf([]T{x}, []T{power})[0], want); off > 2+math.Abs(logarithm)/20 {
			t.Errorf("%v to the %v is %.1f ULP off", x, power, off)
		}
	}
}

func TestPowAccuracy(t *testing.T) {
	eachAssembly(t, func(t *testing.T) {
		testPow[float32](t, 85)
		testPow[float64](t, 700)
	})
}

// awkward are the arguments at which functions have their special cases, overflow, or change their method.
func awkward[T float]() (x []T) {
	for _, magnitude := range []float64{
		0, 5e-324, 1e-310, 1e-40, 0.5, 1, 2, 3, 88.5, 89.2, 104, 709.5, 710.2, 746, 3e5, 1e13, 1e19, 1e30, 1e160,
		math.Inf(1), math.NaN(),
	} {
		x = append(x, T(magnitude), T(-magnitude))
	}
	return x
}

func agrees[T float](got, want T) bool {
	tiny := map[int]float64{4: 1e-36, 8: 1e-300}[sizeOf[T]()]
	a, b := float64(got), float64(want)
	if math.IsNaN(b) {
		return math.IsNaN(a)
	}
	return math.Signbit(a) == math.Signbit(b) && (a == b || math.Abs(a/b-1) < 1e-6 || math.Abs(a-b) < tiny)
}

func testAwkward[T float](t *testing.T) {
	x := awkward[T]()
	for fn := range ops.Functions {
		op := ops.Unary{Fn: fn, Alpha: testAlpha, Beta: testBeta}
		for i, got := range mapOf(fn, x) {
			if want := T(op.At(float64(x[i]))); !agrees(got, want) {
				t.Errorf("%s of the %T %v is %v, want %v", op.Name(), got, x[i], got, want)
			}
		}
	}
	for _, power := range x {
		for i, got := range powOf(x, slices.Repeat([]T{power}, len(x))) {
			if want := T(math.Pow(float64(x[i]), float64(power))); !agrees(got, want) {
				t.Errorf("the %T %v to the %v is %v, want %v", got, x[i], power, got, want)
			}
		}
	}
}

func TestTypedSpecialValues(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		testAwkward[float32](t)
		testAwkward[float64](t)
	})
}
