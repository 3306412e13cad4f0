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

// WideTranspose is [Transpose] for elements of eight bytes.
type WideTranspose struct {
	Rows, Cols int
	X          []uint64
	XStride    int
	Y          []uint64
	YStride    int
}

// Run computes Y. The assembly does the whole squares of a vector's side.
func (k *WideTranspose) Run() {
	if k.Rows <= 0 || k.Cols <= 0 {
		return
	}
	reach(k.X, (k.Rows-1)*k.XStride, k.Cols)
	reach(k.Y, (k.Cols-1)*k.YStride, k.Rows)
	doneRows, doneCols := 0, 0
	if side := widetransposeFamily.tile.Lanes / 2; k.vector() {
		doneRows, doneCols = k.Rows&-side, k.Cols&-side
	}
	for c := range k.Cols {
		y := k.Y[c*k.YStride:][:k.Rows]
		for r := doneRows * int(truth(c < doneCols)); r < len(y); r++ {
			y[r] = k.X[r*k.XStride+c]
		}
	}
}
