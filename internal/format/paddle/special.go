package paddle

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/ops"
)

// The special functions are series in float64, which are good to about 1e-12.

func init() {
	precise("lgamma", "X -> Out", logGamma)
	precise("gammaln", "x -> out", logGamma)
	precise("digamma", "X -> Out", digamma)
	precise("erfinv", "X -> Out", inverseErf)
	for order, name := range []string{"i0", "i1"} {
		precise(name+"e", "x -> out", func(n *node, x value) value { return n.scaledBessel(x, order) })
		precise(name, "x -> out", func(n *node, x value) value {
			return n.Mul(n.scaledBessel(x, order), n.Apply(ops.Exp, n.Apply(ops.Abs, x)))
		})
	}
}

// polynomial has its coefficients from the constant one on.
func (n *node) polynomial(x value, coefficients ...float64) value {
	sum := ops.Like(x, 0)
	for _, c := range slices.Backward(coefficients) {
		sum = n.plus(n.Mul(sum, x), c)
	}
	return sum
}

// gammaShift is how far up Γ(x+1) = x·Γ(x) takes an argument, to where Stirling's series is good.
const gammaShift = 10

// reflected returns which elements are below ½, and 1-x for those.
func (n *node) reflected(x value) (isLow, z value) {
	isLow = n.below(x, 0.5)
	return isLow, n.Where(isLow, n.oneMinus(x), x)
}

// reducedAngle returns πx, less a multiple of π. It is exactly zero at Γ's poles.
func (n *node) reducedAngle(x value) value { return n.Scale(n.Sub(x, n.Apply(ops.Round, x)), math.Pi) }

// logGamma is log|Γ(x)|. Below ½ it uses Γ(x)·Γ(1-x) = π/sin(πx).
func logGamma(n *node, x value) value {
	isLow, z := n.reflected(x)
	y := ops.Like(x, math.Log(2*math.Pi)/2)
	for range gammaShift {
		y = n.Sub(y, n.Apply(ops.Log, z))
		z = n.plus(z, 1)
	}
	leading := n.Sub(n.Mul(n.plus(z, -0.5), n.Apply(ops.Log, z)), z)
	inverse := n.Apply(ops.Reciprocal, z)
	tail := n.polynomial(n.Apply(ops.Square, inverse), 1.0/12, -1.0/360, 1.0/1260, -1.0/1680, 1.0/1188)
	y = n.Add(y, n.Add(leading, n.Mul(inverse, tail)))
	sine := n.Apply(ops.Abs, n.Apply(ops.Sin, n.reducedAngle(x)))
	logProduct := n.Sub(ops.Like(x, math.Log(math.Pi)), n.Apply(ops.Log, sine))
	y = n.Where(isLow, n.Sub(logProduct, y), y)
	isRoot := n.Op(ops.Or, n.equals(x, 1), n.equals(x, 2))
	y = n.Where(isRoot, ops.Like(x, 0), y)
	return n.Where(n.isInf(x), ops.Like(x, math.Inf(1)), y)
}

// digamma is the derivative of logGamma, step by step.
func digamma(n *node, x value) value {
	isLow, z := n.reflected(x)
	y := ops.Like(x, 0)
	for range gammaShift {
		y = n.Sub(y, n.Apply(ops.Reciprocal, z))
		z = n.plus(z, 1)
	}
	inverse := n.Apply(ops.Reciprocal, z)
	leading := n.Sub(n.Apply(ops.Log, z), n.Scale(inverse, 0.5))
	tail := n.polynomial(n.Apply(ops.Square, inverse), 0, 1.0/12, -1.0/120, 1.0/252, -1.0/240, 1.0/132)
	y = n.Add(y, n.Sub(leading, tail))
	angle := n.reducedAngle(x)
	mirrored := n.Sub(y, n.Div(ops.Like(x, math.Pi), n.Apply(ops.Tan, angle)))
	// At a pole, only zero has a sign that says which side is meant.
	atPole := n.Where(n.equals(x, 0), n.Div(ops.Like(x, -1), x), ops.Like(x, math.NaN()))
	mirrored = n.Where(n.equals(angle, 0), atPole, mirrored)
	return n.Where(isLow, mirrored, y)
}

// inverseErf refines Winitzki's estimate, which is within 0.2%, by Newton's method.
func inverseErf(n *node, x value) value {
	const a, refinements = 0.147, 4
	logRest := n.Apply(ops.Log1p, n.Apply(ops.Neg, n.Apply(ops.Square, x)))
	middle := n.plus(n.Scale(logRest, 0.5), 2/(math.Pi*a))
	root := n.Apply(ops.Sqrt, n.Sub(n.Apply(ops.Square, middle), n.Scale(logRest, 1/a)))
	square := n.Apply(ops.Abs, n.Sub(root, middle))
	y := n.Mul(n.Apply(ops.Sign, x), n.Apply(ops.Sqrt, square))
	for range refinements {
		excess := n.Sub(n.Apply(ops.Erf, y), x)
		inverseSlope := n.Scale(n.Apply(ops.Exp, n.Apply(ops.Square, y)), math.SqrtPi/2)
		y = n.Sub(y, n.Mul(excess, inverseSlope))
	}
	return n.Where(n.below(n.Apply(ops.Abs, x), 1), y, n.Scale(x, math.Inf(1))) // as in Paddle, beyond 1 too
}

// scaledBessel is exp(-|x|) times the modified Bessel function of order 0 or 1. It is a
// power series near zero, and an asymptotic one beyond.
func (n *node) scaledBessel(x value, order int) value {
	const crossover, powerTerms, asymptoticTerms = 15, 30, 16
	v := float64(order)
	power, asymptotic := []float64{1}, []float64{1}
	for k := 1.0; k < powerTerms; k++ {
		power = append(power, power[len(power)-1]/(4*k*(k+v)))
	}
	for k := 1.0; k < asymptoticTerms; k++ {
		odd := 2*k - 1
		asymptotic = append(asymptotic, asymptotic[len(asymptotic)-1]*(odd*odd-4*v*v)/(8*k))
	}
	size := n.Apply(ops.Abs, x)
	near := n.Div(n.polynomial(n.Apply(ops.Square, x), power...), n.Apply(ops.Exp, size))
	far := n.polynomial(n.Apply(ops.Reciprocal, size), asymptotic...)
	far = n.Div(far, n.Apply(ops.Sqrt, n.Scale(size, 2*math.Pi)))
	if order == 1 {
		near = n.Mul(near, n.Scale(x, 0.5))
		far = n.Mul(far, n.Apply(ops.Sign, x))
	}
	return n.Where(n.below(size, crossover), near, far)
}
