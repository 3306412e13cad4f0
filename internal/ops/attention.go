package ops

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Attention is softmax(q·kᵀ·Scale + mask)·v, for q [..., queries, depth],
// k [..., keys, depth], v [..., keys, width] and an optional mask, whose
// leading axes all broadcast.
type Attention struct {
	Scale float64
	// Causal hides from each query the keys after it, where the last query
	// stands at the last key.
	Causal bool
	// ZeroNaN makes weights that are NaN zero, as in a row that is masked whole.
	ZeroNaN bool
	// QueriesFirst swaps the result's queries with the axis before them, which
	// puts the heads of each query together.
	QueriesFirst bool
}

func (o Attention) Infer(r *graph.Rule) {
	r.Tensors(3, 4)
	r.Declare(needFloat(r.SameDType(0)))
	if !r.Ranked() {
		return
	}
	var batch []graph.Dim
	for i := range r.In {
		dims := r.Dims(i)
		if len(dims) < 2 && i < 3 {
			graph.Failf("input %d is %v, want at least a matrix", i, r.In[i])
		}
		batch = BroadcastDims(batch, dims[:max(len(dims)-2, 0)])
	}
	matrix := func(i int) []graph.Dim { return r.Dims(i)[len(r.Dims(i))-2:] }
	q, k, v := matrix(0), matrix(1), matrix(2)
	agree(q[1], k[1], "the depths of the queries and the keys")
	keys := agree(k[0], v[0], "the numbers of keys and values")
	dims := slices.Concat(batch, []graph.Dim{q[0], keys})
	if len(r.In) > 3 {
		dims = slices.Clone(BroadcastDims(dims, r.Dims(3)))
		agree(keys, dims[len(dims)-1], "the keys and the mask's columns")
	}
	dims[len(dims)-1] = v[1]
	if o.QueriesFirst {
		heads := graph.Axis(-3, len(dims))
		dims[heads], dims[heads+1] = dims[heads+1], dims[heads]
	}
	r.Shape(0, dims)
}

func (o Attention) Expand(b *Builder, in []Value) []Value {
	return inFloat32(b, in, func(in []Value) Value {
		weights := b.Op(Softmax{Axis: -1}, o.scores(b, in))
		if o.ZeroNaN {
			weights = b.Where(b.Op(NotEqual, weights, weights), Scalar(weights.DType, 0), weights)
		}
		y := b.Op(MatMul{}, weights, in[2])
		if o.QueriesFirst {
			return b.MoveAxis(y, y.Rank(), -2, -3)
		}
		return y
	})
}

func (o Attention) scores(b *Builder, in []Value) Value {
	scores := b.Scale(b.Op(MatMul{TransposeB: true}, in[0], in[1]), o.Scale)
	if len(in) > 3 {
		scores = b.Add(scores, in[3])
	}
	if o.Causal {
		keys := b.Dim(scores, -1)
		upTo := func(from, to Value) Value { return b.Op(Range{}, from, to, Ints(1)) }
		positions := b.Unsqueeze(upTo(b.Sub(keys, b.Dim(scores, -2)), keys), 1)
		scores = b.Where(b.Op(LessOrEqual, upTo(Ints(0), keys), positions), scores, Scalar(scores.DType, math.Inf(-1)))
	}
	return scores
}

// Hiding returns the mask to add to scores so that only those that seen marks count.
func (b *Builder) Hiding(seen Value, dtype tensor.DType) Value {
	return b.Where(seen, Scalar(dtype, 0), Scalar(dtype, math.Inf(-1)))
}
