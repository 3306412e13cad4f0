package simd

import "testing"

func TestDelta(t *testing.T) {
	sweep(t, 80, 1e-5, func(r *trial, call int) kernel {
		k := &Delta{Depth: r.between(1, 9), Width: 1 + call, Decay: r.Float32(), Rate: r.Float32()}
		k.Q, k.K, k.V = r.input(k.Depth), r.input(k.Depth), r.input(k.Width)
		k.S, k.Y = r.input(k.Depth*k.Width), r.output(k.Width)
		for j := range k.Width {
			missing, result := at(k.V, j), 0.0
			for i := range k.Depth {
				missing -= at(k.K, i) * float64(k.Decay) * at(k.S, i*k.Width+j)
			}
			for i := range k.Depth {
				updated := float64(k.Decay)*at(k.S, i*k.Width+j) + at(k.K, i)*float64(k.Rate)*missing
				r.want(&k.S[i*k.Width+j], updated)
				result += at(k.Q, i) * updated
			}
			r.want(&k.Y[j], result)
		}
		return k
	})
}
