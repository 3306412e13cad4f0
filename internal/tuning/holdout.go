package tuning

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Kin says what a row has in common with others.
type Kin struct {
	// Input is what the model is given. Rows that share one stay together, or the score would flatter.
	Input string
	// Label is a classifier's, and otherwise empty.
	Label string
}

// HoldOut returns the places of the rows to train on, and of at most count others.
// Each label has its share of those, and keeps a row to be trained on.
func HoldOut(rows []Kin, count int, seed int64) (trained, held []int) {
	sharing, left := map[string][]int{}, map[string]int{}
	for i, row := range rows {
		sharing[row.Input] = append(sharing[row.Input], i)
		left[row.Label]++
	}
	// Sorted by their places within their labels, the rows take turns in proportion.
	order := rand.New(rand.NewPCG(uint64(seed), 0)).Perm(len(rows))
	places, seen := make([]float64, len(rows)), map[string]float64{}
	for _, i := range order {
		label := rows[i].Label
		places[i] = (seen[label] + 0.5) / float64(left[label])
		seen[label]++
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(places[a], places[b]) })

	isHeld := make([]bool, len(rows))
	for _, i := range order {
		group := sharing[rows[i].Input]
		delete(sharing, rows[i].Input)
		taken := map[string]int{}
		fits := len(held)+len(group) <= count
		for _, j := range group {
			label := rows[j].Label
			taken[label]++
			fits = fits && taken[label] < left[label]
		}
		if !fits {
			continue
		}
		for _, j := range group {
			isHeld[j] = true
			left[rows[j].Label]--
		}
		held = append(held, group...)
	}
	for i := range rows {
		if !isHeld[i] {
			trained = append(trained, i)
		}
	}
	return trained, held
}
