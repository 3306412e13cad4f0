package main

import (
	"cmp"
	"math"
	"slices"
)

// cosine returns the cosine of the angle between two vectors, or 0 if either is zero.
func cosine(a, b []float32) float64 {
	var ab, aa, bb float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		ab += x * y
		aa += x * x
		bb += y * y
	}
	if aa == 0 || bb == 0 {
		return 0
	}
	return ab / math.Sqrt(aa*bb)
}

// pair is two positions in a list of vectors.
type pair struct {
	first, second int
	cosine        float64
}

// closest returns up to n pairs of vectors, the most similar first.
func closest(vectors [][]float32, n int) []pair {
	var pairs []pair
	for i, a := range vectors {
		for j := i + 1; j < len(vectors); j++ {
			pairs = append(pairs, pair{i, j, cosine(a, vectors[j])})
		}
		slices.SortStableFunc(pairs, func(p, q pair) int { return cmp.Compare(q.cosine, p.cosine) })
		pairs = pairs[:min(n, len(pairs))]
	}
	return pairs
}
