package simd

import "math"

// A UnaryFn is a function of one value. NaN, ±Inf and −0 give what the
// function's formula gives with the math package.
type UnaryFn int

// The unary functions. Methods and errors are those of the assembly; the twins
// round a float64 result.
const (
	Copy UnaryFn = iota
	Neg
	Abs
	Sqrt
	Reciprocal
	Floor
	Ceil
	Round // halves go to even
	Square
	Affine      // αx + β
	Clip        // x limited to [α, β]
	LeakyRelu   // αx if x < 0, else x
	HardSigmoid // αx + β limited to [0, 1]
	HardSwish   // x·HardSigmoid(x), with the same α and β

	// Exp is 2ⁿ times a polynomial of degree 5, within 3 ULP.
	Exp
	// Log is n·ln 2 plus a polynomial of degree 9, within 2 ULP.
	Log
	// Erf is a ratio of polynomials of degrees 11 and 10, within 8 ULP.
	Erf
	// Tanh is a ratio of polynomials of degrees 9 and 8, within 6 ULP.
	Tanh
	// Sigmoid is 1/(1 + exp(−x)), within 8 ULP. It is 0 below −88.4.
	Sigmoid
	// Silu is x/(1 + exp(−x)), within 8 ULP. It is −0 below −88.4.
	Silu
	// Gelu is x·Φ(x), with log₂ of Φ's tail a polynomial of degree 6. It is
	// within 8 ULP, or for x < 0 within 4e-7.
	Gelu
	// GeluTanh is x·Sigmoid(√(8/π)·(x + 0.044715x³)). It is within 4 ULP, or
	// for x < 0 within 1e-7.
	GeluTanh
)

// Unary computes Y = Fn(X). Y may be exactly X.
type Unary struct {
	Fn          UnaryFn
	Rows, Cols  int
	X           []float32
	XStride     int
	Y           []float32
	YStride     int
	Alpha, Beta float32
}

// Run computes Y.
func (k *Unary) Run() {
	if k.Rows <= 0 || k.Cols <= 0 {
		return
	}
	reach(k.X, (k.Rows-1)*k.XStride, k.Cols)
	reach(k.Y, (k.Rows-1)*k.YStride, k.Cols)
	if !k.vector() {
		k.portable()
	}
}

func (k *Unary) portable() {
	fn, alpha, beta := k.Fn, k.Alpha, k.Beta
	for r := range k.Rows {
		x, y := k.X[r*k.XStride:][:k.Cols], k.Y[r*k.YStride:][:k.Cols]
		if fn == Copy {
			copy(y, x)
			continue
		}
		for i, v := range x {
			y[i] = fn.apply(v, alpha, beta)
		}
	}
}

func (f UnaryFn) apply(x, alpha, beta float32) float32 {
	wide := float64(x)
	switch f {
	case Neg:
		return -x
	case Abs:
		return float32(math.Abs(wide))
	case Sqrt:
		return float32(math.Sqrt(wide))
	case Reciprocal:
		return 1 / x
	case Floor:
		return float32(math.Floor(wide))
	case Ceil:
		return float32(math.Ceil(wide))
	case Round:
		return float32(math.RoundToEven(wide))
	case Square:
		return x * x
	case Affine:
		return alpha*x + beta
	case Clip:
		return clip(x, alpha, beta)
	case LeakyRelu:
		return leaky(x, alpha)
	case HardSigmoid:
		return clip(alpha*x+beta, 0, 1)
	case HardSwish:
		return x * clip(alpha*x+beta, 0, 1)
	case Exp:
		return float32(math.Exp(wide))
	case Log:
		return float32(math.Log(wide))
	case Erf:
		return float32(math.Erf(wide))
	case Tanh:
		return float32(math.Tanh(wide))
	case Sigmoid:
		return float32(1 / (1 + math.Exp(-wide)))
	case Silu:
		return float32(wide / (1 + math.Exp(-wide)))
	case Gelu:
		return float32(wide * 0.5 * math.Erfc(-wide/math.Sqrt2))
	case GeluTanh:
		// (1 + tanh u)/2 is the sigmoid of 2u.
		const scale = 2 * math.Sqrt2 / math.SqrtPi
		return float32(wide / (1 + math.Exp(-scale*wide*(1+0.044715*wide*wide))))
	}
	panic("simd: unknown UnaryFn")
}
