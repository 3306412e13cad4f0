package layers

import (
	"github.com/skiff/skiff/internal/ops"
)

// Distances sorts the distances from a key to a query into buckets.
type Distances struct {
	// Span is the number of buckets on each side: they go from -Span to Span-1.
	Span int
	// Buckets has that of each distance from 0 on. Negative distances mirror them, and further ones take the ends.
	Buckets []int
}

// Disentangled is DeBERTa's attention. To a query's product with a key it adds the query's product with a key for
// their distance, and the key's product with a query for their distance.
type Disentangled struct {
	Distances
	// Scale multiplies the sum.
	Scale float64
	// Dropout is that of the weights.
	Dropout float64
	// Keys and Queries are [2·Span, heads, depth], with a row for each bucket. Either may be nil.
	Keys, Queries Value
}

// AttendDisentangled is [Padded.Attend] for such attention.
func (b Padded) AttendDisentangled(m Module, a Disentangled, q, k, v Value) Value {
	// As in transformers, padding attends to all tokens alike.
	added := m.Op(ops.Min, b.mask, m.Unsqueeze(m.Squeeze(b.mask, 2), 3))
	swap := func(x Value) Value { return m.Transpose(x, 0, 2, 1, 3) }
	q, k, v = swap(q), swap(k), swap(v)
	if a.Keys != nil || a.Queries != nil {
		added = m.Add(m.Scale(a.positionScores(m, q, k), a.Scale), added)
	}
	return m.JoinHeads(swap(Attention{Scale: a.Scale, Dropout: a.Dropout}.dense(m, q, k, v, added)))
}

// positionScores takes [batch, heads, tokens, depth], and returns [batch, heads, tokens, tokens].
func (a Disentangled) positionScores(m Module, q, k Value) (sum Value) {
	length := m.Dim(q, 2)
	ofKey := m.UpTo(length)
	ofQuery := m.Unsqueeze(ofKey, 1)
	// A short text meets only the middle buckets, so the products leave out the others.
	reach := m.Op(ops.Min, m.Add(length, ops.Ints(a.lead())), ops.Ints(a.Span))
	width := m.Add(reach, reach)
	first, end := m.Sub(ops.Ints(a.Span), reach), m.Add(ops.Ints(a.Span), reach)
	columns := m.Add(a.buckets(m, m.Sub(ofQuery, ofKey)), reach)

	term := func(tokens, table, rows Value) Value {
		byHead := m.Op(ops.Slice{}, m.Transpose(table, 1, 0, 2), first, end, ops.Ints(1), ops.Ints(1))
		products := m.Op(ops.MatMul{TransposeB: true}, tokens, byHead)
		flat := m.ReshapeTo(products, m.Dims(products, 0, 2), m.Mul(length, width))
		return m.Op(ops.Gather{Axis: 2}, flat, m.Add(m.Mul(rows, width), columns))
	}
	if a.Keys != nil {
		sum = term(q, a.Keys, ofQuery)
	}
	if a.Queries != nil {
		sum = m.Plus(term(k, a.Queries, ofKey), sum)
	}
	return sum
}

// lead returns the most by which a bucket's number exceeds its distance.
func (d Distances) lead() int {
	most := max(d.Span-len(d.Buckets), 0)
	for distance, bucket := range d.Buckets {
		most = max(most, bucket-distance)
	}
	return most
}

// buckets returns that of each of some distances.
func (d Distances) buckets(m Module, distances Value) Value {
	far := len(d.Buckets)
	table := make([]int, 2*far+1)
	table[0], table[2*far] = -d.Span, d.Span-1
	for distance, bucket := range d.Buckets {
		table[far-distance], table[far+distance] = -bucket, bucket
	}
	places := m.clamp(m.Add(distances, ops.Int(far)), ops.Int(2*far))
	return m.Op(ops.Gather{}, ops.Ints(table...), places)
}
