package simd

import (
	"flag"
	"math"
	"testing"
)

var floatStep = flag.Uint64("floatstep", 20011, "TestAccuracy tries every so many float32 values; 1 tries them all")

const testAlpha, testBeta = 0.25, 0.5

func sigmoid(x float64) float64     { return 1 / (1 + math.Exp(-x)) }
func hardSigmoid(x float64) float64 { return min(max(testAlpha*x+testBeta, 0), 1) }

// The errors are those that the UnaryFn constants state: ulps, or else the
// absolute error where x < 0.
var unaryFormulas = []struct {
	name           string
	fn             UnaryFn
	formula        func(x float64) float64
	ulps, absolute float64
}{
	{"Copy", Copy, func(x float64) float64 { return x }, 0, 0},
	{"Neg", Neg, func(x float64) float64 { return -x }, 0, 0},
	{"Abs", Abs, math.Abs, 0, 0},
	{"Sqrt", Sqrt, math.Sqrt, 0, 0},
	{"Reciprocal", Reciprocal, func(x float64) float64 { return 1 / x }, 0, 0},
	{"Floor", Floor, math.Floor, 0, 0},
	{"Ceil", Ceil, math.Ceil, 0, 0},
	{"Round", Round, math.RoundToEven, 0, 0},
	{"Square", Square, func(x float64) float64 { return x * x }, 0, 0},
	{"Affine", Affine, func(x float64) float64 { return testAlpha*x + testBeta }, 0, 0},
	{"Clip", Clip, func(x float64) float64 { return min(max(x, testAlpha), testBeta) }, 0, 0},
	{"LeakyRelu", LeakyRelu, func(x float64) float64 { return max(x, testAlpha*x) }, 0, 0},
	{"HardSigmoid", HardSigmoid, hardSigmoid, 0, 0},
	{"HardSwish", HardSwish, func(x float64) float64 { return x * hardSigmoid(x) }, 2, 0},
	{"Exp", Exp, math.Exp, 3, 0},
	{"Log", Log, math.Log, 2, 0},
	{"Erf", Erf, math.Erf, 8, 0},
	{"Tanh", Tanh, math.Tanh, 6, 0},
	{"Sigmoid", Sigmoid, sigmoid, 8, 1e-38},
	{"Silu", Silu, func(x float64) float64 { return x * sigmoid(x) }, 8, 1e-36},
	{"Gelu", Gelu, func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 }, 8, 4e-7},
	{"GeluTanh", GeluTanh, func(x float64) float64 {
		return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2
	}, 4, 1e-7},
}

// ulp is the spacing of float32 values around x.
func ulp(x float64) float64 {
	_, exponent := math.Frexp(max(math.Abs(x), 0x1p-126))
	return math.Ldexp(1, exponent-24)
}

// eachBatch visits float32 values of all magnitudes, then many in the range
// where the functions bend.
func eachBatch(visit func(x []float32)) {
	var x []float32
	for bits := uint64(0); bits < 1<<32; bits += *floatStep {
		x = append(x, math.Float32frombits(uint32(bits)))
		if len(x) == 1<<12 {
			visit(x)
			x = x[:0]
		}
	}
	for i := -1 << 15; i <= 1<<15; i++ {
		x = append(x, float32(i)/(1<<12))
	}
	visit(x)
}

func TestAccuracy(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		for _, f := range unaryFormulas {
			if f.ulps == 0 {
				continue
			}
			t.Run(f.name, func(t *testing.T) {
				var worst, worstAt float64
				eachBatch(func(x []float32) {
					y := make([]float32, len(x))
					(&Unary{Fn: f.fn, Rows: 1, Cols: len(x), X: x, Y: y, Alpha: testAlpha, Beta: testBeta}).Run()
					for i, got := range y {
						want := f.formula(float64(x[i]))
						miss := math.Abs(float64(got) - want)
						if near(got, want, 0) || x[i] < 0 && miss <= f.absolute {
							continue
						}
						if ulps := miss / ulp(want); ulps > worst || math.IsNaN(ulps) {
							worst, worstAt = ulps, float64(x[i])
						}
					}
				})
				t.Logf("%.2f ULP at %v", worst, worstAt)
				if !(worst <= f.ulps) {
					t.Errorf("the stated error is %v ULP", f.ulps)
				}
			})
		}
	})
}

func TestSpecialValues(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		for _, f := range unaryFormulas {
			x := append([]float32{}, specials...)
			if f.ulps == 0 {
				x = append(x, 0.5, -0.5, 1.5, 2.5, -2.5, 1e-40, -1e-40, 1<<23+1, math.MaxFloat32)
			}
			y := make([]float32, len(x))
			(&Unary{Fn: f.fn, Rows: 1, Cols: len(x), X: x, Y: y, Alpha: testAlpha, Beta: testBeta}).Run()
			for i, got := range y {
				if want := f.formula(float64(x[i])); !near(got, want, 0) {
					t.Errorf("%s(%v) = %v, want %v", f.name, x[i], got, want)
				}
			}
		}
	})
}
