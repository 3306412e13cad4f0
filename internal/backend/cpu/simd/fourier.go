package simd

import (
	"math"

	"github.com/skiff/skiff/internal/base/memory"
)

// butterflies is one pass of Stockham's transform. X has some Transforms of a radix of parts, each of some Length.
// Y gets the parts of the small transforms across those, once each is turned by its twiddle. Imaginary parts
// lie a Plane after the real ones.
type butterflies struct {
	Radix, Transforms, Length, Plane int
	X, Y, Twiddles                   []float64
}

func (k *butterflies) key() int { return k.Radix }

// An FFT is the plan of a Fourier transform. It has no twin, since the operator's definition is one.
type FFT struct {
	length   int
	radices  []int
	twiddles []float64
}

// NewFFT returns nil if there is no assembly, or if the length has a prime factor over 5.
func NewFFT(length int) *FFT {
	f, rest := &FFT{length: length}, length
	for _, radix := range []int{4, 2, 3, 5} {
		for ; rest%radix == 0; rest /= radix {
			f.radices = append(f.radices, radix)
		}
	}
	if rest > 1 || fourierFamily.set == portable {
		return nil
	}
	f.twiddles = memory.Make[float64](2 * length)[:0]
	transforms := 1
	for _, radix := range f.radices {
		for j := range transforms {
			for p := 1; p < radix; p++ {
				sine, cosine := math.Sincos(-2 * math.Pi * float64(p*j) / float64(radix*transforms))
				f.twiddles = append(f.twiddles, cosine, sine)
			}
		}
		transforms *= radix
	}
	return f
}

// Length returns that of the signals.
func (f *FFT) Length() int { return f.length }

// Run transforms some signals that lie side by side: x is [2, length, signals], with the real parts first.
// It overwrites both x and spare, which is as long, and returns the one that has the result.
func (f *FFT) Run(x, spare []float64, signals int) []float64 {
	plane := f.length * signals
	x, spare = x[:2*plane], spare[:2*plane]
	k := butterflies{Transforms: 1, Length: plane, Plane: plane}
	twiddles := f.twiddles
	for _, radix := range f.radices {
		k.Radix, k.X, k.Y, k.Twiddles = radix, x, spare, twiddles
		k.Length /= radix
		k.vector()
		twiddles = twiddles[2*(radix-1)*k.Transforms:]
		k.Transforms *= radix
		x, spare = spare, x
	}
	return x
}
