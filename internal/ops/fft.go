package ops

import (
	"math"
	"math/bits"
	"math/cmplx"
)

// turned returns the unit number at a fraction of a clockwise turn.
func turned(part, whole int64) complex128 {
	return cmplx.Rect(1, -2*math.Pi*float64(part)/float64(whole))
}

func scaled(z complex128, by float64) complex128 { return complex(real(z)*by, imag(z)*by) }

// maxRadix is the largest prime factor that is cheaper to sum directly than to
// turn into a convolution.
const maxRadix = 61

// newFFT returns a Fourier transform in place, which takes O(n log n) for any n.
func newFFT(w *Workspace, n int) func(x []complex128) {
	var radices []int
	rest := n
	for p := 2; p <= maxRadix; p++ {
		for ; rest%p == 0; rest /= p {
			radices = append(radices, p)
		}
	}
	if rest > 1 {
		return bluestein(w, n)
	}
	roots := Scratch[complex128](w, n)
	spare := Scratch[complex128](w, n)
	for i := range roots {
		roots[i] = turned(int64(i), int64(n))
	}
	return func(x []complex128) {
		from, to, done := x, spare, 1
		for _, radix := range radices {
			stockham(to, from, roots, radix, done)
			from, to, done = to, from, done*radix
		}
		copy(x, from)
	}
}

// stockham splits each of some transforms into as many as a prime radix.
func stockham(dst, src, roots []complex128, radix, transforms int) {
	part := len(src) / radix
	length := part / transforms
	var sums, differences [maxRadix/2 + 1]complex128
	for k := range transforms {
		for i := range length {
			in := src[k*radix*length+i:]
			out := dst[k*length+i:]
			twist := i * transforms
			if radix == 2 {
				out[0] = in[0] + in[length]
				out[part] = (in[0] - in[length]) * roots[twist]
				continue
			}
			// Terms m and radix-m share a cosine and a sine, and so do results j and radix-j.
			out[0] = in[0]
			for m := 1; m <= radix/2; m++ {
				sums[m] = in[m*length] + in[(radix-m)*length]
				differences[m] = in[m*length] - in[(radix-m)*length]
				out[0] += sums[m]
			}
			for j := 1; j <= radix/2; j++ {
				even, odd := in[0], 0i
				for m := 1; m <= radix/2; m++ {
					root := roots[j*m%radix*part]
					even = even + scaled(sums[m], real(root))
					odd = odd + scaled(differences[m], imag(root))
				}
				odd = complex(-imag(odd), real(odd))
				out[j*part] = (even + odd) * roots[j*twist]
				out[(radix-j)*part] = (even - odd) * roots[(radix-j)*twist]
			}
		}
	}
}

// bluestein writes jk as (j² + k² - (k-j)²)/2, which makes the transform a
// convolution with a chirp, of a length that can be a power of two.
func bluestein(w *Workspace, n int) func(x []complex128) {
	size := 1 << bits.Len(uint(2*n-1))
	transform := newFFT(w, size)
	chirp := Scratch[complex128](w, n)
	filter := Scratch[complex128](w, size)
	padded := Scratch[complex128](w, size)
	clear(filter)
	for i := range chirp {
		chirp[i] = turned(int64(i)*int64(i)%int64(2*n), int64(2*n))
		filter[i] = scaled(cmplx.Conj(chirp[i]), 1/float64(size))
		filter[(size-i)%size] = filter[i]
	}
	transform(filter)
	return func(x []complex128) {
		clear(padded)
		for i, z := range x {
			padded[i] = z * chirp[i]
		}
		transform(padded)
		for i, z := range padded {
			padded[i] = cmplx.Conj(z * filter[i])
		}
		transform(padded)
		for i := range x {
			x[i] = cmplx.Conj(padded[i]) * chirp[i]
		}
	}
}
