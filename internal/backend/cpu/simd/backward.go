package simd

import "math"

// SoftmaxGradient sets each row of G to Weights·(G − Σ G·Weights)·Scale.
type SoftmaxGradient struct {
	Rows, Cols, Stride int
	Scale              float32
	Weights, G         []float32
}

// Run updates G.
func (k *SoftmaxGradient) Run() {
	if k.Rows <= 0 || k.Cols <= 0 {
		return
	}
	reach(k.Weights, (k.Rows-1)*k.Stride, k.Cols)
	reach(k.G, (k.Rows-1)*k.Stride, k.Cols)
	if k.vector() {
		return
	}
	for r := range k.Rows {
		weights := k.Weights[r*k.Stride:][:k.Cols]
		g := k.G[r*k.Stride:]
		mean := 0.0
		for i, w := range weights {
			mean += float64(w) * float64(g[i])
		}
		for i, w := range weights {
			g[i] = w * (g[i] - float32(mean)) * k.Scale
		}
	}
}

// NormGradient sets Y to the gradient of the X of a Norm with no gain, from the
// gradient G of its result. The rows are dense.
type NormGradient struct {
	Rows, Cols int
	X, G, Y    []float32
	Epsilon    float32
	RMS        bool
}

// Run computes Y.
func (k *NormGradient) Run() {
	size := k.Rows * k.Cols
	if size <= 0 {
		return
	}
	reach(k.X, 0, size)
	reach(k.G, 0, size)
	reach(k.Y, 0, size)
	if k.vector() {
		return
	}
	for at, n := 0, float64(k.Cols); at < size; at += k.Cols {
		x, g := k.X[at:][:k.Cols], k.G[at:][:k.Cols]
		var mean, drift, variance, along float64
		if !k.RMS {
			mean = sum(x) / n
			drift = sum(g) / n
		}
		for i, v := range x {
			d := float64(v) - mean
			variance = variance + d*d/n
			along = along + d*float64(g[i])/n
		}
		variance += float64(k.Epsilon)
		along, scale := along/variance, 1/math.Sqrt(variance)
		for i, v := range x {
			k.Y[at+i] = float32((float64(g[i]) - drift - (float64(v)-mean)*along) * scale)
		}
	}
}
