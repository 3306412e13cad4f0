package layers

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// leastBlock is enough queries to repay copying their keys.
const leastBlock = 64

// isLocal reports whether [Padded.attendLocally] serves.
func (b Padded) isLocal(a Attention, q, k Value) bool {
	return a.Window > 0 && !a.Causal && a.Bias == nil && b.mask != nil && !b.sharesRows && headsOf(q) == headsOf(k)
}

// attendLocally cuts the queries into blocks, and gives each block only the keys that its windows span.
// So time and memory grow in step with the length, and not with its square.
func (b Padded) attendLocally(m Module, a Attention, q, k, v Value) Value {
	length := m.Dim(q, 1)
	queries, keys := localBlocks(m, length, a.Window-1)

	// The axes are now the batch, the blocks, the heads, the queries and the keys.
	distances := m.Sub(m.Unsqueeze(keys, 1, 2), m.Unsqueeze(queries, 1, 3))
	isNear := m.Op(ops.Less, m.Apply(ops.Abs, distances), ops.Int(a.Window))
	padding := m.Unsqueeze(m.Op(ops.Gather{Axis: 1}, m.Squeeze(b.mask, 1, 2), keys), 2, 3)
	added := m.Where(isNear, padding, ops.Scalar(tensor.Float32, -math.MaxFloat32))

	swap := func(x Value) Value { return m.Transpose(x, 0, 1, 3, 2, 4) }
	take := func(x, places Value) Value { return swap(m.Op(ops.Gather{Axis: 1}, x, places)) }
	y := swap(a.dense(m, take(q, queries), take(k, keys), take(v, keys), added))

	// Padding that sees only padding gives zeros, as in PyTorch.
	seesAny := m.Op(ops.Equal, m.Reduce(ops.Maximum, added, 4), ops.Like(added, 0))
	y = m.Mul(y, swap(m.Cast(seesAny, tensor.Float32)))
	whole := m.ReshapeTo(y, m.Dim(y, 0), m.Mul(m.Dim(y, 1), m.Dim(y, 2)), ops.Ints(headsOf(q)*Width(v)))
	return m.Op(ops.Gather{Axis: 1}, whole, m.UpTo(length))
}

// localBlocks returns the positions of the queries and of the keys, with a row for each block.
// The last block is filled up with the last query.
func localBlocks(m Module, length Value, reach int) (queries, keys Value) {
	size := max(reach, leastBlock)
	count := m.Div(m.Add(length, ops.Ints(size-1)), ops.Ints(size))
	starts := m.Unsqueeze(m.Mul(m.UpTo(count), ops.Int(size)), 1)
	queries = m.Add(starts, m.UpTo(m.Op(ops.Min, length, ops.Ints(size))))
	queries = m.Op(ops.Min, queries, m.Sub(length, ops.Ints(1)))

	span := m.Op(ops.Min, length, ops.Ints(size+2*reach))
	firstKeys := m.clamp(m.Sub(starts, ops.Int(reach)), m.Sub(length, span))
	return queries, m.Add(firstKeys, m.UpTo(span))
}

// clamp keeps integers between 0 and a last one.
func (m Module) clamp(x, last Value) Value { return m.Op(ops.Min, m.Op(ops.Max, x, ops.Int(0)), last) }
