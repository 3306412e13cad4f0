package ops

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Binary combines the elements of two inputs of one type.
type Binary uint8

// The binary operators. Max and Min pass NaN on.
const (
	Add Binary = iota
	Sub
	Mul
	Div // of integers, rounds toward zero
	Mod // has the sign of the divisor
	Rem // has the sign of the dividend
	Pow
	Max
	Min
	PRelu // x, or x·y where x is negative
	And   // And, Or and Xor are bitwise, and so logical on booleans
	Or
	Xor
	ShiftLeft
	ShiftRight
)

var binaryNames = [...]string{
	"Add", "Sub", "Mul", "Div", "Mod", "Rem", "Pow", "Max", "Min", "PRelu",
	"And", "Or", "Xor", "ShiftLeft", "ShiftRight",
}

func (o Binary) Name() string { return binaryNames[o] }

func (Binary) elementwise() {}

// Commutes reports whether the order of the inputs makes no difference.
func (o Binary) Commutes() bool {
	return o == Add || o == Mul || o == Max || o == Min || o == And || o == Or || o == Xor
}

func (o Binary) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	dtype := needReal(r.SameDType(0))
	if o >= And && dtype.IsFloat() {
		graph.Failf("want integers or booleans, got %v", dtype)
	}
	r.Declare(dtype)
	broadcastAll(r)
	if dtype != tensor.Bool {
		trackEach(r, func(x []graph.Dim) graph.Dim { return o.symbolic(x[0], x[1]) })
	}
}

func (o Binary) symbolic(x, y graph.Dim) graph.Dim {
	switch natural := x.AtLeast(graph.Int(0)) && y.AtLeast(graph.Int(0)); {
	case o == Add:
		return x.Add(y)
	case o == Sub:
		return x.Sub(y)
	case o == Mul:
		return x.Mul(y)
	case o == Max:
		return x.Max(y)
	case o == Min:
		return x.Min(y)
	case o == Div && natural:
		return x.Div(y)
	case (o == Mod || o == Rem) && natural:
		return x.Sub(x.Div(y).Mul(y))
	}
	return graph.Unknown
}

func (o Binary) Run(c *Call) {
	byClass(o, c, c.In[0].DType, runFloats, runIntegers[int64], runIntegers[uint64])
}

// At returns the operator's value for two floats.
func (o Binary) At(x, y float64) float64 {
	switch o {
	case Div:
		return x / y
	case Mod:
		return towardDivisor(math.Mod(x, y), y)
	case Rem:
		return math.Mod(x, y)
	case Pow:
		return math.Pow(x, y)
	}
	return combine(o, x, y)
}

func runFloats(o Binary, c *Call) { zip(c, o.At) }

func runIntegers[T int64 | uint64](o Binary, c *Call) {
	zip(c, func(x, y T) T {
		if y == 0 && (o == Div || o == Mod || o == Rem) {
			graph.Failf("integer division by zero")
		}
		switch o {
		case Div:
			return x / y
		case Mod:
			return towardDivisor(x%y, y)
		case Rem:
			return x % y
		case Pow:
			return Power(x, y)
		case And:
			return x & y
		case Or:
			return x | y
		case Xor:
			return x ^ y
		case ShiftLeft:
			return x << uint64(y)
		case ShiftRight:
			return x >> uint64(y)
		}
		return combine(o, x, y)
	})
}

// combine does the operators that are the same for floats and integers.
func combine[T graph.Wide](o Binary, x, y T) T {
	switch o {
	case Add:
		return x + y
	case Sub:
		return x - y
	case Mul:
		return x * y
	case Max:
		return max(x, y)
	case Min:
		return min(x, y)
	}
	return leak(x, y)
}

func towardDivisor[T graph.Wide](remainder, divisor T) T {
	if remainder != 0 && (remainder < 0) != (divisor < 0) {
		return remainder + divisor
	}
	return remainder
}

// Power is [Pow] on integers.
func Power[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](base, exponent T) T {
	if exponent < 0 {
		// The true value rounds toward zero, unless the base is 1 or -1.
		return generic.Pick(base == 1 || base+1 == 0, Power(base, exponent&1), 0)
	}
	result := T(1)
	for ; exponent > 0; exponent, base = exponent>>1, base*base {
		result *= generic.Pick(exponent&1 == 1, base, 1)
	}
	return result
}

func zip[T graph.Wide](c *Call, f func(x, y T) T) {
	out := c.Out[0]
	x := loadBroadcast[T](c, c.In[0], out.Dims)
	y := loadBroadcast[T](c, c.In[1], out.Dims)
	produce(c, out, func(z []T) {
		for i := range z {
			z[i] = f(x[i], y[i])
		}
	})
}
