package ops

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// SequenceAttention is attention within each of some sequences that are packed end to end.
// Its inputs are
//
//	the queries               [queries, heads, depth]
//	the keys                  [keys, groups, depth], or if Paged the pages of a KV cache
//	the values                [keys, groups, width], or pages likewise
//	the queries' offsets      int64 [sequences+1], ascending from 0 to the number of queries
//	the keys' offsets         the same for the keys; with pages only their differences count
//	if Paged, the page table  int64 [sequences, most]: the pages of each sequence, in order
//	if Biased, the bias       [heads, 2·reach+1]
//
// Its output is [queries, heads, width]. Each group of neighbouring heads shares one head of
// keys and values. A sequence's last query stands at its last key, and a query that sees
// no key gives zeros.
type SequenceAttention struct {
	Scale float64
	// Causal hides from a query the keys after it.
	Causal bool
	// Window, unless it is 0, hides the keys that are so far from a query or further.
	Window int
	// SoftCap, unless it is 0, turns a scaled score s into SoftCap·tanh(s/SoftCap).
	SoftCap float64
	// Biased adds to each score, last of all, the bias at reach + key - query, or at the nearer end.
	Biased bool
	Paged  bool
}

func (o SequenceAttention) Infer(r *graph.Rule) {
	inputs := 5 + countTrue(o.Paged, o.Biased)
	r.Tensors(inputs, inputs)
	dtype := needFloat(r.In[0].DType)
	r.Declare(dtype)
	if o.Window < 0 || !(o.SoftCap >= 0) {
		graph.Failf("the window is %d and the soft cap %v, want at least 0", o.Window, o.SoftCap)
	}
	if !r.Ranked() {
		return
	}
	rank := generic.Pick(o.Paged, 4, 3)
	q := operandDims(r, 0, dtype, 3, "the queries")
	stored := generic.Pick(o.Paged && narrowsInPages(dtype, r.In[1].DType), r.In[1].DType, dtype)
	k := operandDims(r, 1, stored, rank, "the keys")
	v := operandDims(r, 2, stored, rank, "the values")
	agree(q[2], k[2], "the depths of the queries and the keys")
	agree(k[0], v[0], "the numbers of keys and values")
	heads := q[1]
	groups := agree(k[1], v[1], "the heads of the keys and the values")
	if groups == graph.Int(0) || heads.IsConst() && groups.IsConst() && heads.Int()%groups.Int() != 0 {
		graph.Failf("%v query heads cannot share %v key heads", heads, groups)
	}
	o.checkLists(r)
	if o.Paged && agree(k[3], v[2], "the lengths of the pages of keys and values") == graph.Int(0) {
		graph.Failf("the pages have no positions")
	}
	if o.Biased {
		bias := operandDims(r, inputs-1, dtype, 2, "the biases")
		agree(heads, bias[0], "the heads of the queries and the bias")
		if bias[1].IsConst() && bias[1].Int()%2 == 0 {
			graph.Failf("the bias is %v, want an odd number of distances", r.In[inputs-1])
		}
	}
	r.Shape(0, []graph.Dim{q[0], heads, v[rank-1]})
}

func (o SequenceAttention) checkLists(r *graph.Rule) {
	queries := operandDims(r, 3, tensor.Int64, 1, "the queries' offsets")
	keys := operandDims(r, 4, tensor.Int64, 1, "the keys' offsets")
	offsets := agree(queries[0], keys[0], "the numbers of the queries' and the keys' offsets")
	if offsets == graph.Int(0) {
		graph.Failf("there are no offsets, not even a 0")
	}
	if o.Paged {
		table := operandDims(r, 5, tensor.Int64, 2, "the lists of pages")
		agree(offsets.Sub(graph.Int(1)), table[0], "the numbers of sequences and of lists of pages")
	}
}

func operandDims(r *graph.Rule, input int, dtype tensor.DType, rank int, what string) []graph.Dim {
	if t := r.In[input]; t.DType != dtype || t.Rank() != rank {
		graph.Failf("%s are %v, want %v of rank %d", what, t, dtype, rank)
	}
	return r.Dims(input)
}

// Sequences are the checked offsets and pages of one call.
type Sequences struct {
	queries, keys, table []int64
	// PageLength is the positions in a page, or 0 if there are none.
	PageLength int
}

// Count returns how many sequences there are.
func (s *Sequences) Count() int { return len(s.queries) - 1 }

// Queries returns where a sequence's queries start, and how many it has.
func (s *Sequences) Queries(i int) (first, count int) {
	return int(s.queries[i]), int(s.queries[i+1] - s.queries[i])
}

// Keys is Queries for the keys.
func (s *Sequences) Keys(i int) (first, count int) {
	return int(s.keys[i]), int(s.keys[i+1] - s.keys[i])
}

// Pages returns a sequence's row of the page table.
func (s *Sequences) Pages(i int) []int64 {
	most := len(s.table) / s.Count()
	return s.table[i*most:][:most]
}

// Sequences returns those of a call, or fails if they do not fit its queries and keys.
func (o SequenceAttention) Sequences(c *Call) Sequences {
	s := Sequences{queries: memory.Cast[int64](c.In[3].Bytes), keys: memory.Cast[int64](c.In[4].Bytes)}
	keys := c.In[1].Dims
	checkOffsets(s.queries, int64(c.In[0].Dims[0]), "queries")
	if !o.Paged {
		checkOffsets(s.keys, int64(keys[0]), "keys")
		return s
	}
	checkOffsets(s.keys, s.keys[s.Count()], "keys")
	s.table = memory.Cast[int64](c.In[5].Bytes)
	s.PageLength = keys[3]
	for i := range s.Count() {
		pages := s.Pages(i)
		length := s.keys[i+1] - s.keys[i]
		if length > int64(len(pages))*int64(s.PageLength) {
			graph.Failf("sequence %d has %d keys, which overfill its %d pages", i, length, len(pages))
		}
		for _, page := range pages[:generic.CeilDiv(int(length), s.PageLength)] {
			if page < 0 || page >= int64(keys[0]) {
				graph.Failf("sequence %d lists page %d, but there are %d", i, page, keys[0])
			}
		}
	}
	return s
}

func checkOffsets(offsets []int64, total int64, what string) {
	if offsets[0] != 0 || offsets[len(offsets)-1] != total || !slices.IsSorted(offsets) {
		graph.Failf("the offsets of the %s do not ascend from 0 to %d", what, total)
	}
}

// Seen returns the range of a sequence's keys that a query at some position sees.
func (o SequenceAttention) Seen(position, keys int) (first, end int) {
	end = keys
	if o.Window > 0 {
		reach := min(o.Window, math.MaxInt/2)
		first = max(position-reach+1, 0)
		end = min(position+reach, keys)
	}
	if o.Causal {
		end = min(end, position+1)
	}
	return first, max(first, end)
}

func (o SequenceAttention) flops(c *Call) (flops float64) {
	if c.In[3].Remote != nil {
		return 0 // the host does not have the lengths
	}
	s := o.Sequences(c)
	q := c.In[0].Dims
	y := c.Out[0].Dims
	for i := range s.Count() {
		_, queries := s.Queries(i)
		_, keys := s.Keys(i)
		flops += 2 * float64(queries) * float64(keys) * float64(q[1]*(q[2]+y[2]))
	}
	return flops
}

func (o SequenceAttention) Run(c *Call) {
	a := plainAttention{
		SequenceAttention: o, sequences: o.Sequences(c),
		q:     load[float64](c, c.In[0]),
		heads: c.In[0].Dims[1], groups: c.In[1].Dims[1], depth: c.In[0].Dims[2], width: c.Out[0].Dims[2],
	}
	if !o.Paged {
		a.k, a.v = load[float64](c, c.In[1]), load[float64](c, c.In[2])
	}
	if o.Biased {
		a.bias = load[float64](c, c.In[len(c.In)-1])
	}
	produce(c, c.Out[0], func(y []float64) {
		clear(y)
		for sequence := range a.sequences.Count() {
			first, queries := a.sequences.Queries(sequence)
			_, keys := a.sequences.Keys(sequence)
			if o.Paged {
				pages := a.sequences.Pages(sequence)[:generic.CeilDiv(keys, a.sequences.PageLength)]
				a.k, a.v = loadPages(c.In[1], pages), loadPages(c.In[2], pages)
			}
			for i := range queries * a.heads {
				graph.Check(c.Context.Err())
				row := first*a.heads + i
				a.attend(y[row*a.width:][:a.width], row, sequence, keys-queries+i/a.heads)
			}
		}
	})
}

// loadPages returns some pages of a pool, in order. It reads no others, since other runs may be writing them.
func loadPages(pool *graph.Array, pages []int64) []float64 {
	size := graph.Size(pool.Dims[1:])
	bytes := size * pool.DType.Bits() / 8
	values := make([]float64, len(pages)*size)
	for i, page := range pages {
		graph.Widen(values[i*size:][:size], pool.DType, pool.Bytes[int(page)*bytes:][:bytes])
	}
	return values
}

// plainAttention takes one head of one query at a time.
type plainAttention struct {
	SequenceAttention
	sequences                   Sequences
	q, k, v, bias               []float64 // of pages, k and v hold only those of one sequence
	heads, groups, depth, width int
	scores                      []float64
}

func (a *plainAttention) attend(y []float64, row, sequence, position int) {
	head := row % a.heads
	group := head / (a.heads / a.groups)
	_, keys := a.sequences.Keys(sequence)
	first, end := a.Seen(position, keys)
	a.scores = a.scores[:0]
	top := math.Inf(-1)
	for key := first; key < end; key++ {
		start, stride, _ := a.locate(sequence, group, key)
		var product float64
		for i, x := range a.q[row*a.depth:][:a.depth] {
			product += x * a.k[start+i*stride]
		}
		score := a.score(product, head, key-position)
		a.scores = append(a.scores, score)
		top = max(top, score)
	}
	if math.IsInf(top, -1) {
		return
	}
	var total float64
	for i, score := range a.scores {
		weight := math.Exp(score - top)
		total += weight
		_, _, start := a.locate(sequence, group, first+i)
		for j, value := range a.v[start:][:a.width] {
			y[j] += weight * value
		}
	}
	for j := range y {
		y[j] /= total
	}
}

// locate returns where the elements of a key start and how far apart they are, and where its value starts.
func (a *plainAttention) locate(sequence, group, position int) (key, stride, value int) {
	if !a.Paged {
		first, _ := a.sequences.Keys(sequence)
		row := (first+position)*a.groups + group
		return row * a.depth, 1, row * a.width
	}
	length := a.sequences.PageLength
	matrix := position/length*a.groups + group
	within := position % length
	return matrix*a.depth*length + within, length, (matrix*length + within) * a.width
}

func (a *plainAttention) score(product float64, head, distance int) float64 {
	score := product * a.Scale
	if a.SoftCap > 0 {
		score = a.SoftCap * math.Tanh(score/a.SoftCap)
	}
	if a.Biased {
		span := len(a.bias) / a.heads
		score += a.bias[head*span+min(max(span/2+distance, 0), span-1)]
	}
	return score
}
