package simd

// Transpose sets Y[c*YStride+r] = X[r*XStride+c], bit for bit. Y must not
// overlap X.
type Transpose struct {
	Rows, Cols int
	X          []float32
	XStride    int
	Y          []float32
	YStride    int
}

// Run computes Y.
func (k *Transpose) Run() {
	if k.Rows <= 0 || k.Cols <= 0 {
		return
	}
	reach(k.X, (k.Rows-1)*k.XStride, k.Cols)
	reach(k.Y, (k.Cols-1)*k.YStride, k.Rows)
	if !k.vector() {
		k.portable()
	}
}

func (k *Transpose) portable() {
	const band = 16 // rows that fill a cache line of Y
	x, stride := k.X, k.XStride
	for top := 0; top < k.Rows; top += band {
		for c := range k.Cols {
			y := k.Y[c*k.YStride+top:][:min(band, k.Rows-top)]
			for r := range y {
				y[r] = x[(top+r)*stride+c]
			}
		}
	}
}
