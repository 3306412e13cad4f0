package simd

import (
	"math"
	"testing"
)

func TestSoftmaxGradient(t *testing.T) {
	sweep(t, 200, 5e-6, func(r *trial, call int) kernel {
		k := &SoftmaxGradient{Rows: r.between(1, 3), Cols: 1 + call%100, Scale: r.value()}
		k.Stride = r.stride(k.Cols)
		k.Weights, k.G = r.input(extent(k.Rows, k.Stride, k.Cols)), r.input(extent(k.Rows, k.Stride, k.Cols))
		for row := range k.Rows {
			w, g, total := k.Weights[row*k.Stride:][:k.Cols], k.G[row*k.Stride:], 0.0
			for i := range w {
				total += at(w, i) * at(g, i)
			}
			for i := range w {
				r.want(&g[i], at(w, i)*(at(g, i)-total)*float64(k.Scale))
			}
		}
		return k
	})
}

// The expected values are differences of the norm's own formula.
func TestNormGradient(t *testing.T) {
	sweep(t, 200, 1e-5, func(r *trial, call int) kernel {
		k := &NormGradient{Rows: r.between(1, 2), Cols: 1 + call%100, Epsilon: 0.1, RMS: r.flip()}
		k.X, k.G, k.Y = r.input(k.Rows*k.Cols), r.input(k.Rows*k.Cols), r.output(k.Rows*k.Cols)
		loss := func(nudged int, by float64) float64 {
			var sum, squares, weighted, weights float64
			for i, n := nudged/k.Cols*k.Cols, 0; n < k.Cols; i, n = i+1, n+1 {
				x := at(k.X, i)
				if i == nudged {
					x += by
				}
				sum, squares, weighted, weights = sum+x, squares+x*x, weighted+x*at(k.G, i), weights+at(k.G, i)
			}
			mean := sum / float64(k.Cols)
			if k.RMS {
				mean = 0
			}
			return (weighted - mean*weights) / math.Sqrt(squares/float64(k.Cols)-mean*mean+float64(k.Epsilon))
		}
		for i := range k.Y {
			r.want(&k.Y[i], (loss(i, 1e-5)-loss(i, -1e-5))/2e-5)
		}
		return k
	})
}
