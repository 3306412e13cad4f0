package simd

import (
	"math"

	"github.com/skiff/skiff/tensor"
)

// butterflies is one pass of Stockham's transform. X has some Transforms of a radix of parts, each of some Length.
// Y gets the parts of the small transforms across those, once each is turned by its twiddle. Imaginary parts
// lie a Plane after the real ones.
type butterflies struct {
	Type                             tensor.DType
	Radix, Transforms, Length, Plane int
	X, Y, Twiddles                   []byte
}

func (k *butterflies) key() int { return key(k.Radix, k.Type) }

// An FFT is the plan of a Fourier transform. It has no twin, since the operator's definition is one.
type FFT[T float32 | float64] struct {
	length   int
	radices  []int
	twiddles []T
}

// NewFFT returns nil if there is no assembly, or if the length has a prime factor over 5.
func NewFFT[T float32 | float64](length int) *FFT[T] {
	f, rest := &FFT[T]{length: length}, length
	for _, radix := range []int{4, 2, 3, 5} {
		for ; rest%radix == 0; rest /= radix {
			f.radices = append(f.radices, radix)
		}
	}
	if rest > 1 || fourierFamily.set == portable {
		return nil
	}
	transforms := 1
	for _, radix := range f.radices {
		for j := range transforms {
			for p := 1; p < radix; p++ {
				sine, cosine := math.Sincos(-2 * math.Pi * float64(p*j) / float64(radix*transforms))
				f.twiddles = append(f.twiddles, T(cosine), T(sine))
			}
		}
		transforms *= radix
	}
	return f
}

// Length returns that of the signals.
func (f *FFT[T]) Length() int { return f.length }

// Run transforms some signals that lie side by side: x is [2, length, signals], with the real parts first.
// It overwrites both x and spare, which is as long, and returns the one that has the result.
func (f *FFT[T]) Run(x, spare []T, signals int) []T {
	plane := f.length * signals
	x, spare = x[:2*plane], spare[:2*plane]
	k := butterflies{Type: tensor.DTypeOf[T](), Transforms: 1, Length: plane, Plane: plane}
	twiddles := f.twiddles
	for _, radix := range f.radices {
		k.Radix, k.X, k.Y, k.Twiddles = radix, asBytes(x), asBytes(spare), asBytes(twiddles)
		k.Length /= radix
		k.vector()
		twiddles = twiddles[2*(radix-1)*k.Transforms:]
		k.Transforms *= radix
		x, spare = spare, x
	}
	return x
}
