package main

import "math/big"

// precision is so many bits that a coefficient is rounded only once, and alike on every processor.
const precision = 256

func number(x float64) *big.Float { return new(big.Float).SetPrec(precision).SetFloat64(x) }

func times(x, y *big.Float) *big.Float { return number(0).Mul(x, y) }

func ratio(top, bottom int) *big.Float {
	return number(0).Quo(number(float64(top)), number(float64(bottom)))
}

// A series is a power series, for arguments in some range.
type series struct {
	first *big.Float
	// next is the ratio of coefficient k+1 to coefficient k.
	next      func(k int) *big.Float
	low, high float64
	// weight bounds the relative error that an absolute error of 1 in the series leads to.
	weight float64
}

// economize returns the coefficients of a short polynomial that is within some relative error. It takes
// multiples of Chebyshev's polynomials from the series, which removes its highest terms at the least cost.
func (s series) economize(allowed float64) []float64 {
	const terms = 48
	c := []*big.Float{number(0).Set(s.first)}
	for k := range terms {
		c = append(c, times(c[k], s.next(k)))
	}
	chebyshev := s.monicChebyshev(terms)
	left := number(allowed / s.weight)
	for degree := terms; ; degree-- {
		top := number(0).Set(c[degree])
		cost := times(number(0).Abs(top), number(2))
		for range degree {
			cost.Mul(cost, number((s.high-s.low)/4))
		}
		if left.Sub(left, cost).Sign() < 0 {
			break
		}
		for k, term := range chebyshev[degree] {
			c[k].Sub(c[k], times(top, term))
		}
		c = c[:degree]
	}
	rounded := make([]float64, len(c))
	for k := range c {
		rounded[k], _ = c[k].Float64()
	}
	return rounded
}

// monicChebyshev returns, for each degree, the polynomial with a leading 1 that is smallest over the range.
func (s series) monicChebyshev(degrees int) [][]*big.Float {
	middle, quarter := number((s.high+s.low)/2), number((s.high-s.low)/4)
	all := [][]*big.Float{{number(1)}}
	for n := range degrees {
		// T[n+1] = (x − middle)·T[n] − quarter²·T[n−1], with twice the last term for n = 1.
		next := []*big.Float{number(0)}
		for k, term := range all[n] {
			next[k].Sub(next[k], times(middle, term))
			next = append(next, number(0).Set(term))
		}
		factor := times(quarter, quarter)
		if n == 1 {
			factor.Add(factor, factor)
		}
		for k := range n {
			next[k].Sub(next[k], times(factor, all[n-1][k]))
		}
		all = append(all, next)
	}
	return all
}

// parts splits a decimal constant into floats that add up to it. Each has at most some bits.
func parts(decimal string, bits ...int) (floats []float64) {
	rest, _ := number(0).SetString(decimal)
	for _, n := range bits {
		part, _ := new(big.Float).SetPrec(uint(n)).Set(rest).Float64()
		floats = append(floats, part)
		rest.Sub(rest, number(part))
	}
	return floats
}
