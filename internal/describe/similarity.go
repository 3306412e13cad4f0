package describe

import (
	"cmp"
	"math"
	"slices"
)

// Cosine returns the cosine of the angle between two vectors, or 0 if either is zero.
func Cosine(a, b []float32) float64 {
	var ab, aa, bb float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	if aa == 0 || bb == 0 {
		return 0
	}
	return ab / math.Sqrt(aa*bb)
}

// Pair is two positions in a list of vectors.
type Pair struct {
	First, Second int
	Cosine        float64
}

// Closest returns up to n pairs of vectors, the most similar first.
func Closest(vectors [][]float32, n int) []Pair {
	var pairs []Pair
	for i, a := range vectors {
		for j := i + 1; j < len(vectors); j++ {
			pairs = append(pairs, Pair{i, j, Cosine(a, vectors[j])})
		}
		slices.SortStableFunc(pairs, func(p, q Pair) int { return cmp.Compare(q.Cosine, p.Cosine) })
		pairs = pairs[:min(n, len(pairs))]
	}
	return pairs
}
