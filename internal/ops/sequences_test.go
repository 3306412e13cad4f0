package ops_test

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
)

var _ = table(func() []testCase {
	type attention = ops.SequenceAttention
	// tokens has one head of one element for each.
	tokens := func(values ...float64) array { return f64(values...).as(len(values), 1, 1) }
	// With this scale, a query q weighs the keys 0 and 1 as 1 to 3^q.
	ln3 := math.Log(3)
	zeros, values := tokens(0, 0, 0, 0), tokens(2, 4, 9, 17)
	whole := i64(0, 4)
	// With equal scores, a query gives the mean of the values that it sees.
	even := in{zeros, zeros, values, whole, whole}
	// The first sequence has pages 2 and 0, and the second page 1. Their other slots are never read.
	keyPages := f64(0, nan, 0, nan, 0, 0).as(3, 1, 1, 2)
	valuePages := f64(9, nan, 7, nan, 2, 4).as(3, 1, 2, 1)
	paged := func(lengths, table array) in {
		return in{tokens(0, 0, 0), keyPages, valuePages, i64(0, 2, 3), lengths, table}
	}
	cached := attention{Causal: true, Paged: true}
	table := i64(2, 0, 1, -1).as(2, 2)
	return []testCase{
		gives(attention{Scale: ln3}, in{tokens(0, 1, 2), tokens(0, 1), tokens(0, 20), i64(0, 3), i64(0, 2)},
			tokens(10, 15, 18)),
		gives(attention{}, in{zeros, zeros, values, i64(0, 1, 1, 4), i64(0, 1, 1, 4)}, tokens(2, 10, 10, 10)),
		gives(attention{Causal: true}, even, tokens(2, 3, 5, 8)),
		gives(attention{Window: 2}, even, tokens(3, 5, 10, 13)),
		gives(attention{Window: 2, Causal: true}, even, tokens(2, 3, 6.5, 13)),
		gives(attention{Window: math.MaxInt}, even, tokens(8, 8, 8, 8)),
		// The last query stands at the last key, so a first may see none.
		gives(attention{Causal: true}, in{tokens(0, 0), zeros, values, i64(0, 2), whole}, tokens(5, 8)),
		gives(attention{Causal: true}, in{tokens(0, 0), tokens(0), tokens(6), i64(0, 2), i64(0, 1)}, tokens(0, 6)),
		// Four heads share two: neighbours share one.
		gives(attention{},
			in{f64(0, 0, 0, 0).as(1, 4, 1), f64(0, 0).as(1, 2, 1), f64(1, 2).as(1, 2, 1), i64(0, 1), i64(0, 1)},
			f64(1, 1, 2, 2).as(1, 4, 1)),
		// The cap takes a huge score to ln 3.
		gives(attention{Scale: 1, SoftCap: ln3}, in{tokens(1e6), tokens(0, 1), tokens(0, 20), i64(0, 1), i64(0, 2)},
			tokens(15)),
		// Later keys are hidden, and earlier ones weigh 3 to the query's own 1.
		gives(attention{Biased: true}, append(even[:5:5], f64(ln3, 0, -inf).as(1, 3)), tokens(2, 2.5, 27.0/7, 6.2)),
		gives(cached, paged(i64(0, 3, 4), table), tokens(3, 5, 7)),

		refuses(attention{}, in{zeros, zeros, values, i64(0, 3), whole}, "the offsets of the queries do not ascend"),
		refuses(attention{}, in{zeros, zeros, values, i64(0, 2, 4), i64(0, 5, 4)}, "the offsets of the keys"),
		refuses(attention{}, in{zeros, zeros, values, i64(0, 2, 4), whole}, "offsets: 3 and 2 differ"),
		refuses(attention{}, in{zeros, zeros, values, i64(), i64()}, "there are no offsets"),
		refuses(attention{}, in{zeros, zeros, tokens(1), whole, whole}, "the numbers of keys and values"),
		refuses(attention{}, in{f64(0), zeros, values, whole, whole}, "the queries are float64[1]"),
		refuses(attention{}, in{zeros, zeros.as(2, 2, 1), values.as(2, 2, 1), whole, whole}, "1 query heads cannot"),
		refuses(attention{Window: -1}, even, "want at least 0"),
		refuses(attention{Biased: true}, append(even[:5:5], f64(0, 0).as(1, 2)), "an odd number of distances"),
		refuses(cached, paged(i64(0, 5, 6), table), "sequence 0 has 5 keys, which overfill its 2 pages"),
		refuses(cached, paged(i64(0, 3, 6), table), "sequence 1 lists page -1, but there are 3"),
	}
})
