package simd

import (
	"math"
	"math/bits"

	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Zip computes Y = Fn(A, B), for any of [Types]. No integer divisor may be zero. For the functions
// of float32 that [Binary] has, it has no assembly.
//
// Pow is exp(B·log A), with the logarithm in two floats. It is within 2 ULP, and 1 more for each 20 in B·log A.
type Zip struct {
	Blocks
	Fn ops.Binary
	// Floors has a Div of integers round down.
	Floors bool
}

func (k *Zip) key() int {
	if k.Fn == ops.Max || k.Fn == ops.Min {
		return key(int(k.Fn), k.Type)
	}
	return key(int(k.Fn), signed(k.Type))
}

// Run computes Y.
func (k *Zip) Run() {
	if k.isEmpty() {
		return
	}
	k.reach(&k.A, k.Type)
	k.reach(&k.B, k.Type)
	k.reach(&k.Y, k.Type)
	done := 0
	if k.vector() {
		done = k.vectorColumns(k.Type, &zipFamily)
	}
	if done < k.Cols {
		twinsOf[k.Type].zipFrom(*k, done)
	}
}

// zipRow is small enough to be inlined with its function.
func zipRow[T, To Number](y []To, a, b row[T], f func(a, b T) To) {
	for i := range y {
		y[i] = f(a.values[i&a.mask], b.values[i&b.mask])
	}
}

// zipNumbers does the functions that are the same for floats and integers.
func zipNumbers[T Number](fn ops.Binary, y []T, a, b row[T]) {
	switch fn {
	case ops.Add:
		zipRow(y, a, b, func(a, b T) T { return a + b })
	case ops.Sub:
		zipRow(y, a, b, func(a, b T) T { return a - b })
	case ops.Mul:
		zipRow(y, a, b, func(a, b T) T { return a * b })
	case ops.Div:
		zipRow(y, a, b, func(a, b T) T { return a / b })
	case ops.Max:
		zipRow(y, a, b, func(a, b T) T { return max(a, b) })
	case ops.Min:
		zipRow(y, a, b, func(a, b T) T { return min(a, b) })
	case ops.PRelu:
		zipRow(y, a, b, leaky)
	default:
		panic("simd: Zip has no such function")
	}
}

func (floatTwins[T]) zipFrom(k Zip, first int) {
	for r := range k.Rows {
		a, b, y := rowOf[T](&k.A, r, first), rowOf[T](&k.B, r, first), outputRow[T](&k.Blocks, r, first)
		switch k.Fn {
		case ops.Pow:
			zipRow(y, a, b, func(a, b T) T { return T(math.Pow(float64(a), float64(b))) })
		case ops.Rem:
			zipRow(y, a, b, func(a, b T) T { return T(remainder(float64(a), float64(b))) })
		case ops.Mod:
			zipRow(y, a, b, func(a, b T) T { return towardDivisor(T(remainder(float64(a), float64(b))), b) })
		default:
			zipNumbers(k.Fn, y, a, b)
		}
	}
}

// remainder is math.Mod, which takes a step for each bit of the quotient.
func remainder(a, b float64) float64 {
	x, y := math.Abs(a), math.Abs(b)
	quotient := math.Trunc(x / y)
	if !(quotient < 0x1p52 && y <= math.MaxFloat64) {
		return math.Mod(a, b)
	}
	rest := math.FMA(-quotient, y, x)
	if rest < 0 { // the quotient was rounded up
		rest = math.FMA(1-quotient, y, x)
	}
	return math.Copysign(rest, a)
}

// towardDivisor gives a remainder the sign of its divisor.
func towardDivisor[T Number](remainder, divisor T) T {
	var step uint8
	if remainder < 0 != (divisor < 0) {
		step = 1
	}
	if remainder == 0 {
		return remainder
	}
	return remainder + [2]T{0, divisor}[step] // signs are too random to branch on
}

func (integerTwins[T]) zipFrom(k Zip, first int) {
	for r := range k.Rows {
		a, b, y := rowOf[T](&k.A, r, first), rowOf[T](&k.B, r, first), outputRow[T](&k.Blocks, r, first)
		divides := k.Fn == ops.Div || k.Fn == ops.Rem || k.Fn == ops.Mod
		if divisor := b.at(0); divides && k.B.Scalar && divisor > 1 && k.Type != tensor.Uint64 {
			divideByOne(&k, y, a, int64(divisor))
			continue
		}
		if k.Floors {
			zipRow(y, a, b, func(a, b T) T { return a/b - T(truth(a%b != 0)&truth(a^b < 0)) })
			continue
		}
		switch k.Fn {
		case ops.Rem:
			zipRow(y, a, b, func(a, b T) T { return a % b })
		case ops.Mod:
			zipRow(y, a, b, func(a, b T) T { return towardDivisor(a%b, b) })
		case ops.Pow:
			zipRow(y, a, b, ops.Power)
		case ops.And:
			zipRow(y, a, b, func(a, b T) T { return a & b })
		case ops.Or:
			zipRow(y, a, b, func(a, b T) T { return a | b })
		case ops.Xor:
			zipRow(y, a, b, func(a, b T) T { return a ^ b })
		case ops.ShiftLeft:
			zipRow(y, a, b, func(a, b T) T { return a << uint64(b) })
		case ops.ShiftRight:
			zipRow(y, a, b, func(a, b T) T { return a >> uint64(b) })
		default:
			zipNumbers(k.Fn, y, a, b)
		}
	}
}

// divideByOne multiplies by the reciprocal of one divisor above 1, as Granlund and Montgomery do.
func divideByOne[T integer](k *Zip, y []T, a row[T], divisor int64) {
	shift := (bits.Len64(uint64(divisor)-1) - 1) & 63
	reciprocal, _ := bits.Div64(1<<shift, 0, uint64(divisor))
	reciprocal++
	// floored rounds down, since the complement of a negative number is one less than its magnitude.
	floored := func(x int64) int64 {
		high, _ := bits.Mul64(uint64(x^x>>63), reciprocal)
		return int64(high>>shift) ^ x>>63
	}
	truncated := func(x int64) int64 { return floored(x + (divisor-1)&(x>>63)) }
	switch {
	case k.Floors:
		mapRow(y, a, func(x T) T { return T(floored(int64(x))) })
	case k.Fn == ops.Div:
		mapRow(y, a, func(x T) T { return T(truncated(int64(x))) })
	case k.Fn == ops.Rem:
		mapRow(y, a, func(x T) T { return x - T(truncated(int64(x))*divisor) })
	default:
		mapRow(y, a, func(x T) T { return x - T(floored(int64(x))*divisor) })
	}
}
