package simd

import (
	"math"
	"slices"
	"testing"
)

func TestRunningSoftmax(t *testing.T) {
	sweep(t, 3*150, 1e-5, func(r *trial, call int) kernel {
		k := &RunningSoftmax{Rows: 1 + call%3, Cols: 1 + call/3, Scale: 0.1 + 8*r.Float32()}
		k.XStride = r.stride(k.Cols)
		k.X = r.input(extent(k.Rows, k.XStride, k.Cols))
		k.Max, k.Sum, k.Rescale = r.input(k.Rows), r.input(k.Rows), r.output(k.Rows)
		for row := range k.Rows {
			x := k.X[row*k.XStride:][:k.Cols]
			for i := r.IntN(2 * k.Cols); i < k.Cols; i++ {
				x[i] = -inf
			}
			if r.flip() {
				k.Max[row], k.Sum[row] = -math.MaxFloat32, 0
			}
			top := max(at(k.Max, row), float64(slices.Max(x)*k.Scale))
			rescale := math.Exp(at(k.Max, row) - top)
			sum := at(k.Sum, row) * rescale
			for i := range x {
				weight := math.Exp(float64(x[i]*k.Scale) - top)
				r.want(&x[i], weight)
				sum += weight
			}
			r.want(&k.Max[row], top)
			r.want(&k.Sum[row], sum)
			r.want(&k.Rescale[row], rescale)
		}
		return k
	})
}

func TestHiddenScoresChangeNoBit(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		sumOf := func(scores []float32) float32 {
			k := RunningSoftmax{Rows: 1, Cols: len(scores), X: scores, Scale: 0.7}
			k.Max, k.Sum, k.Rescale = []float32{-math.MaxFloat32}, []float32{0}, []float32{0}
			k.Run()
			return k.Sum[0]
		}
		for n := 1; n < 200; n += 3 {
			hidden := slices.Repeat([]float32{-inf}, 64)
			alone := sumOf(random(n))
			among := sumOf(slices.Concat(hidden, random(n), hidden[:n%64]))
			if alone != among {
				t.Errorf("%d scores sum to %v alone, and to %v among hidden ones", n, alone, among)
			}
		}
	})
}

func TestRotate(t *testing.T) {
	sweep(t, 3*70, 1e-6, func(r *trial, call int) kernel {
		k := &Rotate{Rows: 1 + call%3, Half: 1 + call/3}
		k.XStride, k.YStride = r.stride(2*k.Half), r.stride(2*k.Half)
		k.AngleStride = r.IntN(2) * r.stride(k.Half)
		k.X = r.input(extent(k.Rows, k.XStride, 2*k.Half))
		k.Cos = r.input(extent(k.Rows, k.AngleStride, k.Half))
		k.Sin = r.input(len(k.Cos))
		k.Y = r.output(extent(k.Rows, k.YStride, 2*k.Half))
		for row := range k.Rows {
			for i := range k.Half {
				point := complex(at(k.X, row*k.XStride+i), at(k.X, row*k.XStride+k.Half+i))
				point *= complex(at(k.Cos, row*k.AngleStride+i), at(k.Sin, row*k.AngleStride+i))
				r.want(&k.Y[row*k.YStride+i], real(point))
				r.want(&k.Y[row*k.YStride+k.Half+i], imag(point))
			}
		}
		return k
	})
}
