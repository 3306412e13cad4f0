package simd

// HasByteDepthwise is [HasDepthwise] for [ByteDepthwise].
func HasByteDepthwise(width, stride, channels int) bool {
	return HasDepthwise(width, stride, channels) && width <= 5 && channels%len(Quad{}) == 0
}

// ByteDepthwise computes a row from bytes: (sum + Offsets)·Scales + Shifts, for each channel.
// If W and Bias are integers, the sums are exact up to 2²⁴. The results go to Y, clamped, or else
// as Output says, which may have no Addend.
type ByteDepthwise struct {
	DepthwiseRow
	X                       []Quad
	Centring                Centring
	Offsets, Scales, Shifts []float32
	Output                  Requantization
}

// Run computes the outputs.
func (k *ByteDepthwise) Run() {
	if k.isEmpty() {
		return
	}
	if !HasByteDepthwise(k.Width, k.Stride, k.Channels) || k.Pixels > MaxDepthwisePixels || k.Output.Addend != nil {
		panic("simd: no ByteDepthwise kernel of this shape")
	}
	reachInputs(&k.DepthwiseRow, k.X, k.Channels/len(Quad{}))
	reach(k.Offsets, 0, k.Channels)
	reach(k.Scales, 0, k.Channels)
	reach(k.Shifts, 0, k.Channels)
	if k.Output.Codes != nil {
		k.Output.check(k.Blocks*k.Pixels, k.Channels)
	} else {
		reach(k.Y, (k.Blocks*k.Pixels-1)*k.YPixel, k.Channels)
	}
	if k.vector() {
		return
	}
	for p := range k.Blocks * k.Pixels {
		for first := 0; first < k.Channels; first += widestTile {
			k.portable(p, first, min(widestTile, k.Channels-first))
		}
	}
}

// portable computes some channels of one pixel.
func (k *ByteDepthwise) portable(pixel, first, channels int) {
	var room [widestTile]float32
	sums := room[:channels]
	copy(sums, k.Bias[first:])
	k.eachTap(pixel, func(offset int, w []float32) {
		x := k.X[offset+first/4:]
		for i := range sums {
			sums[i] += k.Centring.of(x[i/4][i%4]) * w[first+i]
		}
	})
	for i, sum := range sums {
		c := first + i
		y := float32((sum+k.Offsets[c])*k.Scales[c]) + k.Shifts[c]
		if k.Output.Codes != nil {
			k.Output.store(pixel, c, y)
		} else {
			k.Y[pixel*k.YPixel+c] = k.Clamp.apply(y)
		}
	}
}
