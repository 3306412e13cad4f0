package models

import (
	"math"

	"github.com/skiff/skiff/internal/models/layers"
)

// maxDebertaReach bounds the list of the distances that are told apart. Published models have 512.
const maxDebertaReach = 1 << 16

// readDebertaDistances gives each distance a bucket of its own, or with position_buckets only the near ones.
func readDebertaDistances(s settings, positions int) layers.Distances {
	reach := lookUp(s, "max_relative_positions", 0)
	if reach < 1 {
		reach = positions
	}
	within("max_relative_positions", reach, 1, maxDebertaReach)
	span, bucket := reach, func(distance int) int { return distance }
	if buckets := lookUp(s, "position_buckets", 0); buckets > 0 {
		exact := buckets / 2
		if exact < 2 || exact >= reach-1 { // the formula would not grow with the distance
			s.refuse("position_buckets")
		}
		span, bucket = buckets, func(distance int) int { return logBucket(distance, exact, reach-1) }
	}
	d := layers.Distances{Span: span}
	for distance := 0; bucket(distance) < span; distance++ {
		if distance > 2*maxDebertaReach {
			s.refuse("position_buckets")
		}
		d.Buckets = append(d.Buckets, bucket(distance))
	}
	return d
}

// logBucket keeps the distances up to exact, and spreads those up to last over as many buckets again, by their
// logarithms. It rounds to float32 where transformers does, since that decides the buckets' edges.
func logBucket(distance, exact, last int) int {
	if distance <= exact {
		return distance
	}
	logOfRatio := func(n int) float32 { return float32(math.Log(float64(float32(n) / float32(exact)))) }
	share := logOfRatio(distance) / logOfRatio(last)
	return exact + int(math.Ceil(float64(share*float32(exact-1))))
}
