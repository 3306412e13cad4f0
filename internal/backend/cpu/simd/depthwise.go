package simd

import "math/bits"

// MaxDepthwisePixels is the most outputs in one block of Depthwise.
const MaxDepthwisePixels = 8

// HasDepthwise reports whether Depthwise takes a kernel of this width and
// stride over so many channels. Window takes all the others.
func HasDepthwise(width, stride, channels int) bool {
	return (width == 3 || width == 5 || width == 7) && (stride == 1 || stride == 2) && channels >= Lanes()
}

// A DepthwiseRow is Blocks consecutive blocks of Pixels outputs, in one row of a
// channels-last depthwise convolution.
type DepthwiseRow struct {
	Channels, Width, Stride, Rows, Pixels, Blocks int // Rows may be 0

	// Input column j of a block, in kernel row r, is at
	// X[XOffset + r*XRow + (block*Pixels*Stride+j)*XPixel]. It is read only if
	// bit j of Valid is set, so XOffset may be negative at a left edge.
	Valid                 uint32
	XOffset, XPixel, XRow int

	W, Bias, Y []float32 // W is [Rows][Width][Channels]; Bias is never nil
	YPixel     int
	Clamp      Clamp
}

func (k *DepthwiseRow) isEmpty() bool { return k.Channels <= 0 || k.Pixels <= 0 || k.Blocks <= 0 }

// reachInputs checks all that a row reads, where a pixel has some elements of x.
func reachInputs[T any](k *DepthwiseRow, x []T, elements int) {
	reach(k.Bias, 0, k.Channels)
	if k.Rows == 0 {
		return
	}
	reach(k.W, 0, k.Rows*k.Width*k.Channels)
	if valid := k.Valid & (1<<((k.Pixels-1)*k.Stride+k.Width) - 1); valid != 0 {
		first := bits.TrailingZeros32(valid)
		last := (k.Blocks-1)*k.Pixels*k.Stride + bits.Len32(valid) - 1
		reach(x, k.XOffset+first*k.XPixel, elements)
		reach(x, k.XOffset+(k.Rows-1)*k.XRow+last*k.XPixel, elements)
	}
}

// eachTap gives visit the offset of each input pixel of an output, and its weights.
func (k *DepthwiseRow) eachTap(pixel int, visit func(offset int, w []float32)) {
	valid := k.Valid >> (pixel % k.Pixels * k.Stride)
	for r := range k.Rows {
		for c := range k.Width {
			if valid>>c&1 != 0 {
				visit(k.XOffset+r*k.XRow+(pixel*k.Stride+c)*k.XPixel, k.W[(r*k.Width+c)*k.Channels:])
			}
		}
	}
}

// Depthwise computes a row from floats. Its results are those of Window's FoldDot over the valid columns.
type Depthwise struct {
	DepthwiseRow
	X []float32
}

// Run computes the outputs.
func (k *Depthwise) Run() {
	if k.isEmpty() {
		return
	}
	if !HasDepthwise(k.Width, k.Stride, k.Channels) || k.Pixels > MaxDepthwisePixels {
		panic("simd: no Depthwise kernel of this shape")
	}
	reachInputs(&k.DepthwiseRow, k.X, k.Channels)
	reach(k.Y, (k.Blocks*k.Pixels-1)*k.YPixel, k.Channels)
	if !k.vector() {
		k.portable()
	}
}

func (k *Depthwise) portable() {
	for p := range k.Blocks * k.Pixels {
		y := k.Y[p*k.YPixel:][:k.Channels]
		copy(y, k.Bias)
		k.eachTap(p, func(offset int, w []float32) { addProducts(y, k.X[offset:], w) })
		for i, v := range y {
			y[i] = k.Clamp.apply(v)
		}
	}
}

func addProducts(y, x, w []float32) {
	x = x[:len(y)]
	w = w[:len(y)]
	for i := range y {
		y[i] += x[i] * w[i]
	}
}
