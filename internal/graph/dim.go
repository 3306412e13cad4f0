package graph

import (
	"math"
	"slices"
)

// Dim is an integer that may depend on symbols, which stand for dimensions and
// so are never negative. It is kept in one canonical form, so equal expressions
// are recognised. Arithmetic on numbers allocates nothing, and whatever
// overflows or grows too intricate is Unknown.
type Dim struct {
	n    int64
	poly *polynomial // added to n; nil for a number
}

// Unknown is equal to nothing, by [Dim.Equal].
var Unknown = Dim{poly: &polynomial{}}

// boundless is larger than any dimension: formats use such numbers for "to the end".
const boundless = 1 << 62

// Int returns a number as a Dim.
func Int[T int | int64](n T) Dim { return Dim{n: int64(n)} }

// Named returns a dimension of an input that is known by a name alone.
func Named(name string) Dim { return (&atom{name: name, key: "'" + name + "'"}).dim() }

// Dims returns numbers as Dims.
func Dims(numbers []int) []Dim {
	dims := make([]Dim, len(numbers))
	for i, n := range numbers {
		dims[i] = Int(n)
	}
	return dims
}

// Unknowns returns n unknown dimensions.
func Unknowns(n int) []Dim { return slices.Repeat([]Dim{Unknown}, n) }

// Numbers returns dims as numbers, if all of them are.
func Numbers(dims []Dim) ([]int, bool) {
	numbers := make([]int, len(dims))
	for i, d := range dims {
		if !d.IsConst() {
			return nil, false
		}
		numbers[i] = d.Int()
	}
	return numbers, true
}

// IsConst reports whether d is a number.
func (d Dim) IsConst() bool { return d.poly == nil }

// Int returns the number that d is, saturated to an int.
func (d Dim) Int() int { return int(min(max(d.n, math.MinInt), math.MaxInt)) }

// Int64 returns the number that d is.
func (d Dim) Int64() int64 { return d.n }

// Equal reports whether d and e are equal for all values of their symbols.
func (d Dim) Equal(e Dim) bool {
	if d.poly == nil || e.poly == nil {
		return d == e
	}
	return d.n == e.n && d.poly.key == e.poly.key && d != Unknown
}

// EqualDims is Equal for lists.
func EqualDims(a, b []Dim) bool { return slices.EqualFunc(a, b, Dim.Equal) }

// MayEqual reports whether two lists are not known to differ.
func MayEqual(a, b []Dim) bool {
	return slices.EqualFunc(a, b, func(d, e Dim) bool { return !d.Differs(e) })
}

// Differs reports whether d and e are different numbers.
func (d Dim) Differs(e Dim) bool { return d.IsConst() && e.IsConst() && d != e }

// AtLeast reports whether d ≥ e for all values of their symbols.
func (d Dim) AtLeast(e Dim) bool {
	if d.IsConst() && e.IsConst() {
		return d.n >= e.n
	}
	if d == Unknown || e == Unknown {
		return false
	}
	if d.IsConst() && d.n >= boundless || e.IsConst() && e.n <= -boundless {
		return true
	}
	return d.Sub(e).nonNegative()
}

// Add returns d + e.
func (d Dim) Add(e Dim) Dim {
	n, ok := addInts(d.n, e.n)
	switch {
	case !ok || d == Unknown || e == Unknown:
		return Unknown
	case e.poly == nil:
		return Dim{n, d.poly}
	case d.poly == nil:
		return Dim{n, e.poly}
	}
	return sumOf(slices.Concat(d.terms(), e.terms()))
}

// Sub returns d - e.
func (d Dim) Sub(e Dim) Dim { return d.Add(e.Mul(Int(-1))) }

// Mul returns d · e.
func (d Dim) Mul(e Dim) Dim {
	switch {
	case d == Unknown || e == Unknown:
		return Unknown
	case d.IsConst() && e.IsConst():
		if n, ok := mulInts(d.n, e.n); ok {
			return Int(n)
		}
		return Unknown
	case d == Int(1):
		return e
	case e == Int(1):
		return d
	}
	return multiply(d, e)
}

// Product returns the product of dims.
func Product(dims []Dim) Dim {
	product := Int(1)
	for _, d := range dims {
		if d == Int(0) {
			return d
		}
		product = product.Mul(d)
	}
	return product
}

// Div returns d / e rounded down. It is Unknown unless e is positive or a
// symbol, which is then taken not to be zero.
func (d Dim) Div(e Dim) Dim {
	switch {
	case d == Unknown || e == Unknown || e.IsConst() && e.n <= 0:
		return Unknown
	case d.IsConst() && e.IsConst():
		return Int(floorDiv(d.n, e.n))
	case d.Equal(e):
		return Int(1)
	}
	return divide(d, e)
}

// CeilDiv returns d / e rounded up.
func (d Dim) CeilDiv(e Dim) Dim { return d.Sub(Int(1)).Div(e).Add(Int(1)) }

// Min returns the lesser of d and e.
func (d Dim) Min(e Dim) Dim {
	switch {
	case d.AtLeast(e):
		return e
	case e.AtLeast(d):
		return d
	}
	return combine(least, d, e)
}

// Max returns the greater of d and e.
func (d Dim) Max(e Dim) Dim {
	switch {
	case d.AtLeast(e):
		return d
	case e.AtLeast(d):
		return e
	}
	return combine(greatest, d, e)
}

// Broadcast returns the dimension that d and e broadcast to, if they do. For
// different numbers, neither of them 1, it is Unknown.
func (d Dim) Broadcast(e Dim) Dim {
	switch {
	case e == Int(1) || d.Equal(e):
		return d
	case d == Int(1):
		return e
	case d.Differs(e):
		return Unknown
	case d.IsConst() || e.isCapOf(d):
		return d
	case e.IsConst() || d.isCapOf(e):
		return e
	}
	return combine(broadcast, d, e)
}

func addInts(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum > a) == (b > 0)
}

func mulInts(a, b int64) (int64, bool) {
	product := a * b
	if a == int64(int32(a)) && b == int64(int32(b)) || a == 0 {
		return product, true
	}
	return product, product/a == b && (a != -1 || b != math.MinInt64)
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
