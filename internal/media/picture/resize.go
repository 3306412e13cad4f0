package picture

import (
	"image"
	"math"
	"slices"
)

// Filter is a way to resample, under Pillow's number for it.
type Filter int

// The filters.
const (
	Nearest Filter = iota
	Lanczos
	Bilinear
	Bicubic
)

var kernels = map[Filter]struct {
	radius float64
	at     func(distance float64) float64
}{
	Lanczos:  {3, func(x float64) float64 { return sinc(x) * sinc(x/3) }},
	Bilinear: {1, func(x float64) float64 { return 1 - x }},
	Bicubic: {2, func(x float64) float64 { // Keys's, with a = -1/2
		if x < 1 {
			return (1.5*x-2.5)*x*x + 1
		}
		return -0.5 * (((x-5)*x+8)*x - 4)
	}},
}

func sinc(x float64) float64 {
	if x == 0 {
		return 1
	}
	return math.Sin(math.Pi*x) / (math.Pi * x)
}

// fractionBits is the precision of Pillow's weights.
const fractionBits = 22

// taps make one output pixel from a run of the input's.
type taps struct {
	first   int
	weights []int32
}

// taps returns those of the outputs from one up to another, of all that there
// are. In shrinking, the kernel widens so that every input pixel counts.
// Weights are rounded to some bits after the point.
func (f Filter) taps(inputs, outputs, from, to, bits int) []taps {
	if f == Nearest {
		return nearestTaps(inputs, outputs, from, to)
	}
	kernel := kernels[f]
	scale := float64(inputs) / float64(outputs)
	spread := max(scale, 1)
	all := make([]taps, to-from)
	for i := range all {
		centre := (float64(from+i) + 0.5) * scale
		reach := kernel.radius * spread
		first := max(int(centre-reach+0.5), 0)
		end := min(int(centre+reach+0.5), inputs)
		weight := func(at int) float64 {
			if distance := math.Abs(float64(at)-centre+0.5) / spread; distance < kernel.radius {
				return kernel.at(distance)
			}
			return 0
		}
		total := 0.0
		for at := first; at < end; at++ {
			total += weight(at)
		}
		all[i] = taps{first, make([]int32, end-first)}
		for j := range all[i].weights {
			share := weight(first+j) / total
			all[i].weights[j] = int32(math.Round(math.Ldexp(share, bits))) << (fractionBits - bits)
		}
	}
	return all
}

// nearestTaps picks the pixel under each output's centre. Where that is on an edge,
// it rounds as PyTorch does, which transformers uses by default.
func nearestTaps(inputs, outputs, from, to int) []taps {
	scale := float32(inputs) / float32(outputs)
	all := make([]taps, to-from)
	whole := []int32{1 << fractionBits}
	for i := range all {
		centre := float32((float64(from+i) + 0.5) * float64(scale))
		all[i] = taps{min(int(centre), inputs-1), whole}
	}
	return all
}

// apply writes one pixel from those that are step bytes apart in src.
func (t taps) apply(dst, src []byte, step int) {
	var r, g, b int
	for j, w := range t.weights {
		p := src[j*step:][:3]
		r += int(w) * int(p[0])
		g += int(w) * int(p[1])
		b += int(w) * int(p[2])
	}
	for c, sum := range [...]int{r, g, b} {
		rounded := (sum + 1<<(fractionBits-1)) >> fractionBits
		dst[c] = byte(min(max(rounded, 0), 255))
	}
}

// Resize returns a part of the image as it would be at another size, and spends
// nothing on the rest. As in Pillow 13, pixels are rounded to bytes between the two
// passes, and the height comes first if it loses over twice as many as the width.
func (m RGB) Resize(size image.Point, part image.Rectangle, f Filter) RGB {
	across := f.taps(m.Width, size.X, part.Min.X, part.Max.X, fractionBits)
	down := f.taps(m.Height, size.Y, part.Min.Y, part.Max.Y, fractionBits)
	return m.resample(across, down, m.Height-size.Y > 2*max(m.Width-size.X, 0))
}

// ResizeAsTorch is [RGB.Resize] with the arithmetic of torchvision, whose weights fit in 16 bits and whose
// width comes first. A level differs by one here and there, which moves the scores of small objects.
func (m RGB) ResizeAsTorch(size image.Point, part image.Rectangle, f Filter) RGB {
	across := f.taps(m.Width, size.X, part.Min.X, part.Max.X, f.shortBits(m.Width, size.X))
	down := f.taps(m.Height, size.Y, part.Min.Y, part.Max.Y, f.shortBits(m.Height, size.Y))
	return m.resample(across, down, false)
}

// shortBits returns the most bits after the point with which all the weights along an axis fit in an int16.
func (f Filter) shortBits(inputs, outputs int) int {
	largest := int32(0)
	for _, t := range f.taps(inputs, outputs, 0, outputs, fractionBits) {
		largest = max(largest, slices.Max(t.weights))
	}
	bits := fractionBits
	for math.Round(math.Ldexp(float64(largest), bits-fractionBits)) > math.MaxInt16 {
		bits--
	}
	return bits
}

func (m RGB) resample(across, down []taps, heightFirst bool) RGB {
	out := RGB{Width: len(across), Height: len(down), Pix: make([]byte, 3*len(across)*len(down))}
	type pass struct {
		taps    []taps
		in, out int // bytes between neighbours along its axis
	}
	first, second := pass{across, 3, 3}, pass{down, 3 * m.Width, 3 * out.Width}
	if heightFirst {
		first, second = second, first
	}
	start := second.taps[0].first
	last := second.taps[len(second.taps)-1]
	line := make([]byte, 3*(last.first+len(last.weights)-start)) // one at a time, since it may be very long
	for i, a := range first.taps {
		for j := range len(line) / 3 {
			a.apply(line[3*j:], m.Pix[a.first*first.in+(start+j)*second.in:], first.in)
		}
		for j, b := range second.taps {
			b.apply(out.Pix[i*first.out+j*second.out:], line[3*(b.first-start):], 3)
		}
	}
	return out
}
