package main

import (
	"slices"
	"sync"
	"time"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
)

// readingSpeed returns the most bytes a second that some threads read from a
// block far larger than any cache. Each reads several streams, as a product does.
func readingSpeed(threads int) (best float64) {
	const floats, row, rows = 256 << 20, 4 << 10, 16
	block := slices.Repeat([]float32{1}, floats)
	ones := slices.Repeat([]float32{1}, row)
	for range 5 {
		var group sync.WaitGroup
		start := time.Now()
		for first := range threads {
			group.Go(func() {
				var sums [rows]float32
				for part := first; part < floats/(row*rows); part += threads {
					k := simd.Dots{N: rows, K: row, A: ones, B: block[part*row*rows:], BStride: row, C: sums[:]}
					k.Run()
				}
			})
		}
		group.Wait()
		best = max(best, 4*floats/time.Since(start).Seconds())
	}
	return best
}
