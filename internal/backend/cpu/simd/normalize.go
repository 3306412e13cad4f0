package simd

import "math"

// Softmax computes softmax(X·Scale + Mask) along each row, with the product and
// the sum rounded separately. −Inf gives exactly 0, as does whatever would be
// denormal. A row with NaN, +Inf or only −Inf gives NaN. Y may be exactly X.
type Softmax struct {
	Rows, Cols int
	X          []float32
	XStride    int
	Scale      float32
	Mask       []float32 // may be nil
	MaskStride int
	Y          []float32
	YStride    int
}

// Run computes Y.
func (k *Softmax) Run() {
	if k.Rows <= 0 || k.Cols <= 0 {
		return
	}
	reach(k.X, (k.Rows-1)*k.XStride, k.Cols)
	reachOptional(k.Mask, (k.Rows-1)*k.MaskStride, k.Cols)
	reach(k.Y, (k.Rows-1)*k.YStride, k.Cols)
	if !k.vector() {
		k.portable()
	}
}

func (k *Softmax) portable() {
	for r := range k.Rows {
		y := k.Y[r*k.YStride:][:k.Cols]
		top := FoldMax.identity()
		for i, v := range k.X[r*k.XStride:][:k.Cols] {
			v = float32(v * k.Scale) // the conversion forbids fusing
			if k.Mask != nil {
				v += k.Mask[r*k.MaskStride+i]
			}
			y[i] = v
			top = max(top, v)
		}
		for i, v := range y {
			y[i] = narrowFlushing(math.Exp(float64(v - top)))
		}
		scale := 1 / sum(y)
		for i, v := range y {
			y[i] = narrowFlushing(float64(v) * scale)
		}
	}
}

// narrowFlushing rounds x ≥ 0 to a float32 that is not denormal.
func narrowFlushing(x float64) float32 {
	if x < 0x1p-126 {
		return 0
	}
	return float32(x)
}

// Norm computes (x − mean)/√(variance + Epsilon)·Gain + Bias along each row.
// It stays accurate when the mean is far larger than the spread. Y may be
// exactly X.
type Norm struct {
	Rows, Cols int
	X          []float32
	XStride    int
	Gain, Bias []float32 // Cols long; either may be nil
	Epsilon    float32
	RMS        bool // take the mean to be 0
	Y          []float32
	YStride    int
}

// Run computes Y.
func (k *Norm) Run() {
	if k.Rows <= 0 || k.Cols <= 0 {
		return
	}
	reach(k.X, (k.Rows-1)*k.XStride, k.Cols)
	reachOptional(k.Gain, 0, k.Cols)
	reachOptional(k.Bias, 0, k.Cols)
	reach(k.Y, (k.Rows-1)*k.YStride, k.Cols)
	if !k.vector() {
		k.portable()
	}
}

func (k *Norm) portable() {
	for r := range k.Rows {
		x, y := k.X[r*k.XStride:][:k.Cols], k.Y[r*k.YStride:][:k.Cols]
		var mean, squares float64
		if !k.RMS {
			mean = sum(x) / float64(len(x))
		}
		for _, v := range x {
			d := float64(v) - mean
			squares += d * d
		}
		scale := 1 / math.Sqrt(squares/float64(len(x))+float64(k.Epsilon))
		for i, v := range x {
			v = float32((float64(v) - mean) * scale)
			if k.Gain != nil {
				v *= k.Gain[i]
			}
			if k.Bias != nil {
				v += k.Bias[i]
			}
			y[i] = v
		}
	}
}
