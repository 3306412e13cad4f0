package vorbis

import (
	"math"
	"math/bits"
	"math/cmplx"
)

// transform is the inverse modified discrete cosine transform for one size of block.
type transform struct {
	size int
	// slope is the rising half of the block's window.
	slope []float32
	// turns come before and after the Fourier transform, and roots are its own.
	turns, roots, work []complex128
	cosines, block     []float32
}

func newTransform(size int) *transform {
	half, quarter := size/2, size/4
	t := &transform{size: size}
	t.work, t.cosines, t.block = make([]complex128, quarter), make([]float32, half), make([]float32, size)
	for i := range half {
		sine := math.Sin((float64(i) + 0.5) / float64(half) * math.Pi / 2)
		t.slope = append(t.slope, float32(math.Sin(math.Pi/2*sine*sine)))
	}
	for i := range quarter {
		t.turns = append(t.turns, cmplx.Rect(1, -math.Pi*(float64(i)+0.125)/float64(half)))
		t.roots = append(t.roots, cmplx.Rect(1, -2*math.Pi*float64(i)/float64(quarter)))
	}
	return t
}

// invert returns the block of a spectrum, which is a DCT-IV unfolded to twice its length.
func (t *transform) invert(spectrum []float32) []float32 {
	half, quarter := t.size/2, t.size/4
	unusedBits := 32 - width(quarter-1)
	for i, turn := range t.turns {
		reversed := bits.Reverse32(uint32(i)) >> unusedBits
		t.work[reversed] = complex(float64(spectrum[2*i]), float64(spectrum[half-1-2*i])) * turn
	}
	t.fourier()
	for i, turn := range t.turns {
		pair := t.work[i] * turn
		t.cosines[2*i], t.cosines[half-1-2*i] = float32(real(pair)), float32(-imag(pair))
	}
	for i := range quarter {
		t.block[i] = t.cosines[quarter+i]
		t.block[half-1-i] = -t.cosines[quarter+i]
		t.block[half+i] = -t.cosines[quarter-1-i]
		t.block[t.size-1-i] = -t.cosines[quarter-1-i]
	}
	return t.block
}

// fourier transforms work, whose elements are in the order of their reversed bits.
func (t *transform) fourier() {
	for span := 1; span < len(t.work); span *= 2 {
		stride := len(t.work) / (2 * span)
		for start := 0; start < len(t.work); start += 2 * span {
			for i := range span {
				even, odd := t.work[start+i], t.work[start+span+i]*t.roots[i*stride]
				t.work[start+i], t.work[start+span+i] = even+odd, even-odd
			}
		}
	}
}

// fade applies a slope about the middle of half a block. Beside a short block, a long one has the short slope.
func fade(half, slope []float32, rises bool) {
	margin := (len(half) - len(slope)) / 2
	for i := range margin + len(slope) {
		at := i
		if !rises {
			at = len(half) - 1 - i
		}
		if i < margin {
			half[at] = 0
		} else {
			half[at] *= slope[i-margin]
		}
	}
}
